#include "backends/reference/walk.h"

ulna_cursor ulna_cursor_over(const ulna_shape *wide, const ulna_shape *a, const ulna_shape *b,
                             const ulna_shape *c)
{
    const ulna_shape *const followed[] = {a, b, c};
    ulna_cursor cursor = {*wide};
    for (size_t i = 0; i < ULNA_COUNT(followed); i++)
        if (followed[i])
            ulna_broadcast_strides(followed[i], wide, cursor.strides[i]);
    return cursor;
}

void ulna_cursor_next(ulna_cursor *cursor)
{
    for (int axis = cursor->shape.rank - 1; axis >= 0; axis--) {
        const bool wraps = cursor->index[axis] + 1 == cursor->shape.dims[axis];
        const int64_t move = wraps ? -cursor->index[axis] : 1;
        cursor->index[axis] += move;
        for (size_t i = 0; i < ULNA_COUNT(cursor->at); i++)
            cursor->at[i] += (size_t)(move * cursor->strides[i][axis]);
        if (!wraps)
            return;
    }
}

ulna_lines ulna_lines_along(const ulna_shape *shape, int32_t axis)
{
    const int along = ulna_axis(axis, shape->rank);
    const size_t stride = ulna_shape_span(shape, along + 1, shape->rank);
    return (ulna_lines){ulna_shape_span(shape, 0, along) * stride, (size_t)shape->dims[along], stride};
}

ulna_volume ulna_volume_of(const ulna_layer *layer, ulna_window_axis (*axis_of)(const ulna_layer *, int))
{
    const int missing = 5 - layer->inputs[0]->shape.rank;
    ulna_volume volume = {.input_cells = 1, .output_cells = 1};
    for (int i = 0; i < 3; i++) {
        volume.axes[i] =
            i < missing ? (ulna_window_axis){.input = 1, .output = 1, .size = 1, .stride = 1, .dilation = 1}
                        : axis_of(layer, i - missing);
        volume.input_cells *= (size_t)volume.axes[i].input;
        volume.output_cells *= (size_t)volume.axes[i].output;
    }
    return volume;
}

void ulna_volume_place(const ulna_volume *volume, size_t cell, int32_t place[3])
{
    for (int i = 2; i >= 0; i--) {
        place[i] = (int32_t)(cell % (size_t)volume->axes[i].output);
        cell /= (size_t)volume->axes[i].output;
    }
}
