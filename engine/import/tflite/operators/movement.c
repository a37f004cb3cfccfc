/* Operators that shape, cut, join and pad tensors. */
#include "engine/layers/movement.h"
#include "engine/graph/element.h"
#include "engine/import/tflite/operator.h"
#include "engine/layers/shape.h"
#include "engine/layers/unary.h"

/* A list in the options, as a constant. */
static ulna_status read_list(tflite_operator *op, flat_vector list, ulna_tensor **constant)
{
    int64_t values[ULNA_MAX_RANK] = {0};
    if (list.count > ULNA_MAX_RANK)
        return ulna_fail(op->err, ULNA_UNSUPPORTED, "it lists %zu axes, more than %d", list.count,
                         ULNA_MAX_RANK);
    for (size_t i = 0; i < list.count; i++)
        values[i] = flat_integer_at(list, i);
    *constant = ulna_graph_integers(op->graph, values, list.count);
    return ULNA_OK;
}

/* The shape is the second input if that is a vector, or else in the options, where [0] once meant a scalar.
 */
static ulna_status lower_reshape(tflite_operator *op)
{
    ulna_tensor *shape = op->in[1];
    flat_vector listed = flat_words(op->options, 0);
    if (listed.count == 1 && flat_integer_at(listed, 0) == 0)
        listed.count = 0;
    if (!listed.items)
        listed = flat_words(op->file_out[0]->table, TENSOR_SHAPE);
    if (!shape || (tflite_rank(op, 1) != 1 && (shape->data || op->options.buffer)))
        ULNA_TRY(read_list(op, listed, &shape));
    return tflite_finish(op, &ulna_op_reshape, &(ulna_reshape_params){0}, ULNA_TENSORS(op->in[0], shape));
}

static ulna_status lower_squeeze(tflite_operator *op)
{
    const flat_vector listed = flat_words(op->options, 0);
    ulna_tensor *axes = NULL;
    if (listed.count)
        ULNA_TRY(read_list(op, listed, &axes));
    return tflite_finish(op, &ulna_op_squeeze, NULL, ULNA_TENSORS(op->in[0], axes));
}

static ulna_status lower_fill(tflite_operator *op)
{
    return tflite_finish(op, &ulna_op_broadcast, NULL, ULNA_TENSORS(op->in[1], op->in[0]));
}

static ulna_status lower_zeros_like(tflite_operator *op)
{
    ulna_tensor *shape = tflite_step_as(op, TFLITE_PLAIN(ULNA_INT64), &ulna_op_shape, NULL, op->in, 1);
    return tflite_finish(op, &ulna_op_broadcast, NULL,
                         ULNA_TENSORS(tflite_scalar_like(op, op->out[0], 0), shape));
}

static ulna_status lower_transpose(tflite_operator *op)
{
    const ulna_tensor *order = op->in[1];
    if (!order->data || order->type != ULNA_INT32 || ulna_tensor_count(order) > ULNA_MAX_RANK)
        return tflite_unsupported(op, "with an order that is not a constant list of axes");
    ulna_transpose_params params = {.order.count = (int32_t)ulna_tensor_count(order)};
    for (int32_t i = 0; i < params.order.count; i++)
        params.order.values[i] = (int32_t)ulna_get_integer(order->type, order->data, (size_t)i);
    return tflite_finish(op, &ulna_op_transpose, &params, op->in, 1);
}

static ulna_status lower_concatenation(tflite_operator *op)
{
    const ulna_axis_params params = {flat_int(op->options, 0, 0)};
    ulna_clamp clamp;
    ULNA_TRY(tflite_fused_clamp(op, 1, &clamp));
    if (isinf(clamp.min))
        return tflite_finish(op, &ulna_op_concat, &params, op->in, op->input_count);
    ulna_tensor *joined = tflite_step_as(op, op->out[0], &ulna_op_concat, &params, op->in, op->input_count);
    return tflite_finish(op, &ulna_op_unary, &(ulna_unary_params){ULNA_UNARY_CLAMP, clamp.min, clamp.max},
                         &joined, 1);
}

static ulna_status lower_pack(tflite_operator *op)
{
    return tflite_finish(op, op->row->layer, &(ulna_axis_params){flat_int(op->options, 1, 0)}, op->in,
                         op->input_count);
}

/* Inputs: the axis, x. */
static ulna_status lower_split(tflite_operator *op)
{
    ulna_axis_params params;
    ULNA_TRY(tflite_constant_axis(op, 0, &params.axis));
    return tflite_finish(op, &ulna_op_split, &params, &op->in[1], 1);
}

/* Inputs: x, lengths, the axis. */
static ulna_status lower_split_v(tflite_operator *op)
{
    ulna_axis_params params;
    ULNA_TRY(tflite_constant_axis(op, 2, &params.axis));
    return tflite_finish(op, &ulna_op_split, &params, op->in, 2);
}

