/* The sliding window that convolutions and pooling share. */
#ifndef ULNA_LAYERS_WINDOW_H
#define ULNA_LAYERS_WINDOW_H

#include "engine/graph/graph.h"

/* SAME pads so that the output is the input divided by the stride, rounded up; an odd cell goes after
 * the input, or before it under SAME_LOWER. */
typedef enum { ULNA_PADDING_EXPLICIT, ULNA_PADDING_SAME, ULNA_PADDING_SAME_LOWER } ulna_padding;

/* A 2-D layer uses the first two entries: height, width. `pad` is before, after for each axis in turn. */
typedef struct {
    int32_t stride[3], dilation[3], pad[6];
    ulna_padding padding;
} ulna_window;

#define ULNA_PLAIN_WINDOW                            \
    {                                                \
        .stride = {1, 1, 1}, .dilation = { 1, 1, 1 } \
    }

/* One spatial axis of a layer whose shapes are known, with its padding worked out. Tap t of output i
 * reads input i * stride - before + t * dilation; a transposed convolution swaps the two roles. */
typedef struct {
    int32_t input, output, size, stride, dilation, before, after;
} ulna_window_axis;

#endif
