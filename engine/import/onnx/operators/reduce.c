#include <float.h>

#include "engine/import/onnx/node.h"

static ulna_tensor *reduce_with(const onnx_node *n, ulna_reduce_function function, ulna_tensor *x,
                                bool keep_dims)
{
    const ulna_reduce_params params = {function, keep_dims, !onnx_int(n, "noop_with_empty_axes", 0)};
    ulna_tensor *axes = onnx_operand(n, 1, "axes");
    return axes || params.empty_means_all ? emit(n->e, &ulna_op_reduce, &params, ULNA_TENSORS(x, axes)) : x;
}

static ulna_tensor *sum(const onnx_node *n, ulna_tensor *x)
{
    return reduce_with(n, ULNA_REDUCE_SUM, x, onnx_int(n, "keepdims", 1));
}

static ulna_tensor *reduce(onnx_node *n)
{
    ulna_reduce_function function = n->row->variant;
    if (n->in[0]->type == ULNA_BOOL)
        function = function == ULNA_REDUCE_MAX ? ULNA_REDUCE_ANY : ULNA_REDUCE_ALL;
    return reduce_with(n, function, n->in[0], onnx_int(n, "keepdims", 1));
}

static ulna_tensor *sum_of(onnx_node *n)
{
    return sum(n, emit_unary(n->e, n->row->variant, n->in[0]));
}

/* Integers go through floats for the root and the logarithm. */
static ulna_tensor *l2(onnx_node *n)
{
    ulna_tensor *squares = sum(n, emit_unary(n->e, ULNA_UNARY_SQUARE, emit_as_float(n->e, n->in[0])));
    return emit_cast(n->e, emit_unary(n->e, ULNA_UNARY_SQRT, squares), n->in[0]->type);
}

static ulna_tensor *log_sum(onnx_node *n)
{
    return emit_cast(n->e, emit_unary(n->e, ULNA_UNARY_LOG, sum(n, emit_as_float(n->e, n->in[0]))),
                     n->in[0]->type);
}

/* The largest value is taken out so that nothing overflows, and kept finite so that infinities give no NaN.
 */
static ulna_tensor *log_sum_exp(onnx_node *n)
{
    ulna_emitter *e = n->e;
    ulna_tensor *x = emit_as_float(n->e, n->in[0]);
    const double limit = x->type == ULNA_FLOAT64 ? DBL_MAX : FLT_MAX;
    ulna_tensor *largest = reduce_with(n, ULNA_REDUCE_MAX, x, true);
    largest = emit_binary_scalar(e, ULNA_BINARY_MIN, emit_binary_scalar(e, ULNA_BINARY_MAX, largest, -limit),
                                 limit);
    ulna_tensor *total = sum(n, emit_unary(e, ULNA_UNARY_EXP, emit_binary(e, ULNA_BINARY_SUB, x, largest)));
    ulna_tensor *y =
        emit_add(e, emit_unary(e, ULNA_UNARY_LOG, total), emit_reshape(e, largest, emit_shape(e, total)));
    return emit_cast(e, y, n->in[0]->type);
}

enum { LARGEST, SMALLEST };

static ulna_tensor *arg_extreme(onnx_node *n)
{
    const ulna_arg_extreme_params params = {onnx_int(n, "axis", 0), n->row->variant == SMALLEST,
                                            onnx_int(n, "select_last_index", 0), onnx_int(n, "keepdims", 1)};
    return emit_as(n->e, EMIT_PLAIN(ULNA_INT64), &ulna_op_arg_extreme, &params, n->in, 1);
}

static ulna_tensor *top_k(onnx_node *n)
{
    ulna_emitter *e = n->e;
    const ulna_top_k_params params = {onnx_int(n, "axis", -1), !onnx_int(n, "largest", 1)};
    ulna_tensor *k = n->in[1] ? n->in[1] : EMIT_INTEGERS(e, onnx_required_int(n, "k"));
    n->out[0] = emit_tensor(e, n->in[0]);
    n->out[1] = emit_tensor(e, EMIT_PLAIN(ULNA_INT64));
    emit_layer(e, &ulna_op_top_k, &params, ULNA_TENSORS(n->in[0], k), n->out, 2);
    return n->out[0];
}

static ulna_tensor *cumulative_sum(onnx_node *n)
{
    const ulna_cumulative_sum_params params = {onnx_int(n, "exclusive", 0), onnx_int(n, "reverse", 0),
                                               n->row->variant == ULNA_REDUCE_PROD};
    return emit(n->e, &ulna_op_cumulative_sum, &params, n->in, 2);
}

#define REDUCE_ATTRIBUTES "axes keepdims noop_with_empty_axes"

const onnx_operator onnx_reduce[] = {
    {"ArgMax", arg_extreme, 1, ONNX_KEEPS_SCALE, .variant = LARGEST,
     .attributes = "axis keepdims select_last_index"},
    {"ArgMin", arg_extreme, 1, ONNX_KEEPS_SCALE, .variant = SMALLEST,
     .attributes = "axis keepdims select_last_index"},
    {"CumProd", cumulative_sum, 2, .variant = ULNA_REDUCE_PROD, .attributes = "exclusive reverse"},
    {"CumSum", cumulative_sum, 2, .attributes = "exclusive reverse"},
    {"ReduceL1", sum_of, 1, .variant = ULNA_UNARY_ABS, .attributes = REDUCE_ATTRIBUTES},
    {"ReduceL2", l2, 1, .attributes = REDUCE_ATTRIBUTES},
    {"ReduceLogSum", log_sum, 1, .attributes = REDUCE_ATTRIBUTES},
    {"ReduceLogSumExp", log_sum_exp, 1, .attributes = REDUCE_ATTRIBUTES},
    {"ReduceMax", reduce, 1, .variant = ULNA_REDUCE_MAX, .attributes = REDUCE_ATTRIBUTES},
    {"ReduceMean", reduce, 1, .variant = ULNA_REDUCE_MEAN, .attributes = REDUCE_ATTRIBUTES},
    {"ReduceMin", reduce, 1, .variant = ULNA_REDUCE_MIN, .attributes = REDUCE_ATTRIBUTES},
    {"ReduceProd", reduce, 1, .variant = ULNA_REDUCE_PROD, .attributes = REDUCE_ATTRIBUTES},
    {"ReduceSum", reduce, 1, .variant = ULNA_REDUCE_SUM, .attributes = REDUCE_ATTRIBUTES},
    {"ReduceSumSquare", sum_of, 1, .variant = ULNA_UNARY_SQUARE, .attributes = REDUCE_ATTRIBUTES},
    {"TopK", top_k, 1, .attributes = "axis k largest sorted"},
    {0},
};
