/* A request's inputs become a model's tensors. */
#ifndef ULNA_INFER_DECODE_H
#define ULNA_INFER_DECODE_H

#include "server/infer/parsed.h"
#include "server/vision/intake.h"

typedef struct {
    ulna_tensor *tensors; /* in the model's order */
    size_t count;
    bool has_picture;
    ulna_placement placement; /* of the first picture */
} ulna_decoded;

/* Inputs that the request lacks are an error, or noise with `fill_missing`. The caller frees `decoded`, after
 * a failure too. */
ulna_status ulna_decode(const ulna_request *request, const ulna_served *served, bool fill_missing,
                        ulna_decoded *decoded, ulna_error *err);
void ulna_decoded_free(ulna_decoded *decoded);

/* For messages: 'x' FP32 [1, 4], 'y' INT8 [2] */
typedef struct {
    char text[500];
} ulna_tensor_list;
ulna_tensor_list ulna_list_tensors(const ulna_tensor *tensors, size_t count);

#endif
