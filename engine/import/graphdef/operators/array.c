/* Operators that move, pick or make elements. */
#include "engine/import/graphdef/node.h"
#include "engine/layers/control.h"
#include "engine/layers/indexing.h"
#include "engine/layers/movement.h"
#include "engine/layers/shape.h"

/* For an operator whose inputs are its layer's. */
static ulna_tensor *directly(graphdef_node *n)
{
    return emit(n->e, n->row->layer, NULL, n->in, n->row->min_inputs);
}

static ulna_tensor *squeeze(graphdef_node *n)
{
    ulna_tensor *axes = emit_list(n->e, graphdef_ints(n, "squeeze_dims"));
    return emit(n->e, &ulna_op_squeeze, NULL, ULNA_TENSORS(n->in[0], emit_count(n->e, axes) ? axes : NULL));
}

enum { AXIS_FIRST, AXIS_LAST };

static ulna_tensor *concat(graphdef_node *n)
{
    const size_t count = n->input_count - 1;
    const bool axis_first = n->row->variant == AXIS_FIRST;
    return emit_concat(n->e, graphdef_axis(n, axis_first ? 0 : count), &n->in[axis_first ? 1 : 0], count);
}

static ulna_tensor *pack(graphdef_node *n)
{
    return emit(n->e, &ulna_op_stack, &(ulna_axis_params){graphdef_int(n, "axis", 0)}, n->in, n->input_count);
}

static ulna_tensor *split_with(graphdef_node *n, const ulna_op *op, const char *count, int32_t axis,
                               ulna_tensor *const *inputs, size_t input_count)
{
    if (!graphdef_outputs(n, graphdef_int(n, count, 0), inputs[0]))
        return emit_dummy(n->e);
    emit_layer(n->e, op, &(ulna_axis_params){axis}, inputs, input_count, n->out, n->output_count);
    return n->out[0];
}

static ulna_tensor *split(graphdef_node *n)
{
    return split_with(n, &ulna_op_split, "num_split", graphdef_axis(n, 0), n->in + 1, 1);
}

static ulna_tensor *split_by_lengths(graphdef_node *n)
{
    return split_with(n, &ulna_op_split, "num_split", graphdef_axis(n, 2), n->in, 2);
}

static ulna_tensor *unpack(graphdef_node *n)
{
    return split_with(n, &ulna_op_unstack, "num", graphdef_int(n, "axis", 0), n->in, 1);
}

static ulna_tensor *slice(graphdef_node *n)
{
    return emit(n->e, &ulna_op_slice, &(ulna_slice_params){.end_is_size = true}, n->in, 3);
}

static ulna_tensor *strided_slice(graphdef_node *n)
{
    const ulna_slice_params params = {
        graphdef_int(n, "begin_mask", 0), graphdef_int(n, "end_mask", 0), graphdef_int(n, "ellipsis_mask", 0),
        graphdef_int(n, "new_axis_mask", 0), graphdef_int(n, "shrink_axis_mask", 0)};
    return emit(n->e, &ulna_op_slice, &params, n->in, 4);
}

static ulna_tensor *pad(graphdef_node *n)
{
    const ulna_pad_params params = {
        graphdef_choice(n, "mode", EMIT_WORDS("CONSTANT", "REFLECT", "SYMMETRIC"))};
    return emit(n->e, &ulna_op_pad, &params, n->in, n->row->min_inputs);
}

static ulna_tensor *gather(graphdef_node *n)
{
    const ulna_gather_params params = {n->row->min_inputs == 3 ? graphdef_axis(n, 2) : 0,
                                       graphdef_int(n, "batch_dims", 0)};
    return emit(n->e, &ulna_op_gather, &params, n->in, 2);
}

static ulna_tensor *scatter(graphdef_node *n)
{
    return emit(n->e, &ulna_op_scatter_nd, &(ulna_scatter_params){n->row->variant}, n->in, 3);
}

static ulna_tensor *scatter_into_zeros(graphdef_node *n)
{
    return emit(n->e, &ulna_op_scatter_nd, &(ulna_scatter_params){ULNA_SCATTER_ADD},
                ULNA_TENSORS(emit_fill(n->e, n->in[1]->type, 0, n->in[2]), n->in[0], n->in[1]));
}

