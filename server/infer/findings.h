/* What a model found, as an answer has it: classes, detections or a mask. */
#ifndef ULNA_INFER_FINDINGS_H
#define ULNA_INFER_FINDINGS_H

#include "server/infer/decode.h"

/* A request that has been run. */
typedef struct {
    const ulna_request *request;
    const ulna_served_info *about;
    ulna_decoded decoded;
    const ulna_tensor *outputs;
} ulna_result;

/* Refuses, before the run, a request for findings of a kind that the model does not give. */
ulna_status ulna_check_task(const ulna_request *request, const ulna_served_info *about, ulna_error *err);

/* Adds a comma and a member to an open object, or nothing when the model gives only tensors. */
ulna_status ulna_write_findings(const ulna_result *result, ulna_buffer *json, ulna_error *err);

/* Whole answers. */
ulna_status ulna_write_deepstack(const ulna_result *result, ulna_answer *answer, ulna_error *err);
ulna_status ulna_write_mask_file(const ulna_result *result, ulna_answer *answer, ulna_error *err);

#endif
