/* Layers that move elements by a fixed pattern. Only concat and stack may change their quantization;
 * the others keep stored values. patterns.h has most of them as strided copies. */
#ifndef ULNA_LAYERS_MOVEMENT_H
#define ULNA_LAYERS_MOVEMENT_H

#include "engine/graph/graph.h"

/* Output axis i is input axis order[i], or the other way round with `inverse`. An empty order reverses the
 * axes. */
typedef struct {
    ulna_axes order;
    bool inverse;
} ulna_transpose_params;

extern const ulna_op ulna_op_transpose;

/* For each output axis, its input axis. Needs the input's rank only when the order is empty. */
ulna_axes ulna_transpose_order(const ulna_layer *layer);

typedef struct {
    int32_t axis;
} ulna_axis_params;

/* Concat and stack requantize an input whose encoding differs from the output's, as `quantize` does.
 * Split's inputs: x, optional lengths, of which one may be -1. Without them the parts are the length over
 * the number of outputs, rounded up, and the last takes what is left. Unstack drops the axis. */
extern const ulna_op ulna_op_concat, ulna_op_stack, ulna_op_split, ulna_op_unstack;

/* Inputs: x, begin, end, optional steps, optional axes that the entries stand for. Bounds are Python's, and
 * the masks are TensorFlow's. With `end_is_size`, end counts from begin and -1 takes the rest. With
 * `end_is_offset`, as in TFLite, end is a signed distance from the first element taken. With `clamps_begin`,
 * as in ONNX, a backward slice from before the axis starts at its first element. */
typedef struct {
    int32_t begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_mask;
    bool end_is_size, end_is_offset, clamps_begin;
} ulna_slice_params;

extern const ulna_op ulna_op_slice;

/* What a slice takes from each axis of its input. */
typedef struct {
    int64_t first[ULNA_MAX_RANK], step[ULNA_MAX_RANK], count[ULNA_MAX_RANK];
} ulna_slice_box;

ulna_slice_box ulna_slice_box_of(const ulna_layer *layer);

/* Reflect does not repeat the edge; symmetric does. */
typedef enum {
    ULNA_PAD_CONSTANT,
    ULNA_PAD_REFLECT,
    ULNA_PAD_SYMMETRIC,
    ULNA_PAD_EDGE,
    ULNA_PAD_WRAP
} ulna_pad_mode;

/* Inputs: x; amounts [axes, 2], before and after, where a negative one crops; an optional stored value, real
 * 0 without it; optional axes that the amounts stand for. */
typedef struct {
    ulna_pad_mode mode;
} ulna_pad_params;

extern const ulna_op ulna_op_pad;

typedef struct {
    int64_t before[ULNA_MAX_RANK], after[ULNA_MAX_RANK];
} ulna_pad_amounts;

ulna_pad_amounts ulna_pad_amounts_of(const ulna_layer *layer);

extern const ulna_op ulna_op_tile;    /* inputs: x, a multiple for each axis */
extern const ulna_op ulna_op_reverse; /* inputs: x, axes */

/* NHWC. The channel axis of the deep side is [block row, block column, channel], or with `channels_first`
 * [channel, block row, block column]. */
typedef struct {
    int32_t block;
    bool channels_first;
} ulna_block_params;

extern const ulna_op ulna_op_depth_to_space, ulna_op_space_to_depth;

/* Inputs: x, a block length for each spatial axis, pads or crops [spatial axes, 2]. */
extern const ulna_op ulna_op_space_to_batch, ulna_op_batch_to_space;

typedef struct {
    int32_t axis, groups;
} ulna_channel_shuffle_params;

extern const ulna_op ulna_op_channel_shuffle;

#endif
