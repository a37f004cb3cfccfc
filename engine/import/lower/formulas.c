#include "engine/import/lower/formulas.h"

#include "engine/layers/indexing.h"
#include "engine/layers/matmul.h"
#include "engine/layers/movement.h"
#include "engine/layers/shape.h"

ulna_tensor *emit_unary_with(ulna_emitter *e, ulna_unary_params params, ulna_tensor *x)
{
    const bool is_test = params.function == ULNA_UNARY_IS_NAN || params.function == ULNA_UNARY_IS_INF;
    return emit_as(e, is_test ? EMIT_PLAIN(ULNA_BOOL) : x, &ulna_op_unary, &params, &x, 1);
}

ulna_tensor *emit_unary(ulna_emitter *e, ulna_unary_function function, ulna_tensor *x)
{
    return emit_unary_with(e, (ulna_unary_params){function}, x);
}

ulna_tensor *emit_clamp(ulna_emitter *e, ulna_tensor *x, float min, float max)
{
    return emit_unary_with(e, (ulna_unary_params){ULNA_UNARY_CLAMP, min, max}, x);
}

ulna_tensor *emit_cast(ulna_emitter *e, ulna_tensor *x, ulna_type type)
{
    return x->type == type ? x : emit_as(e, EMIT_PLAIN(type), &ulna_op_cast, NULL, &x, 1);
}

ulna_tensor *emit_as_float(ulna_emitter *e, ulna_tensor *x)
{
    const bool is_wide = ulna_types[x->type].size >= sizeof(int32_t) && x->type != ULNA_FLOAT32;
    return emit_cast(e, x, is_wide ? ULNA_FLOAT64 : ULNA_FLOAT32);
}

ulna_tensor *emit_binary(ulna_emitter *e, ulna_binary_function function, ulna_tensor *a, ulna_tensor *b)
{
    return emit_as(e, function >= ULNA_BINARY_EQUAL ? EMIT_PLAIN(ULNA_BOOL) : a, &ulna_op_binary,
                   &(ulna_binary_params){function, ULNA_NO_CLAMP}, ULNA_TENSORS(a, b));
}

ulna_tensor *emit_binary_scalar(ulna_emitter *e, ulna_binary_function function, ulna_tensor *a, double b)
{
    return emit_binary(e, function, a, emit_scalar(e, a->type, b));
}

ulna_tensor *emit_chain(ulna_emitter *e, ulna_binary_function function, ulna_tensor *const *inputs,
                        size_t count)
{
    ulna_tensor *result = inputs[0];
    for (size_t i = 1; i < count; i++)
        result = emit_binary(e, function, result, inputs[i]);
    return result;
}

ulna_tensor *emit_scaled(ulna_emitter *e, ulna_tensor *x, double factor)
{
    return factor == 1 ? x : emit_binary_scalar(e, ULNA_BINARY_MUL, x, factor);
}

ulna_tensor *emit_add(ulna_emitter *e, ulna_tensor *x, ulna_tensor *addend)
{
    return addend ? emit_binary(e, ULNA_BINARY_ADD, x, addend) : x;
}

ulna_tensor *emit_select(ulna_emitter *e, ulna_tensor *condition, ulna_tensor *yes, ulna_tensor *no)
{
    return emit_as(e, yes, &ulna_op_select, NULL, ULNA_TENSORS(condition, yes, no));
}

ulna_tensor *emit_reduce(ulna_emitter *e, ulna_reduce_function function, ulna_tensor *x, ulna_tensor *axes,
                         bool keep_dims)
{
    return emit(e, &ulna_op_reduce, &(ulna_reduce_params){function, keep_dims}, ULNA_TENSORS(x, axes));
}

