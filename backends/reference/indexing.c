#include "engine/layers/indexing.h"

#include <string.h>

#include "backends/reference/arithmetic.h"
#include "backends/reference/values.h"
#include "backends/reference/walk.h"

static void move(const ulna_tensor *to, size_t to_index, const ulna_tensor *from, size_t from_index,
                 size_t count)
{
    memcpy(ulna_element(to, to_index), ulna_element(from, from_index), count * ulna_types[to->type].size);
}

/* Takes *slice one level down: to the part of it that the index at `position` picks among `length`. */
static ulna_status descend(size_t *slice, const ulna_tensor *indices, size_t position, int64_t length,
                           ulna_error *err)
{
    int64_t index = ulna_integer_at(indices, position);
    ULNA_TRY(ulna_resolve_index(&index, length, err));
    *slice = *slice * (size_t)length + (size_t)index;
    return ULNA_OK;
}

static ulna_status gather(const ulna_call *call)
{
    const ulna_gather_params *params = call->layer->params;
    const ulna_tensor x = ulna_call_input(call, 0), indices = ulna_call_input(call, 1),
                      y = ulna_call_output(call, 0);
    const int axis = ulna_axis(params->axis, x.shape.rank),
              batch = ulna_axis(params->batch_axes, indices.shape.rank);
    const size_t run = ulna_shape_span(&x.shape, axis + 1, x.shape.rank),
                 between = ulna_shape_span(&x.shape, batch, axis);
    const size_t picks = ulna_shape_span(&indices.shape, batch, indices.shape.rank);
    const size_t bytes = run * ulna_types[y.type].size, outer = ulna_shape_span(&x.shape, 0, axis);
    char *to = y.data;
    for (size_t i = 0; i < outer; i++) {
        for (size_t pick = i / between * picks, end = pick + picks; pick < end; pick++, to += bytes) {
            size_t slice = i;
            ULNA_TRY(descend(&slice, &indices, pick, x.shape.dims[axis], call->err));
            memcpy(to, (const char *)x.data + slice * bytes, bytes);
        }
    }
    return ULNA_OK;
}

static ulna_status gather_elements(const ulna_call *call)
{
    const ulna_gather_params *params = call->layer->params;
    const ulna_tensor x = ulna_call_input(call, 0), indices = ulna_call_input(call, 1),
                      y = ulna_call_output(call, 0);
    const int axis = ulna_axis(params->axis, x.shape.rank);
    const size_t stride = ulna_shape_span(&x.shape, axis + 1, x.shape.rank);
    ulna_cursor cursor = {y.shape};
    ulna_dense_strides(&x.shape, cursor.strides[0]);
    cursor.strides[0][axis] = 0;
    for (size_t i = 0, count = ulna_tensor_count(&y); i < count; i++, ulna_cursor_next(&cursor)) {
        size_t index = 0;
        ULNA_TRY(descend(&index, &indices, i, x.shape.dims[axis], call->err));
        move(&y, i, &x, cursor.at[0] + index * stride, 1);
    }
    return ULNA_OK;
}

/* Tuples of indices into x, each of which picks a run of elements. */
typedef struct {
    ulna_tensor indices;
    const int64_t *lengths;
    size_t depth, run, count, per_batch;
} tuples;

static tuples tuples_of(const ulna_call *call, int32_t batch_axes)
{
    const ulna_shape *x = &call->layer->inputs[0]->shape, *indices = &call->layer->inputs[1]->shape;
    const int last = indices->rank - 1, depth = (int)indices->dims[last],
              batch = ulna_axis(batch_axes, indices->rank);
    return (tuples){.indices = ulna_call_input(call, 1),
                    .lengths = x->dims + batch,
                    .depth = (size_t)depth,
                    .run = ulna_shape_span(x, batch + depth, x->rank),
                    .count = ulna_shape_span(indices, 0, last),
                    .per_batch = ulna_shape_span(indices, batch, last)};
}

static ulna_status locate(const tuples *all, size_t tuple, size_t *first, ulna_error *err)
{
    size_t slice = tuple / all->per_batch;
    for (size_t i = 0; i < all->depth; i++)
        ULNA_TRY(descend(&slice, &all->indices, tuple * all->depth + i, all->lengths[i], err));
    *first = slice * all->run;
    return ULNA_OK;
}

static ulna_status gather_nd(const ulna_call *call)
{
    const ulna_gather_params *params = call->layer->params;
    const ulna_tensor x = ulna_call_input(call, 0), y = ulna_call_output(call, 0);
    const tuples all = tuples_of(call, params->batch_axes);
    for (size_t i = 0, first; i < all.count; i++) {
        ULNA_TRY(locate(&all, i, &first, call->err));
        move(&y, i * all.run, &x, first, all.run);
    }
    return ULNA_OK;
}

