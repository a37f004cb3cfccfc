/* Operators that move, pick or make elements. */
#include "engine/import/graphdef/operators.h"
#include "engine/layers/control.h"
#include "engine/layers/indexing.h"
#include "engine/layers/movement.h"
#include "engine/layers/shape.h"

enum {
    RESHAPE,
    EXPAND_DIMS,
    TRANSPOSE,
    TILE,
    REVERSE,
    BROADCAST_TO,
    BROADCAST_ARGS,
    GATHER_ND,
    RANGE,
    SPACE_TO_BATCH,
    BATCH_TO_SPACE
};

/* For an operator whose inputs are its layer's. */
static ulna_tensor *as_is(graphdef_node *n)
{
    static const ulna_op *const layers[] = {
        [RESHAPE] = &ulna_op_reshape,
        [EXPAND_DIMS] = &ulna_op_unsqueeze,
        [TRANSPOSE] = &ulna_op_transpose_by,
        [TILE] = &ulna_op_tile,
        [REVERSE] = &ulna_op_reverse,
        [BROADCAST_TO] = &ulna_op_broadcast,
        [BROADCAST_ARGS] = &ulna_op_broadcast_shapes,
        [GATHER_ND] = &ulna_op_gather_nd,
        [RANGE] = &ulna_op_range,
        [SPACE_TO_BATCH] = &ulna_op_space_to_batch,
        [BATCH_TO_SPACE] = &ulna_op_batch_to_space,
    };
    return emit(n->e, layers[n->row->variant], NULL, n->in, n->row->min_inputs);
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
    return emit_concat(n->e, graphdef_axis(n, axis_first ? 0 : count), n->in + axis_first, count);
}

static ulna_tensor *pack(graphdef_node *n)
{
    return emit(n->e, &ulna_op_stack, &(ulna_axis_params){graphdef_int(n, "axis", 0)}, n->in, n->input_count);
}

static ulna_tensor *cut(graphdef_node *n, const ulna_op *op, const char *count, int32_t axis,
                        ulna_tensor *const *inputs, size_t input_count)
{
    if (!graphdef_outputs(n, graphdef_int(n, count, 0), inputs[0]))
        return emit_blank(n->e);
    emit_layer(n->e, op, &(ulna_axis_params){axis}, inputs, input_count, n->out, n->output_count);
    return n->out[0];
}

static ulna_tensor *split(graphdef_node *n)
{
    return cut(n, &ulna_op_split, "num_split", graphdef_axis(n, 0), n->in + 1, 1);
}

static ulna_tensor *split_by_lengths(graphdef_node *n)
{
    return cut(n, &ulna_op_split, "num_split", graphdef_axis(n, 2), n->in, 2);
}

static ulna_tensor *unpack(graphdef_node *n)
{
    return cut(n, &ulna_op_unstack, "num", graphdef_int(n, "axis", 0), n->in, 1);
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

enum { SHAPE, SIZE, RANK };

static ulna_tensor *measure(graphdef_node *n)
{
    ulna_emitter *e = n->e;
    const ulna_type type = graphdef_type(n, "out_type", GRAPHDEF_INT32)->type;
    if (n->row->variant == SIZE)
        return emit_cast(e, emit_size(e, n->in[0]), type);
    return emit_as(e, EMIT_PLAIN(type), n->row->variant == SHAPE ? &ulna_op_shape : &ulna_op_rank, NULL,
                   n->in, 1);
}

const graphdef_operator graphdef_array[] = {
    {"BatchToSpaceND", as_is, 3, BATCH_TO_SPACE},
    {"BroadcastArgs", as_is, 2, BROADCAST_ARGS},
    {"BroadcastTo", as_is, 2, BROADCAST_TO},
    {"Concat", concat, 2, AXIS_FIRST},
    {"ConcatV2", concat, 2, AXIS_LAST},
    {"ExpandDims", as_is, 2, EXPAND_DIMS},
    {"Fill", fill, 2},
    {"Gather", gather, 2, .attributes = "validate_indices"},
    {"GatherNd", as_is, 2, GATHER_ND, .attributes = "bad_indices_policy"},
    {"GatherV2", gather, 3, .attributes = "batch_dims"},
    {"MirrorPad", pad, 2, .attributes = "mode"},
    {"OneHot", one_hot, 4, .attributes = "axis"},
    {"OnesLike", fill_like, 1, 1},
    {"Pack", pack, 1, .attributes = "axis"},
    {"Pad", pad, 2},
    {"PadV2", pad, 3},
    {"Range", as_is, 3, RANGE},
    {"Rank", measure, 1, RANK},
    {"Reshape", as_is, 2, RESHAPE},
    {"ReverseV2", as_is, 2, REVERSE},
    {"ScatterNd", scatter_into_zeros, 3, .attributes = "bad_indices_policy"},
    {"Shape", measure, 1, SHAPE},
    {"Size", measure, 1, SIZE},
    {"Slice", slice, 3},
    {"SpaceToBatchND", as_is, 3, SPACE_TO_BATCH},
    {"Split", split, 2, .attributes = "num_split"},
    {"SplitV", split_by_lengths, 3, .attributes = "num_split"},
    {"Squeeze", squeeze, 1, .attributes = "squeeze_dims"},
    {"StridedSlice", strided_slice, 4,
     .attributes = "begin_mask ellipsis_mask end_mask new_axis_mask shrink_axis_mask"},
    {"TensorScatterAdd", scatter, 3, ULNA_SCATTER_ADD, .attributes = "bad_indices_policy"},
    {"TensorScatterMax", scatter, 3, ULNA_SCATTER_MAX, .attributes = "bad_indices_policy"},
    {"TensorScatterMin", scatter, 3, ULNA_SCATTER_MIN, .attributes = "bad_indices_policy"},
    {"TensorScatterSub", scatter, 3, ULNA_SCATTER_SUB, .attributes = "bad_indices_policy"},
    {"TensorScatterUpdate", scatter, 3, ULNA_SCATTER_UPDATE, .attributes = "bad_indices_policy"},
    {"Tile", as_is, 2, TILE},
    {"Transpose", as_is, 2, TRANSPOSE},
    {"Unpack", unpack, 1, .attributes = "axis num"},
    {"Where", where, 1},
    {"ZerosLike", fill_like, 1, 0},
    {0},
};