ulna_tensor *emit_matmul(ulna_emitter *e, ulna_tensor *a, bool transpose_a, ulna_tensor *b, bool transpose_b)
{
    const ulna_facts right = emit_facts(e, b);
    if (transpose_a || !right.is_constant || right.shape.rank != 2 || !emit_count(e, b) ||
        !ulna_types[a->type].is_float)
        return emit(e, &ulna_op_batch_matmul, &(ulna_batch_matmul_params){transpose_a, transpose_b},
                    ULNA_TENSORS(a, b));
    return emit(e, &ulna_op_fully_connected, &(ulna_fully_connected_params){true, ULNA_NO_CLAMP},
                ULNA_TENSORS(a, transpose_b ? b : emit_move_axis(e, b, 2, 0, 1)));
}

ulna_tensor *emit_shape(ulna_emitter *e, ulna_tensor *x)
{
    return emit_as(e, EMIT_PLAIN(ULNA_INT64), &ulna_op_shape, NULL, &x, 1);
}

ulna_tensor *emit_dims(ulna_emitter *e, ulna_tensor *x, int64_t first, int64_t end)
{
    return emit_slice(e, emit_shape(e, x), 0, first, end);
}

ulna_tensor *emit_size(ulna_emitter *e, ulna_tensor *x)
{
    return emit_reduce(e, ULNA_REDUCE_PROD, emit_shape(e, x), NULL, false);
}

ulna_tensor *emit_iota(ulna_emitter *e, ulna_tensor *count)
{
    ulna_tensor *limit = emit_to_scalar(e, count);
    return emit(e, &ulna_op_range, NULL,
                ULNA_TENSORS(emit_scalar(e, count->type, 0), limit, emit_scalar(e, count->type, 1)));
}

ulna_tensor *emit_axes_from(ulna_emitter *e, ulna_tensor *x, int32_t first)
{
    const int end = first < 0 ? 0 : emit_rank(e, x);
    if (end < 0) {
        ulna_tensor *rank = emit_as(e, EMIT_PLAIN(ULNA_INT64), &ulna_op_rank, NULL, &x, 1);
        return emit_slice(e, emit_iota(e, rank), 0, first, INT64_MAX);
    }
    if (first > end || first < -ULNA_MAX_RANK)
        return emit_invalid(e, "axis %d is out of range", first);
    int64_t axes[ULNA_MAX_RANK];
    for (int i = first; i < end; i++)
        axes[i - first] = i;
    return emit_integers(e, axes, (size_t)(end - first));
}

ulna_tensor *emit_fill(ulna_emitter *e, ulna_type type, double value, ulna_tensor *shape)
{
    return emit(e, &ulna_op_broadcast, NULL, ULNA_TENSORS(emit_scalar(e, type, value), shape));
}

ulna_tensor *emit_reshape(ulna_emitter *e, ulna_tensor *x, ulna_tensor *shape)
{
    return emit(e, &ulna_op_reshape, &(ulna_reshape_params){false}, ULNA_TENSORS(x, shape));
}

ulna_tensor *emit_to_scalar(ulna_emitter *e, ulna_tensor *x)
{
    return emit_rank(e, x) == 0 ? x : emit_reshape(e, x, emit_integers(e, NULL, 0));
}

ulna_tensor *emit_to_vector(ulna_emitter *e, ulna_tensor *x)
{
    return emit_rank(e, x) == 1 ? x : emit_reshape(e, x, EMIT_INTEGERS(e, -1));
}

ulna_tensor *emit_squeeze(ulna_emitter *e, ulna_tensor *x, int64_t axis)
{
    return emit(e, &ulna_op_squeeze, NULL, ULNA_TENSORS(x, EMIT_INTEGERS(e, axis)));
}

ulna_tensor *emit_unsqueeze(ulna_emitter *e, ulna_tensor *x, int64_t axis)
{
    return emit(e, &ulna_op_unsqueeze, NULL, ULNA_TENSORS(x, EMIT_INTEGERS(e, axis)));
}

