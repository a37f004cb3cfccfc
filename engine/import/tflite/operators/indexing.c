/* Operators that work along axes or by indices. */
#include "engine/layers/indexing.h"
#include "engine/import/tflite/operator.h"
#include "engine/layers/binary.h"
#include "engine/layers/movement.h"
#include "engine/layers/reduce.h"

static const ulna_gather_params along_rows = {0};

static ulna_status lower_reduce(tflite_operator *op)
{
    const ulna_reduce_params params = {op->row->variant, .keep_dims = flat_byte(op->options, 0, false)};
    return tflite_finish(op, &ulna_op_reduce, &params, op->in, 2);
}

static ulna_status lower_arg_extreme(tflite_operator *op)
{
    ulna_arg_extreme_params params = {.smallest = op->row->variant};
    ULNA_TRY(tflite_constant_axis(op, 1, &params.axis));
    return tflite_finish(op, &ulna_op_arg_extreme, &params, op->in, 1);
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
        op->in[1] = tflite_cast(op, op->in[1], ULNA_INT64);
    return tflite_finish(op, &ulna_op_gather, &params, op->in, 2);
}

static bool has_zero_point(const ulna_quant *quant)
{
    for (int i = 0; i < quant->channels; i++)
        if (quant->zero_points[i] != 0)
            return true;
    return quant->zero_point != 0;
}

/* The scale or zero point of each row that is picked, as FP32. `values` has one, or one for each row. */
static ulna_tensor *of_picked_rows(tflite_operator *op, ulna_type type, const void *values)
{
    const ulna_tensor *table = op->in[1];
    const ulna_shape column = {table->shape.rank, {ULNA_MAX(table->quant.channels, 1), 1, 1, 1, 1, 1, 1, 1}};
    const ulna_shape scalar = {0};
    ulna_tensor *all =
        ulna_graph_constant(op->graph, "", type, table->quant.channels ? &column : &scalar, values);
    all = tflite_cast(op, all, ULNA_FLOAT32);
    return table->quant.channels ? tflite_step(op, &ulna_op_gather, &along_rows, ULNA_TENSORS(all, op->in[0]))
                                 : all;
}

/* Only the rows that are picked are widened, as such tables are large. Their encodings may differ by row. */
static ulna_status lower_embedding_lookup(tflite_operator *op)
{
    ulna_tensor *ids = op->in[0], *table = op->in[1];
    const ulna_quant *quant = &table->quant;
    if (op->out[0]->type == table->type)
        return tflite_finish(op, &ulna_op_gather, &along_rows, ULNA_TENSORS(table, ids));
    if (!table->data || !ulna_is_byte_type(table->type) || table->shape.rank < 1 || quant->axis != 0)
        return tflite_finish(op, &ulna_op_gather, &along_rows, ULNA_TENSORS(tflite_as_float(op, 1), ids));

    /* A table without a zero point is signed, whatever its type says. */
    const bool is_symmetric = !has_zero_point(quant);
    ulna_tensor *stored = tflite_temporary(op, TFLITE_PLAIN(is_symmetric ? ULNA_INT8 : table->type));
    if (stored) {
        stored->shape = table->shape;
        ulna_tensor_set_blob(stored, table->blob);
    }
    ulna_tensor *rows = tflite_step(op, &ulna_op_gather, &along_rows, ULNA_TENSORS(stored, ids));
    rows = tflite_cast(op, rows, ULNA_FLOAT32);
    if (!is_symmetric)
        rows = tflite_binary(
            op, ULNA_BINARY_SUB, rows,
            of_picked_rows(op, ULNA_INT32, quant->channels ? quant->zero_points : &quant->zero_point));
    ulna_tensor *scales = of_picked_rows(op, ULNA_FLOAT32, quant->channels ? quant->scales : &quant->scale);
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

const tflite_row tflite_indexing_rows[] = {
    {"MEAN", lower_reduce, .inputs = {2, 2}, .options = "Reducer", .variant = ULNA_REDUCE_MEAN},
    {"SUM", lower_reduce, .inputs = {2, 2}, .options = "Reducer", .variant = ULNA_REDUCE_SUM},
    {"REDUCE_MAX", lower_reduce, .inputs = {2, 2}, .options = "Reducer", .variant = ULNA_REDUCE_MAX},
    {"REDUCE_MIN", lower_reduce, .inputs = {2, 2}, .options = "Reducer", .variant = ULNA_REDUCE_MIN},
    {"REDUCE_PROD", lower_reduce, .inputs = {2, 2}, .options = "Reducer", .variant = ULNA_REDUCE_PROD},
    {"REDUCE_ANY", lower_reduce, .inputs = {2, 2}, .options = "Reducer", .variant = ULNA_REDUCE_ANY},
    {"REDUCE_ALL", lower_reduce, .inputs = {2, 2}, .options = "Reducer", .variant = ULNA_REDUCE_ALL},
    {"ARG_MAX", lower_arg_extreme, .inputs = {2, 2}},
    {"ARG_MIN", lower_arg_extreme, .inputs = {2, 2}, .variant = true},
    {"TOPK_V2", tflite_lower_directly, .inputs = {2, 2}, .outputs = 2, .layer = &ulna_op_top_k},
    {"CUMSUM", lower_cumsum, .inputs = {2, 2}, .options = "Cumsum"},
    {"GATHER", lower_gather, .inputs = {2, 2}, .options = "Gather"},
    {"GATHER_ND", tflite_lower_directly, .inputs = {2, 2}, .layer = &ulna_op_gather_nd},
    {"EMBEDDING_LOOKUP", lower_embedding_lookup, .inputs = {2, 2}},
    {"ONE_HOT", lower_one_hot, .inputs = {4, 4}, .options = "OneHot"},
    {"WHERE", lower_where, .inputs = {1, 1}},
    {NULL},
};
