/* Convolutions. Inputs: x with channels last, weights, an optional bias. */
#ifndef ULNA_LAYERS_CONVOLUTION_H
#define ULNA_LAYERS_CONVOLUTION_H

#include "engine/graph/quantize.h"
#include "engine/layers/window.h"

/* Quantized, here and in matmul.h: the bias (INT32, or INT64 for INT16 input) plus the products of input
 * and weights, each less its zero point, times ulna_product_multiplier. With 8-bit input the sum wraps at
 * 32 bits. Weights may be quantized per output channel. An INT32 output without a scale is the sum itself. */
typedef struct {
    ulna_window window;
    ulna_clamp clamp;
} ulna_convolution_params;

/* Weights [outputs, (depth,) height, width, inputs of a group]; their last axis gives the number of groups.
 */
extern const ulna_op ulna_op_convolution2d, ulna_op_convolution3d;

/* Weights [1, height, width, channels * multiplier]. */
extern const ulna_op ulna_op_depthwise_convolution2d;

/* Weights as for a convolution. An optional fourth input gives the output's spatial sizes, or its whole
 * shape; SAME padding is then worked out from it, and is never negative. */
typedef struct {
    ulna_convolution_params convolution;
    int32_t output_padding[3];
} ulna_transpose_convolution_params;

extern const ulna_op ulna_op_transpose_convolution2d, ulna_op_transpose_convolution3d;

/* For any of the above; axis 0 is the outermost spatial one. */
ulna_window_axis ulna_convolution_axis(const ulna_layer *layer, int axis);

#endif
