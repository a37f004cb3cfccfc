/* The layers of networks that were quantized without calibration: their activations are floats, and either
 * stay so beside narrow weights, or are quantized to fit in each run. */
#ifndef ULNA_LAYERS_COMPRESSED_H
#define ULNA_LAYERS_COMPRESSED_H

#include "engine/graph/graph.h"

enum { ULNA_NARROW_WEIGHTS = 1, ULNA_NARROW_SCALES, ULNA_NARROW_ZERO_POINTS, ULNA_NARROW_BIAS };

/* A fully connected layer whose weights are (stored - zero point) * scale, with both given for each block of
 * a row. Inputs: x [..., depth]; weights, UINT8 [outputs, blocks, bytes], with the earlier weight in the
 * lower bits; scales and optional zero points [outputs, blocks]; an optional bias. All but the weights are
 * FP32. Without zero points they are half the range. The last block may reach past `depth`.
 *
 * With `quantizes_input`, each block of x is first rounded to 8 bits, which lets a backend multiply integers:
 * a value becomes rint(value * ulna_block_factor(m)) * (m / 127), where m is the block's largest magnitude.
 */
typedef struct {
    int32_t bits; /* 2, 4 or 8 */
    bool quantizes_input;
} ulna_narrow_params;

/* Values so small that the factor would overflow count as 0. */
static inline float ulna_block_factor(float largest)
{
    return largest < 0x1p-100F ? 0 : INT8_MAX / largest;
}

extern const ulna_op ulna_op_narrow_fully_connected;

typedef struct {
    size_t rows, depth, outputs, blocks, block_bytes, block_length;
} ulna_narrow_sizes;

ulna_narrow_sizes ulna_narrow_sizes_of(const ulna_layer *layer);

/* Outputs: x as UINT8, and the FP32 scale and UINT8 zero point that ulna_quant_to_fit gives for its range.
 * Whatever scale the first output declares is ignored. With `by_row`, each run of the last axis has its own,
 * and that axis of the last two outputs is 1. */
typedef struct {
    bool by_row;
} ulna_dynamic_quantize_params;

extern const ulna_op ulna_op_dynamic_quantize;

/* The range is widened to hold 0. The scale is not finite if a bound is not. */
ulna_quant ulna_quant_to_fit(float min, float max);

/* (float)(sums - offsets) * scales + bias, rounded after each step. The first two inputs are INT32 and their
 * difference wraps. The bias is optional. All broadcast. */
extern const ulna_op ulna_op_dequantize_sums;

enum {
    ULNA_DYNAMIC_OFFSETS = 2,
    ULNA_DYNAMIC_SCALES,
    ULNA_DYNAMIC_ZERO_POINT,
    ULNA_DYNAMIC_SCALE,
    ULNA_DYNAMIC_BIAS
};

/* The same with the product that makes the sums, for an input that dynamic_quantize has made. Inputs: UINT8 x
 * [..., depth]; 8-bit weights [outputs, depth]; INT32 offsets and FP32 scales, which are multiplied by the
 * next two, x's UINT8 zero point and its FP32 scale, of which there is one, or one for each row; an optional
 * bias. The offsets, scales and bias are [outputs]. */
extern const ulna_op ulna_op_dynamic_fully_connected;

#endif
