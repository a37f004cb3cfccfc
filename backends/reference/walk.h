/* Ways through a tensor's elements that several kernels share. */
#ifndef ULNA_REFERENCE_WALK_H
#define ULNA_REFERENCE_WALK_H

#include "engine/graph/strided.h"
#include "engine/layers/movement.h"
#include "engine/layers/window.h"

/* Visits every index of a shape in order, and keeps its place in up to three tensors, each by its own
 * strides. After the last index it is back at the first. */
typedef struct {
    ulna_shape shape;
    int64_t index[ULNA_MAX_RANK];
    ptrdiff_t strides[3][ULNA_MAX_RANK];
    size_t at[3];
} ulna_cursor;

/* Follows these shapes, which broadcast to `wide`. Any of them may be NULL. */
ulna_cursor ulna_cursor_over(const ulna_shape *wide, const ulna_shape *a, const ulna_shape *b,
                             const ulna_shape *c);
void ulna_cursor_next(ulna_cursor *cursor);

/* A tensor as `count` lines of `length` elements along one axis, `stride` apart. */
typedef struct {
    size_t count, length, stride;
} ulna_lines;

ulna_lines ulna_lines_along(const ulna_shape *shape, int32_t axis);

static inline size_t ulna_line_at(const ulna_lines *lines, size_t line, size_t index)
{
    return (line / lines->stride * lines->length + index) * lines->stride + line % lines->stride;
}

/* A spatial layer's windows as volumes: an image is one cell deep. */
typedef struct {
    ulna_window_axis axes[3];
    size_t input_cells, output_cells; /* of one image */
} ulna_volume;

ulna_volume ulna_volume_of(const ulna_layer *layer, ulna_window_axis (*axis_of)(const ulna_layer *, int));

/* The depth, row and column of an output cell, counted through the batch. */
void ulna_volume_place(const ulna_volume *volume, size_t cell, int32_t place[3]);

#endif
