/* Operators that work along axes or by indices. */
#include <float.h>

#include "engine/import/tflite/operator.h"
#include "engine/layers/binary.h"
#include "engine/layers/indexing.h"
#include "engine/layers/movement.h"
#include "engine/layers/reduce.h"
#include "engine/layers/shape.h"
#include "engine/layers/unary.h"

static const ulna_gather_params along_rows = {0};

static ulna_tensor *reshape(tflite_operator *op, ulna_tensor *x, ulna_tensor *shape)
{
    return tflite_step(op, &ulna_op_reshape, &(ulna_reshape_params){0}, ULNA_TENSORS(x, shape));
}

static ulna_tensor *shape_of(tflite_operator *op, ulna_tensor *x)
{
    return tflite_step_as(op, TFLITE_PLAIN(ULNA_INT64), &ulna_op_shape, NULL, &x, 1);
}

static ulna_tensor *to_int64(tflite_operator *op, ulna_tensor *x)
{
    return tflite_step_as(op, TFLITE_PLAIN(ULNA_INT64), &ulna_op_cast, NULL, &x, 1);
}

static ulna_tensor *slice(tflite_operator *op, ulna_tensor *x, int64_t begin, int64_t end)
{
    return tflite_step(op, &ulna_op_slice, &(ulna_slice_params){0},
                       ULNA_TENSORS(x, TFLITE_INTEGERS(op, begin), TFLITE_INTEGERS(op, end)));
}

static ulna_tensor *join(tflite_operator *op, ulna_tensor *a, ulna_tensor *b)
{
    return tflite_step(op, &ulna_op_concat, &(ulna_axis_params){0}, ULNA_TENSORS(a, b));
}

static ulna_tensor *fill(tflite_operator *op, ulna_tensor *value, ulna_tensor *shape)
{
    return tflite_step(op, &ulna_op_broadcast, NULL, ULNA_TENSORS(value, shape));
}

static ulna_status lower_reduce(tflite_operator *op)
{
    const ulna_reduce_params params = {op->row->variant, .keep_dims = flat_byte(op->options, 0, false)};
    return tflite_finish(op, &ulna_op_reduce, &params, op->in, 2);
}

static ulna_status lower_arg_extreme(tflite_operator *op)
{
    ulna_arg_extreme_params params = {.smallest = op->row->variant};
    return tflite_constant_axis(op, 1, &params.axis)
               ? tflite_finish(op, &ulna_op_arg_extreme, &params, op->in, 1)
               : ULNA_OK;
}

static ulna_status lower_top_k(tflite_operator *op)
{
    return tflite_finish(op, &ulna_op_top_k, &(ulna_top_k_params){.axis = -1}, op->in, 2);
}

static ulna_status lower_cumsum(tflite_operator *op)
{
    const ulna_cumulative_sum_params params = {.exclusive = flat_byte(op->options, 0, false),
                                               .reverse = flat_byte(op->options, 1, false)};
    return tflite_finish(op, &ulna_op_cumulative_sum, &params, op->in, 2);
}

static ulna_status lower_gather(tflite_operator *op)
{
    ulna_gather_params params = {flat_int(op->options, 0, 0), flat_int(op->options, 1, 0)};
    if (params.batch_axes < 0)
        params.batch_axes += tflite_rank(op, 1);
    if (op->in[1]->type == ULNA_INT16)
        op->in[1] = to_int64(op, op->in[1]);
    return tflite_finish(op, &ulna_op_gather, &params, op->in, 2);
}

/* Only the rows that are picked are widened, as such tables are large. Their scales may differ by row. */
static ulna_status lower_embedding_lookup(tflite_operator *op)
{
    ulna_tensor *ids = op->in[0], *table = op->in[1];
    const ulna_quant *quant = &table->quant;
    if (op->out[0]->type == table->type)
        return tflite_finish(op, &ulna_op_gather, &along_rows, ULNA_TENSORS(table, ids));
    if (!table->data || !ulna_is_byte_type(table->type) || table->shape.rank < 1 || quant->axis != 0)
        return tflite_finish(op, &ulna_op_gather, &along_rows, ULNA_TENSORS(tflite_as_float(op, 1), ids));

    /* The table is signed and symmetric, whatever its type says. */
    ulna_tensor *steps = tflite_temporary(op, TFLITE_PLAIN(ULNA_INT8));
    if (steps) {
        steps->shape = table->shape;
        ulna_tensor_set_blob(steps, table->blob);
    }
    ulna_tensor *rows = tflite_step(op, &ulna_op_gather, &along_rows, ULNA_TENSORS(steps, ids));
    ulna_tensor *scales = ulna_graph_scalar(op->graph, ULNA_FLOAT32, quant->scale);
    if (quant->channels) {
        const ulna_shape column = {table->shape.rank, {quant->channels, 1, 1, 1, 1, 1, 1, 1}};
        scales = ulna_graph_constant(op->graph, "", ULNA_FLOAT32, &column, quant->scales);
        scales = tflite_step(op, &ulna_op_gather, &along_rows, ULNA_TENSORS(scales, ids));
    }
    rows = tflite_step_as(op, TFLITE_PLAIN(ULNA_FLOAT32), &ulna_op_cast, NULL, &rows, 1);
    return tflite_finish(op, &ulna_op_binary, &(ulna_binary_params){ULNA_BINARY_MUL, ULNA_NO_CLAMP},
                         ULNA_TENSORS(rows, scales));
}