static ulna_tensor *one_hot(graphdef_node *n)
{
    return emit_as(n->e, n->in[2], &ulna_op_one_hot, &(ulna_one_hot_params){graphdef_int(n, "axis", -1)},
                   n->in, 4);
}

static ulna_tensor *where(graphdef_node *n)
{
    return emit_nonzero(n->e, n->in[0]);
}

static ulna_tensor *fill(graphdef_node *n)
{
    return emit(n->e, &ulna_op_broadcast, NULL, ULNA_TENSORS(n->in[1], n->in[0]));
}

static ulna_tensor *fill_like(graphdef_node *n)
{
    return emit_fill(n->e, n->in[0]->type, n->row->variant, emit_shape(n->e, n->in[0]));
}

/* Without a layer it is the number of elements. */
static ulna_tensor *shape_query(graphdef_node *n)
{
    const ulna_type type = graphdef_type(n, "out_type", GRAPHDEF_INT32)->type;
    if (!n->row->layer)
        return emit_cast(n->e, emit_size(n->e, n->in[0]), type);
    return emit_as(n->e, EMIT_PLAIN(type), n->row->layer, NULL, n->in, 1);
}

const graphdef_operator graphdef_array[] = {
    {"BatchToSpaceND", directly, 3, .layer = &ulna_op_batch_to_space},
    {"BroadcastArgs", directly, 2, .layer = &ulna_op_broadcast_shapes},
    {"BroadcastTo", directly, 2, .layer = &ulna_op_broadcast},
    {"Concat", concat, 2, .variant = AXIS_FIRST},
    {"ConcatV2", concat, 2, .variant = AXIS_LAST},
    {"ExpandDims", directly, 2, .layer = &ulna_op_unsqueeze},
    {"Fill", fill, 2},
    {"Gather", gather, 2, .attributes = "validate_indices"},
    {"GatherNd", directly, 2, .layer = &ulna_op_gather_nd, .attributes = "bad_indices_policy"},
    {"GatherV2", gather, 3, .attributes = "batch_dims"},
    {"MirrorPad", pad, 2, .attributes = "mode"},
    {"OneHot", one_hot, 4, .attributes = "axis"},
    {"OnesLike", fill_like, 1, .variant = 1},
    {"Pack", pack, 1, .attributes = "axis"},
    {"Pad", pad, 2},
    {"PadV2", pad, 3},
    {"Range", directly, 3, .layer = &ulna_op_range},
    {"Rank", shape_query, 1, .layer = &ulna_op_rank},
    {"Reshape", directly, 2, .layer = &ulna_op_reshape},
    {"ReverseV2", directly, 2, .layer = &ulna_op_reverse},
    {"ScatterNd", scatter_into_zeros, 3, .attributes = "bad_indices_policy"},
    {"Shape", shape_query, 1, .layer = &ulna_op_shape},
    {"Size", shape_query, 1},
    {"Slice", slice, 3},
    {"SpaceToBatchND", directly, 3, .layer = &ulna_op_space_to_batch},
    {"Split", split, 2, .attributes = "num_split"},
    {"SplitV", split_by_lengths, 3, .attributes = "num_split"},
    {"Squeeze", squeeze, 1, .attributes = "squeeze_dims"},
    {"StridedSlice", strided_slice, 4,
     .attributes = "begin_mask ellipsis_mask end_mask new_axis_mask shrink_axis_mask"},
    {"TensorScatterAdd", scatter, 3, .variant = ULNA_SCATTER_ADD, .attributes = "bad_indices_policy"},
    {"TensorScatterMax", scatter, 3, .variant = ULNA_SCATTER_MAX, .attributes = "bad_indices_policy"},
    {"TensorScatterMin", scatter, 3, .variant = ULNA_SCATTER_MIN, .attributes = "bad_indices_policy"},
    {"TensorScatterSub", scatter, 3, .variant = ULNA_SCATTER_SUB, .attributes = "bad_indices_policy"},
    {"TensorScatterUpdate", scatter, 3, .variant = ULNA_SCATTER_UPDATE, .attributes = "bad_indices_policy"},
    {"Tile", directly, 2, .layer = &ulna_op_tile},
    {"Transpose", directly, 2, .layer = &ulna_op_transpose_by},
    {"Unpack", unpack, 1, .attributes = "axis num"},
    {"Where", where, 1},
    {"ZerosLike", fill_like, 1, .variant = 0},
    {0},
};
