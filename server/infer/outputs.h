/* An answer's "outputs", as the Open Inference Protocol has them. */
#ifndef ULNA_INFER_OUTPUTS_H
#define ULNA_INFER_OUTPUTS_H

#include "server/infer/parsed.h"

/* Refuses a request for outputs that the model lacks, so that it is not run in vain. */
ulna_status ulna_check_wanted(const ulna_request *request, const ulna_served_info *about, ulna_error *err);

/* Writes the JSON array to `json`, and the data of binary outputs to `binary`. *has_binary says if there were
 * any. */
ulna_status ulna_write_outputs(const ulna_request *request, const ulna_served_info *about,
                               const ulna_tensor *outputs, ulna_buffer *json, ulna_buffer *binary,
                               bool *has_binary, ulna_error *err);

/* The tensor's real values as FP32. The caller frees real->data. */
ulna_status ulna_dequantize(const ulna_tensor *tensor, ulna_tensor *real, ulna_error *err);

/* Takes the memory for a part of the answer from the request's account, before it is written. */
ulna_status ulna_pay_for_answer(const ulna_request *request, uint64_t bytes, ulna_error *err);

enum { ULNA_CLASS_MEMORY = 128 }; /* to rank a class and write it with a label of usual length */

#endif
