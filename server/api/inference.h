/* Hands a call's body to the pool, and replies with what comes back. */
#ifndef ULNA_API_INFERENCE_H
#define ULNA_API_INFERENCE_H

#include "server/api/call.h"

/* `model` is copied; NULL leaves it to the request. */
ulna_outcome ulna_call_infer(ulna_call *call, ulna_dialect dialect, const char *model, ulna_error *err);

#endif