ulna_tensor *emit_along_axis(ulna_emitter *e, ulna_tensor *values, ulna_tensor *x, int32_t axis)
{
    const int rank = emit_rank(e, x);
    if (rank >= 0 && (axis >= rank || axis < -rank))
        return emit_invalid(e, "axis %d is out of range for %d axes", axis, rank);
    if (rank >= 0)
        return emit_reshape(e, values,
                            emit_integers(e, (const int64_t[ULNA_MAX_RANK]){-1, 1, 1, 1, 1, 1, 1, 1},
                                          (size_t)(axis < 0 ? -axis : rank - axis)));
    ulna_tensor *later = emit_slice(e, emit_axes_from(e, x, axis), 0, 1, INT64_MAX);
    ulna_tensor *ones = emit_fill(e, ULNA_INT64, 1, emit_shape(e, later));
    return emit_reshape(e, values, emit_concat(e, 0, ULNA_TENSORS(EMIT_INTEGERS(e, -1), ones)));
}

ulna_tensor *emit_transpose(ulna_emitter *e, ulna_tensor *x, ulna_axes order)
{
    return emit(e, &ulna_op_transpose, &(ulna_transpose_params){order}, &x, 1);
}

ulna_tensor *emit_move_axis(ulna_emitter *e, ulna_tensor *x, int rank, int from, int to)
{
    if (rank > ULNA_MAX_RANK)
        return emit_unsupported(e, "more than %d axes", ULNA_MAX_RANK);
    ulna_axes order = {rank};
    for (int i = 0, next = 0; i < rank; i++) {
        if (next == from)
            next++;
        order.values[i] = i == to ? from : next++;
    }
    return from == to ? x : emit_transpose(e, x, order);
}

ulna_tensor *emit_concat(ulna_emitter *e, int32_t axis, ulna_tensor *const *inputs, size_t count)
{
    return emit(e, &ulna_op_concat, &(ulna_axis_params){axis}, inputs, count);
}

ulna_tensor *emit_slice(ulna_emitter *e, ulna_tensor *x, int64_t axis, int64_t first, int64_t end)
{
    return emit(
        e, &ulna_op_slice, NULL,
        ULNA_TENSORS(x, EMIT_INTEGERS(e, first), EMIT_INTEGERS(e, end), NULL, EMIT_INTEGERS(e, axis)));
}

ulna_tensor *emit_gather(ulna_emitter *e, ulna_tensor *x, int32_t axis, ulna_tensor *indices)
{
    return emit(e, &ulna_op_gather, &(ulna_gather_params){axis}, ULNA_TENSORS(x, indices));
}

ulna_tensor *emit_index(ulna_emitter *e, ulna_tensor *x, int64_t index)
{
    return emit_gather(e, x, 0, emit_scalar(e, ULNA_INT64, (double)index));
}

ulna_tensor *emit_first_rows(ulna_emitter *e, ulna_tensor *x, ulna_tensor *count)
{
    ulna_tensor *zero = EMIT_INTEGERS(e, 0);
    return emit(e, &ulna_op_slice, NULL, ULNA_TENSORS(x, zero, count, NULL, zero));
}

ulna_tensor *emit_nonzero(ulna_emitter *e, ulna_tensor *x)
{
    ulna_tensor *padded = emit_tensor(e, EMIT_PLAIN(ULNA_INT64)), *count = emit_tensor(e, padded);
    emit_layer(e, &ulna_op_nonzero, NULL, &x, 1, ULNA_TENSORS(padded, count));
    ulna_tensor *found = emit_first_rows(e, padded, count);
    emit_set_facts(e, found, (ulna_facts){{2, {ULNA_FREE_AXIS, emit_rank(e, x)}}});
    return found;
}

ulna_tensor *emit_channels_last(ulna_emitter *e, ulna_tensor *x, int spatial_axes)
{
    x = emit_move_axis(e, x, spatial_axes + 2, 1, spatial_axes + 1);
    return spatial_axes == 1 ? emit_unsqueeze(e, x, 1) : x;
}

ulna_tensor *emit_channels_first(ulna_emitter *e, ulna_tensor *x, int spatial_axes)
{
    x = spatial_axes == 1 ? emit_squeeze(e, x, 1) : x;
    return emit_move_axis(e, x, spatial_axes + 2, spatial_axes + 1, 1);
}