static ulna_status lower_slice(tflite_operator *op)
{
    return tflite_finish(op, &ulna_op_slice, &(ulna_slice_params){.end_is_size = true}, op->in, 3);
}

static ulna_status lower_strided_slice(tflite_operator *op)
{
    enum { END_IS_OFFSET = 5 };
    const ulna_slice_params params = {.begin_mask = flat_int(op->options, 0, 0),
                                      .end_mask = flat_int(op->options, 1, 0),
                                      .ellipsis_mask = flat_int(op->options, 2, 0),
                                      .new_axis_mask = flat_int(op->options, 3, 0),
                                      .shrink_mask = flat_int(op->options, 4, 0),
                                      .end_is_offset = flat_byte(op->options, END_IS_OFFSET, false)};
    return tflite_finish(op, &ulna_op_slice, &params, op->in, 4);
}

static ulna_status lower_mirror_pad(tflite_operator *op)
{
    enum { REFLECT, SYMMETRIC };
    const uint8_t mode = flat_byte(op->options, 0, REFLECT);
    if (mode > SYMMETRIC)
        return tflite_unsupported(op, "with an unknown mode");
    const ulna_pad_params params = {mode == SYMMETRIC ? ULNA_PAD_SYMMETRIC : ULNA_PAD_REFLECT};
    return tflite_finish(op, &ulna_op_pad, &params, op->in, 2);
}

static ulna_status lower_blocks(tflite_operator *op)
{
    return tflite_finish(op, op->row->layer, &(ulna_block_params){flat_int(op->options, 0, 0)}, op->in, 1);
}

const tflite_row tflite_movement_rows[] = {
    {"RESHAPE", lower_reshape, .inputs = {1, 2}, .options = "Reshape"},
    {"SQUEEZE", lower_squeeze, .inputs = {1, 1}, .options = "Squeeze"},
    {"EXPAND_DIMS", tflite_lower_directly, .inputs = {2, 2}, .layer = &ulna_op_unsqueeze},
    {"SHAPE", tflite_lower_directly, .inputs = {1, 1}, .layer = &ulna_op_shape},
    {"RANK", tflite_lower_directly, .inputs = {1, 1}, .layer = &ulna_op_rank},
    {"BROADCAST_TO", tflite_lower_directly, .inputs = {2, 2}, .layer = &ulna_op_broadcast},
    {"BROADCAST_ARGS", tflite_lower_directly, .inputs = {2, 2}, .layer = &ulna_op_broadcast_shapes},
    {"RANGE", tflite_lower_directly, .inputs = {3, 3}, .layer = &ulna_op_range},
    {"FILL", lower_fill, .inputs = {2, 2}},
    {"ZEROS_LIKE", lower_zeros_like, .inputs = {1, 1}},
    {"TRANSPOSE", lower_transpose, .inputs = {2, 2}},
    {"CONCATENATION", lower_concatenation, .inputs = {1, ULNA_ANY_COUNT}, .options = "Concatenation"},
    {"PACK", lower_pack, .inputs = {1, ULNA_ANY_COUNT}, .options = "Pack", .layer = &ulna_op_stack},
    {"UNPACK", lower_pack, .inputs = {1, 1}, .outputs = ULNA_ANY_COUNT, .options = "Unpack",
     .layer = &ulna_op_unstack},
    {"SPLIT", lower_split, .inputs = {2, 2}, .outputs = ULNA_ANY_COUNT},
    {"SPLIT_V", lower_split_v, .inputs = {3, 3}, .outputs = ULNA_ANY_COUNT},
    {"SLICE", lower_slice, .inputs = {3, 3}},
    {"STRIDED_SLICE", lower_strided_slice, .inputs = {4, 4}, .options = "StridedSlice"},
    {"PAD", tflite_lower_directly, .inputs = {2, 3}, .layer = &ulna_op_pad},
    {"PADV2", tflite_lower_directly, .inputs = {2, 3}, .layer = &ulna_op_pad},
    {"MIRROR_PAD", lower_mirror_pad, .inputs = {2, 2}, .options = "MirrorPad"},
    {"TILE", tflite_lower_directly, .inputs = {2, 2}, .layer = &ulna_op_tile},
    {"REVERSE_V2", tflite_lower_directly, .inputs = {2, 2}, .layer = &ulna_op_reverse},
    {"DEPTH_TO_SPACE", lower_blocks, .inputs = {1, 1}, .options = "DepthToSpace",
     .layer = &ulna_op_depth_to_space},
    {"SPACE_TO_DEPTH", lower_blocks, .inputs = {1, 1}, .options = "SpaceToDepth",
     .layer = &ulna_op_space_to_depth},
    {"SPACE_TO_BATCH_ND", tflite_lower_directly, .inputs = {3, 3}, .layer = &ulna_op_space_to_batch},
    {"BATCH_TO_SPACE_ND", tflite_lower_directly, .inputs = {3, 3}, .layer = &ulna_op_batch_to_space},
    {NULL},
};
