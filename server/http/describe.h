/* What several routes tell of a model. */
#ifndef ULNA_HTTP_DESCRIBE_H
#define ULNA_HTTP_DESCRIBE_H

#include "server/http/call.h"

/* As the Open Inference Protocol's repository extension spells it. */
const char *ulna_state_name(const ulna_slot *slot);
const char *ulna_state_reason(const ulna_slot *slot); /* empty when nothing is amiss */

/* Adds "versions", "platform", "inputs" and "outputs". With `is_plain` the tensors have only what the Open
 * Inference Protocol knows. */
void ulna_add_signature(ulna_json model, const ulna_session *session, bool is_plain);

/* "NHWC" or "NCHW"; NULL for a model that takes no picture. */
const char *ulna_layout_name(const ulna_session *session);

/* The ready model that the call's path names. */
ulna_http_status ulna_call_model(const ulna_call *call, ulna_slot **slot, ulna_error *err);

#endif
