/* Softmax and the normalizations. */
#ifndef ULNA_LAYERS_NORMALIZE_H
#define ULNA_LAYERS_NORMALIZE_H

#include "engine/graph/graph.h"

/* An 8-bit softmax that is not `log`: with t = table[row maximum - x] and the row's exact sum of t,
 * ulna_requantize(t, ulna_inverse_scale(output) / (float)sum). */
typedef struct {
    int32_t axis;
    float beta;
    bool log;
} ulna_softmax_params;

extern const ulna_op ulna_op_softmax;

/* exp(-beta * scale * i) in units of 2^-22. */
void ulna_softmax_table(const ulna_layer *layer, uint32_t table[256]);

/* Zero mean and unit variance over `axis` and all axes after it, then optional scale and offset inputs,
 * which broadcast against x. */
typedef struct {
    int32_t axis;
    float epsilon;
} ulna_layer_normalization_params;

extern const ulna_op ulna_op_layer_normalization;

/* Channels last. The same for each image and group of channels, then optional scale and offset inputs with a
 * value for each channel, or one for all. */
typedef struct {
    int32_t groups; /* 0 is a group for each channel: instance normalization */
    float epsilon;
} ulna_group_normalization_params;

extern const ulna_op ulna_op_group_normalization;

/* Channels last. Inputs: x, scale, offset, mean, variance. */
typedef struct {
    float epsilon;
} ulna_batch_normalization_params;

extern const ulna_op ulna_op_batch_normalization;

/* x / max(its Euclidean length along the axis, epsilon). */
typedef struct {
    int32_t axis;
    float epsilon;
} ulna_l2_normalization_params;

extern const ulna_op ulna_op_l2_normalization;

/* Channels last. x / (k + alpha * the sum of squares in a window)^beta. The window reaches (size - 1) / 2
 * back and size / 2 forward, across channels or over a square within one. */
typedef struct {
    int32_t size;
    float k, alpha, beta;
    bool within_channel;
} ulna_local_normalization_params;

extern const ulna_op ulna_op_local_normalization;

#endif