static ulna_status lower_one_hot(tflite_operator *op)
{
    return tflite_finish(op, &ulna_op_one_hot, &(ulna_one_hot_params){flat_int(op->options, 0, 0)}, op->in,
                         4);
}

static ulna_status lower_where(tflite_operator *op)
{
    ulna_tensor *found[] = {tflite_temporary(op, TFLITE_PLAIN(ULNA_INT64)),
                            tflite_temporary(op, TFLITE_PLAIN(ULNA_INT64))};
    ulna_graph_layer(op->graph, NULL, &ulna_op_nonzero, NULL, op->in, 1, found, 2);
    return tflite_finish(op, &ulna_op_slice, &(ulna_slice_params){0},
                         ULNA_TENSORS(found[0], TFLITE_INTEGERS(op, 0), found[1]));
}

/* Inputs: indices, updates, the shape. */
static ulna_status lower_scatter_nd(tflite_operator *op)
{
    ulna_tensor *zeros = fill(op, tflite_scalar_like(op, op->out[0], 0), op->in[2]);
    const ulna_scatter_params params = {op->out[0]->type == ULNA_BOOL ? ULNA_SCATTER_MAX : ULNA_SCATTER_ADD};
    return tflite_finish(op, &ulna_op_scatter_nd, &params, ULNA_TENSORS(zeros, op->in[0], op->in[1]));
}

/* Inputs: indices, the shape, a value for each index or one for all, the value elsewhere. */
static ulna_status lower_sparse_to_dense(tflite_operator *op)
{
    ulna_tensor *indices =
        tflite_rank(op, 0) < 2 ? reshape(op, op->in[0], TFLITE_INTEGERS(op, -1, 1)) : op->in[0];
    ulna_tensor *values = fill(op, op->in[2], slice(op, shape_of(op, indices), 0, 1));
    return tflite_finish(op, &ulna_op_scatter_nd, &(ulna_scatter_params){ULNA_SCATTER_UPDATE},
                         ULNA_TENSORS(fill(op, op->in[3], op->in[1]), indices, values));
}

/* What an empty segment gives. */
static double neutral_value(ulna_scatter_function function, ulna_type type)
{
    if (function == ULNA_SCATTER_MAX)
        return type == ULNA_FLOAT32 ? -FLT_MAX : -INFINITY;
    if (function == ULNA_SCATTER_MIN)
        return type == ULNA_FLOAT32 ? FLT_MAX : INFINITY;
    return function == ULNA_SCATTER_MUL;
}

/* Inputs: x, a segment for each of its leading elements, and their number unless they are sorted. What has a
 * negative segment goes to an extra first row, which is then dropped. */
static ulna_status lower_segments(tflite_operator *op)
{
    const ulna_scatter_params params = {op->row->variant};
    ulna_tensor *one = TFLITE_INTEGERS(op, 1), *zero = TFLITE_INTEGERS(op, 0);
    ulna_tensor *rows = tflite_combine(op, ULNA_BINARY_ADD, to_int64(op, op->in[1]), one);
    rows = tflite_combine(op, ULNA_BINARY_MAX, rows, zero);
    ulna_tensor *count =
        op->in[2] ? to_int64(op, op->in[2])
                  : tflite_step(op, &ulna_op_reduce, &(ulna_reduce_params){ULNA_REDUCE_MAX}, &rows, 1);
    count = tflite_combine(op, ULNA_BINARY_ADD, tflite_combine(op, ULNA_BINARY_MAX, count, zero), one);
    ulna_tensor *shape =
        join(op, count, slice(op, shape_of(op, op->in[0]), ULNA_MAX(tflite_rank(op, 1), 1), INT32_MAX));
    ulna_tensor *empty =
        fill(op, tflite_scalar_like(op, op->out[0], neutral_value(params.function, op->out[0]->type)), shape);
    rows = tflite_step(op, &ulna_op_unsqueeze, NULL, ULNA_TENSORS(rows, TFLITE_INTEGERS(op, -1)));
    ulna_tensor *all = tflite_step(op, &ulna_op_scatter_nd, &params, ULNA_TENSORS(empty, rows, op->in[0]));
    return tflite_finish(op, &ulna_op_slice, &(ulna_slice_params){.end_mask = 1},
                         ULNA_TENSORS(all, one, zero));
}

