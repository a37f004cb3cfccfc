/* The sliding window that convolutions and pooling share. */
#ifndef ULNA_LAYERS_WINDOW_H
#define ULNA_LAYERS_WINDOW_H

#include "engine/layers/rules.h"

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

/* No length, stride, pad or window's reach is larger, so sums of them fit an int32_t. */
enum { ULNA_MAX_WINDOW_SPAN = 1 << 28 };

/* Checks one axis of a window of `size` taps over `input` cells, and fills in all but its output length and
 * what SAME padding comes to. */
ulna_status ulna_window_begin(const ulna_window *window, int axis, int64_t input, int64_t size,
                              ulna_window_axis *out, ulna_error *err);

/* The same, complete. With `ceiling` a last window may hang over the padding's end, if it starts no later
 * than the input's last cell. */
ulna_status ulna_window_slide(const ulna_window *window, int axis, int64_t input, int64_t size, bool ceiling,
                              ulna_window_axis *out, ulna_error *err);

/* Shares out the cells that SAME padding adds. */
void ulna_window_pad_same(ulna_window_axis *axis, ulna_padding padding, int32_t total);

/* From the first tap's cell to the last's, both included. */
static inline int32_t ulna_window_reach(const ulna_window_axis *axis)
{
    return (axis->size - 1) * axis->dilation + 1;
}

/* Rows of a parameter table, for a struct that starts `offset` bytes before its window. */
extern const char *const ulna_padding_words[];
// clang-format off
#define ULNA_WINDOW_FIELDS(offset, axes)                                                   \
    {"stride", ULNA_PARAM_INT, (offset) + offsetof(ulna_window, stride), axes},            \
    {"dilation", ULNA_PARAM_INT, (offset) + offsetof(ulna_window, dilation), axes},        \
    {"pad", ULNA_PARAM_INT, (offset) + offsetof(ulna_window, pad), 2 * (axes)},            \
    {"padding", ULNA_PARAM_ENUM, (offset) + offsetof(ulna_window, padding), 0, ulna_padding_words}
// clang-format on

#endif
