/* Pooling over the spatial axes of a tensor with channels last. */
#ifndef ULNA_LAYERS_POOLING_H
#define ULNA_LAYERS_POOLING_H

#include "engine/graph/quantize.h"
#include "engine/layers/window.h"

typedef enum { ULNA_POOL_MAX, ULNA_POOL_AVERAGE, ULNA_POOL_L2 } ulna_pool_algorithm;
typedef enum { ULNA_ROUND_FLOOR, ULNA_ROUND_CEILING } ulna_rounding;

/* Padding is never a candidate for the maximum, and what hangs over the padding's end never counts. A window
 * without a real cell gives real 0. L2 is the root mean square.
 * Quantized: the sum, or the maximum, of the cells less their zero point, times ulna_sum_multiplier. */
typedef struct {
    ulna_pool_algorithm algorithm;
    int32_t size[3]; /* "window" in JSON; 0, like strides that are all 0, is the whole axis */
    ulna_window window;
    bool count_padding;
    ulna_rounding rounding;
    ulna_clamp clamp;
} ulna_pooling_params;

extern const ulna_op ulna_op_pooling2d, ulna_op_pooling3d;

/* Max pooling's choices: the INT64 place of each window's first largest cell among the cells of its image,
 * counted row by row, or -1 when it has none. The algorithm and the clamp are not used. */
extern const ulna_op ulna_op_arg_max_pooling2d, ulna_op_arg_max_pooling3d;

ulna_window_axis ulna_pooling_axis(const ulna_layer *layer, int axis);

#endif