/* A vector, laid along one axis of a tensor of this rank. */
static ulna_tensor *lay_along(tflite_operator *op, ulna_tensor *vector, int axis, int rank)
{
    int64_t dims[ULNA_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    dims[axis] = -1;
    return reshape(op, vector, ulna_graph_integers(op->graph, dims, (size_t)rank));
}

/* Step t of a sequence of length n comes from n - 1 - t, unless it is past the end. */
static ulna_status lower_reverse_sequence(tflite_operator *op)
{
    const int32_t time_axis = flat_int(op->options, 0, 0), batch_axis = flat_int(op->options, 1, 0);
    const int rank = tflite_rank(op, 0);
    if (time_axis < 0 || time_axis >= rank || batch_axis < 0 || batch_axis >= rank || time_axis == batch_axis)
        return ulna_fail(op->err, ULNA_INVALID, "axes %d and %d do not fit rank %d", time_axis, batch_axis,
                         rank);
    ulna_tensor *shape = shape_of(op, op->in[0]), *one = TFLITE_INTEGERS(op, 1);
    ulna_tensor *steps =
        tflite_step(op, &ulna_op_range, NULL,
                    ULNA_TENSORS(TFLITE_INTEGERS(op, 0), slice(op, shape, time_axis, time_axis + 1), one));
    steps = lay_along(op, steps, time_axis, rank);
    ulna_tensor *last =
        tflite_combine(op, ULNA_BINARY_SUB, lay_along(op, to_int64(op, op->in[1]), batch_axis, rank), one);
    ulna_tensor *is_inside = tflite_combine(op, ULNA_BINARY_LESS_EQUAL, steps, last);
    ulna_tensor *mirrored = tflite_combine(op, ULNA_BINARY_SUB, last, steps);
    ulna_tensor *sources =
        tflite_step_as(op, steps, &ulna_op_select, NULL, ULNA_TENSORS(is_inside, mirrored, steps));
    return tflite_finish(op, &ulna_op_gather_elements, &(ulna_gather_params){time_axis},
                         ULNA_TENSORS(op->in[0], fill(op, sources, shape)));
}

#define REDUCE(name, function)                                        \
    {                                                                 \
        name, lower_reduce, 2, 2, 1, 27, NULL, ULNA_REDUCE_##function \
    }

const tflite_row tflite_indexing_rows[] = {
    REDUCE("MEAN", MEAN),
    REDUCE("SUM", SUM),
    REDUCE("REDUCE_MAX", MAX),
    REDUCE("REDUCE_MIN", MIN),
    REDUCE("REDUCE_PROD", PROD),
    REDUCE("REDUCE_ANY", ANY),
    REDUCE("REDUCE_ALL", ALL),
    {"ARG_MAX", lower_arg_extreme, 2, 2, 1},
    {"ARG_MIN", lower_arg_extreme, 2, 2, 1, .variant = true},
    {"TOPK_V2", lower_top_k, 2, 2, 2},
    {"CUMSUM", lower_cumsum, 2, 2, 1, 102},
    {"GATHER", lower_gather, 2, 2, 1, 23},
    {"GATHER_ND", tflite_lower_directly, 2, 2, 1, 0, &ulna_op_gather_nd},
    {"EMBEDDING_LOOKUP", lower_embedding_lookup, 2, 2, 1},
    {"ONE_HOT", lower_one_hot, 4, 4, 1, 61},
    {"WHERE", lower_where, 1, 1, 1},
    {"SCATTER_ND", lower_scatter_nd, 3, 3, 1},
    {"SPARSE_TO_DENSE", lower_sparse_to_dense, 4, 4, 1},
    {"SEGMENT_SUM", lower_segments, 2, 3, 1, .variant = ULNA_SCATTER_ADD},
    {"UNSORTED_SEGMENT_SUM", lower_segments, 3, 3, 1, .variant = ULNA_SCATTER_ADD},
    {"UNSORTED_SEGMENT_PROD", lower_segments, 3, 3, 1, .variant = ULNA_SCATTER_MUL},
    {"UNSORTED_SEGMENT_MAX", lower_segments, 3, 3, 1, .variant = ULNA_SCATTER_MAX},
    {"UNSORTED_SEGMENT_MIN", lower_segments, 3, 3, 1, .variant = ULNA_SCATTER_MIN},
    {"REVERSE_SEQUENCE", lower_reverse_sequence, 2, 2, 1, 87},
    {NULL},
};
