/* The JSON forms of a request: Ulna's short ones and the Open Inference Protocol's. */
#ifndef ULNA_MESSAGE_JSON_H
#define ULNA_MESSAGE_JSON_H

#include "server/message/message.h"

/* A bare array is the input called `name`, which may be NULL. The text must outlive the request. */
ulna_status ulna_message_add_json(ulna_message *message, const char *name, ulna_bytes text, ulna_error *err);

#endif
