/* Operators that make a tensor from attributes or shapes. */
#include <string.h>

#include "engine/import/onnx/node.h"
#include "engine/import/onnx/scope.h"
#include "engine/import/onnx/tensor.h"
#include "engine/layers/shape.h"

static ulna_tensor *value_attribute(const onnx_node *n)
{
    const ulna_proto value = onnx_attribute(n, "value", ATTRIBUTE_TENSOR);
    return value.present ? onnx_tensor(n->e, n->scope->model->path, ulna_proto_get(value, ATTRIBUTE_TENSOR))
                         : NULL;
}

static ulna_tensor *constant(onnx_node *n)
{
    ulna_emitter *e = n->e;
    ulna_tensor *value = value_attribute(n);
    if (value)
        return value;
    if (onnx_has(n, "value_float"))
        return emit_scalar(e, ULNA_FLOAT32, onnx_float(n, "value_float", 0));
    if (onnx_has(n, "value_int"))
        return emit_to_scalar(e, EMIT_INTEGERS(e, onnx_int64(n, "value_int", 0)));
    if (onnx_has(n, "value_ints"))
        return onnx_operand(n, 0, "value_ints");
    const ulna_proto floats = onnx_attribute(n, "value_floats", ATTRIBUTE_FLOATS);
    if (floats.present)
        return emit_list(e, (ulna_proto_list){floats, ATTRIBUTE_FLOATS, ULNA_WIRE_FIXED32});
    const ulna_proto sparse = ulna_proto_get(onnx_attribute(n, "sparse_value", 0), ATTRIBUTE_SPARSE);
    return sparse.present ? onnx_sparse_tensor(e, n->scope->model->path, sparse)
                          : emit_unsupported(e, "tensors of type STRING");
}

static ulna_tensor *constant_of_shape(onnx_node *n)
{
    ulna_tensor *value = value_attribute(n);
    value = value ? emit_to_scalar(n->e, value) : emit_scalar(n->e, ULNA_FLOAT32, 0);
    return emit(n->e, &ulna_op_broadcast, NULL, ULNA_TENSORS(value, n->in[0]));
}

static ulna_tensor *shape(onnx_node *n)
{
    const int64_t start = onnx_int64(n, "start", 0), end = onnx_int64(n, "end", INT64_MAX);
    return start || end != INT64_MAX ? emit_dims(n->e, n->in[0], start, end) : emit_shape(n->e, n->in[0]);
}

static ulna_tensor *size(onnx_node *n)
{
    return emit_size(n->e, n->in[0]);
}

/* ONNX works out the length in FP64, whatever the type. In FP32 the quotient may round to a whole number, and
 * so leave out the last value. */
static ulna_tensor *range(onnx_node *n)
{
    const ulna_type type = n->in[0]->type;
    for (size_t i = 0; i < 3 && ulna_types[type].is_float; i++)
        n->in[i] = emit_cast(n->e, n->in[i], ULNA_FLOAT64);
    return emit_cast(n->e, emit(n->e, &ulna_op_range, NULL, n->in, 3), type);
}

static ulna_type result_type(const onnx_node *n)
{
    const bool is_like = n->in[0] && !onnx_has(n, "dtype");
    return is_like ? n->in[0]->type : onnx_type(n->e, onnx_int(n, "dtype", ONNX_FLOAT))->type;
}

static ulna_tensor *eye_like(onnx_node *n)
{
    ulna_emitter *e = n->e;
    ulna_tensor *rows = emit_unsqueeze(e, emit_iota(e, emit_dims(e, n->in[0], 0, 1)), 1);
    ulna_tensor *columns = emit_iota(e, emit_dims(e, n->in[0], 1, INT64_MAX));
    ulna_tensor *offsets = emit_binary(e, ULNA_BINARY_SUB, columns, rows);
    return emit_cast(e, emit_binary_scalar(e, ULNA_BINARY_EQUAL, offsets, onnx_int(n, "k", 0)),
                     result_type(n));
}

enum { UNIFORM, NORMAL };

/* The noise is the same in every run. Without a seed, each node has its own. */
static ulna_tensor *noise(onnx_node *n)
{
    ulna_emitter *e = n->e;
    const bool normal = n->row->variant == NORMAL;
    const float offset = onnx_float(n, normal ? "mean" : "low", 0);
    const float seed = onnx_float(n, "seed", (float)e->graph->tensor_count);
    ulna_noise_params params = {
        normal, normal ? onnx_float(n, "scale", 1) : onnx_float(n, "high", 1) - offset, offset};
    memcpy(&params.seed, &seed, sizeof seed);
    ulna_tensor *shape = n->in[0] ? emit_shape(e, n->in[0]) : onnx_operand(n, 0, "shape");
    return emit_as(e, EMIT_PLAIN(result_type(n)), &ulna_op_noise, &params, &shape, 1);
}

const onnx_operator onnx_generator[] = {
    {"Constant", constant, 0,
     .attributes =
         "sparse_value value value_float value_floats value_int value_ints value_string value_strings"},
    {"ConstantOfShape", constant_of_shape, 1, .attributes = "value"},
    {"EyeLike", eye_like, 1, .attributes = "dtype k"},
    {"RandomNormal", noise, 0, .variant = NORMAL, .attributes = "dtype mean scale seed shape"},
    {"RandomNormalLike", noise, 1, .variant = NORMAL, .attributes = "dtype mean scale seed"},
    {"RandomUniform", noise, 0, .variant = UNIFORM, .attributes = "dtype high low seed shape"},
    {"RandomUniformLike", noise, 1, .variant = UNIFORM, .attributes = "dtype high low seed"},
    {"Range", range, 3, .attributes = "stash_type"},
    {"Shape", shape, 1, ONNX_KEEPS_SCALE, .attributes = "end start"},
    {"Size", size, 1, ONNX_KEEPS_SCALE},
    {0},
};