static ulna_status scatter_nd(const ulna_call *call)
{
    static const ulna_binary_function functions[] = {[ULNA_SCATTER_ADD] = ULNA_BINARY_ADD,
                                                     [ULNA_SCATTER_SUB] = ULNA_BINARY_SUB,
                                                     [ULNA_SCATTER_MUL] = ULNA_BINARY_MUL,
                                                     [ULNA_SCATTER_MAX] = ULNA_BINARY_MAX,
                                                     [ULNA_SCATTER_MIN] = ULNA_BINARY_MIN};
    const ulna_scatter_params *params = call->layer->params;
    const ulna_tensor x = ulna_call_input(call, 0), updates = ulna_call_input(call, 2),
                      y = ulna_call_output(call, 0);
    const ulna_arithmetic arithmetic = ulna_arithmetic_of(
        (ulna_binary_params){functions[params->function], ULNA_NO_CLAMP}, &y, &updates, &y);
    const tuples all = tuples_of(call, 0);
    if (ulna_same_encoding(&x, &y)) {
        move(&y, 0, &x, 0, ulna_tensor_count(&y));
    } else {
        for (size_t i = 0, count = ulna_tensor_count(&y); i < count; i++)
            ulna_move_value(&y, i, &x, i);
    }
    for (size_t i = 0, first; i < all.count; i++) {
        ULNA_TRY(locate(&all, i, &first, call->err));
        for (size_t j = 0; j < all.run; j++) {
            if (params->function == ULNA_SCATTER_UPDATE)
                ulna_move_value(&y, first + j, &updates, i * all.run + j);
            else
                ULNA_TRY(
                    ulna_arithmetic_apply(&arithmetic, first + j, i * all.run + j, first + j, call->err));
        }
    }
    return ULNA_OK;
}

static ulna_status one_hot(const ulna_call *call)
{
    const ulna_one_hot_params *params = call->layer->params;
    const ulna_tensor indices = ulna_call_input(call, 0), on = ulna_call_input(call, 2),
                      y = ulna_call_output(call, 0);
    const ulna_lines lines = ulna_lines_along(&y.shape, params->axis);
    ulna_fill(y.data, ulna_call_input(call, 3).data, ulna_types[y.type].size, ulna_tensor_count(&y));
    for (size_t line = 0; line < lines.count; line++) {
        const int64_t index = ulna_integer_at(&indices, line);
        if (index >= 0 && index < (int64_t)lines.length)
            move(&y, ulna_line_at(&lines, line, (size_t)index), &on, 0, 1);
    }
    return ULNA_OK;
}

static ulna_status nonzero(const ulna_call *call)
{
    const ulna_tensor x = ulna_call_input(call, 0), places = ulna_call_output(call, 0),
                      total = ulna_call_output(call, 1);
    const size_t rank = (size_t)x.shape.rank;
    ulna_cursor cursor = {x.shape};
    size_t found = 0;
    ulna_store_zeros(&places, 0, ulna_tensor_count(&places));
    for (size_t i = 0, count = ulna_tensor_count(&x); i < count; i++, ulna_cursor_next(&cursor)) {
        if (ulna_steps_at(&x, i) == 0)
            continue;
        for (size_t axis = 0; axis < rank; axis++)
            ulna_set_integer(places.type, places.data, found * rank + axis, cursor.index[axis]);
        found++;
    }
    ulna_set_integer(total.type, total.data, 0, (int64_t)found);
    return ULNA_OK;
}

static ulna_status triangle(const ulna_call *call)
{
    const ulna_triangle_params *params = call->layer->params;
    const ulna_tensor x = ulna_call_input(call, 0), offset = ulna_call_input(call, 1),
                      y = ulna_call_output(call, 0);
    const int64_t rows = y.shape.dims[y.shape.rank - 2], columns = y.shape.dims[y.shape.rank - 1];
    const int64_t diagonal = offset.data ? ulna_list_of(&offset).at[0] : 0;
    const size_t count = ulna_tensor_count(&y), width = (size_t)columns;
    move(&y, 0, &x, 0, count);
    for (size_t line = 0; line < count / width; line++) {
        const int64_t crossing = (int64_t)line % rows + diagonal + (params->upper ? 0 : 1);
        const size_t edge = (size_t)ULNA_MAX(ULNA_MIN(crossing, columns), 0);
        ulna_store_zeros(&y, line * width + (params->upper ? 0 : edge), params->upper ? edge : width - edge);
    }
    return ULNA_OK;
}

const ulna_kernel ulna_reference_indexing[] = {
    {&ulna_op_gather, gather},       {&ulna_op_gather_elements, gather_elements},
    {&ulna_op_gather_nd, gather_nd}, {&ulna_op_scatter_nd, scatter_nd},
    {&ulna_op_one_hot, one_hot},     {&ulna_op_nonzero, nonzero},
    {&ulna_op_triangle, triangle},   {0},
};
