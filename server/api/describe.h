/* Pieces of JSON that several routes write. */
#ifndef ULNA_API_DESCRIBE_H
#define ULNA_API_DESCRIBE_H

#include "server/api/call.h"

/* `before` as it is, then `text` as a JSON string. */
void ulna_write_text(ulna_buffer *out, const char *before, const char *text);

/* As the Open Inference Protocol's repository extension spells it. */
const char *ulna_state_name(const ulna_slot *slot);
const char *ulna_state_reason(const ulna_slot *slot); /* empty when nothing is amiss */

/* "versions", "platform", "inputs" and "outputs", each after a comma. With `is_plain` the tensors have only
 * what the Open Inference Protocol knows. */
void ulna_write_signature(ulna_buffer *out, const ulna_served_info *about, bool is_plain);

/* The ready model that the call's path names. */
ulna_outcome ulna_call_model(const ulna_call *call, ulna_slot **slot, ulna_error *err);

#endif
