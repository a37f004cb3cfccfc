#include "engine/optimize/match.h"

#include <string.h>

#include "engine/base/util.h"
#include "engine/graph/element.h"
#include "engine/layers/convolution.h"
#include "engine/layers/indexing.h"
#include "engine/layers/matmul.h"
#include "engine/layers/movement.h"
#include "engine/layers/pooling.h"
#include "engine/layers/shape.h"

enum { MAX_WEIGHT_STEPS = 4, MAX_COMPARED_BYTES = 256 };

bool ulna_is_weights(const ulna_tensor *tensor)
{
    for (int steps = 0; steps < MAX_WEIGHT_STEPS && tensor->producer; steps++) {
        const ulna_layer *layer = tensor->producer;
        if (!ulna_is_inferred(layer) ||
            (layer->op != &ulna_op_dequantize && layer->op != &ulna_op_transpose && !ulna_is_view(layer)))
            break;
        tensor = layer->inputs[0];
    }
    return tensor->data != NULL;
}

bool ulna_is_all(const ulna_tensor *tensor, double value)
{
    if (!tensor->data || !ulna_is_fp32_or_fp16(tensor))
        return false;
    for (size_t i = 0, count = ulna_tensor_count(tensor); i < count; i++)
        if (ulna_get_number(tensor->type, tensor->data, i) != value)
            return false;
    return true;
}

bool ulna_same_values(const ulna_tensor *a, const ulna_tensor *b)
{
    if (a == b)
        return true;
    if (!ulna_is_constant(a) || !ulna_is_constant(b) || !ulna_shape_equal(&a->shape, &b->shape))
        return false;
    const size_t bytes = ulna_tensor_bytes(a);
    return (a->data == b->data || (bytes <= MAX_COMPARED_BYTES && memcmp(a->data, b->data, bytes) == 0)) &&
           ulna_same_encoding(a, b);
}

/* Field by field, as the padding between fields may hold anything. */
bool ulna_same_params(const ulna_layer *a, const ulna_layer *b)
{
    for (const ulna_param *param = a->op->params; param && param->name; param++) {
        const size_t item = param->kind == ULNA_PARAM_BOOL   ? sizeof(bool)
                            : param->kind == ULNA_PARAM_AXES ? sizeof(ulna_axes)
                                                             : sizeof(int32_t);
        if (memcmp((const char *)a->params + param->offset, (const char *)b->params + param->offset,
                   item * (size_t)ULNA_MAX(param->count, 1)) != 0)
            return false;
    }
    return true;
}

bool ulna_read_constant_list(const ulna_tensor *tensor, ulna_axes *list)
{
    if (!ulna_is_constant(tensor) || (tensor->type != ULNA_INT32 && tensor->type != ULNA_INT64) ||
        ulna_tensor_count(tensor) > ULNA_MAX_RANK)
        return false;
    list->count = (int32_t)ulna_tensor_count(tensor);
    for (int i = 0; i < list->count; i++) {
        const int64_t value = ulna_get_integer(tensor->type, tensor->data, (size_t)i);
        if (value < INT32_MIN || value > INT32_MAX)
            return false;
        list->values[i] = (int32_t)value;
    }
    return true;
}

bool ulna_is_unary(const ulna_layer *layer, ulna_unary_function function)
{
    return layer && layer->op == &ulna_op_unary &&
           ((const ulna_unary_params *)layer->params)->function == function;
}

bool ulna_is_binary(const ulna_layer *layer, ulna_binary_function function)
{
    return layer && layer->op == &ulna_op_binary &&
           ((const ulna_binary_params *)layer->params)->function == function;
}

bool ulna_is_plain_binary(const ulna_layer *layer, ulna_binary_function function)
{
    return ulna_is_binary(layer, function) && ulna_is_unbounded(*ulna_fused_clamp(layer));
}

ulna_tensor *ulna_match_scalar(const ulna_layer *layer, size_t side, double *value)
{
    const ulna_tensor *scalar = layer->inputs[side];
    ulna_tensor *other = layer->inputs[1 - side];
    if (!ulna_is_constant(scalar) || ulna_tensor_count(scalar) != 1 || ulna_is_quantized(scalar) ||
        scalar->type == ULNA_COMPLEX64 || (scalar->shape.rank && scalar->shape.rank > other->shape.rank))
        return NULL;
    *value = ulna_get_number(scalar->type, scalar->data, 0);
    return other;
}

ulna_tensor *ulna_match_any_scalar(const ulna_layer *layer, double *value)
{
    ulna_tensor *other = ulna_match_scalar(layer, 1, value);
    return other ? other : ulna_match_scalar(layer, 0, value);
}

static int convolution_rank(const ulna_op *op)
{
    if (op == &ulna_op_convolution2d || op == &ulna_op_depthwise_convolution2d ||
        op == &ulna_op_transpose_convolution2d)
        return 4;
    return op == &ulna_op_convolution3d || op == &ulna_op_transpose_convolution3d ? 5 : 0;
}

ulna_clamp *ulna_fused_clamp(const ulna_layer *layer)
{
    if (convolution_rank(layer->op))
        return &((ulna_convolution_params *)layer->params)->clamp;
    if (layer->op == &ulna_op_fully_connected)
        return &((ulna_fully_connected_params *)layer->params)->clamp;
    if (layer->op == &ulna_op_pooling2d || layer->op == &ulna_op_pooling3d)
        return &((ulna_pooling_params *)layer->params)->clamp;
    return layer->op == &ulna_op_binary ? &((ulna_binary_params *)layer->params)->clamp : NULL;
}

bool ulna_is_clamp(const ulna_layer *layer, ulna_clamp *bounds)
{
    if (!ulna_is_unary(layer, ULNA_UNARY_CLAMP))
        return false;
    const ulna_unary_params *params = layer->params;
    *bounds = (ulna_clamp){params->a, params->b};
    return params->a <= params->b;
}

int ulna_weights_axis(const ulna_layer *layer)
{
    const int rank = layer->op == &ulna_op_fully_connected ? 2 : convolution_rank(layer->op);
    if (!rank || layer->inputs[1]->shape.rank != rank)
        return -1;
    return layer->op == &ulna_op_depthwise_convolution2d ? 3 : 0;
}

bool ulna_is_pointwise(const ulna_layer *layer)
{
    if (!layer || layer->op != &ulna_op_convolution2d || !ulna_is_inferred(layer))
        return false;
    for (int i = 0; i < 2; i++) {
        const ulna_window_axis axis = ulna_convolution_axis(layer, i);
        if (axis.size != 1 || axis.stride != 1 || axis.before || axis.after)
            return false;
    }
    return layer->inputs[1]->shape.dims[3] == layer->inputs[0]->shape.dims[3];
}

bool ulna_is_transpose(const ulna_layer *layer, ulna_axes *order)
{
    if (!layer || layer->op != &ulna_op_transpose)
        return false;
    const ulna_axes *given = &((const ulna_transpose_params *)layer->params)->order;
    if (!ulna_is_inferred(layer)) {
        if (ulna_has_shape(layer->inputs[0]) || given->count < 1 || given->count > ULNA_MAX_RANK)
            return false;
        uint32_t seen = 0;
        for (int i = 0; i < given->count; i++)
            if (given->values[i] >= 0 && given->values[i] < given->count)
                seen |= 1U << given->values[i];
        if (seen != (1U << given->count) - 1)
            return false;
    }
    *order = ulna_transpose_order(layer);
    return true;
}

bool ulna_is_identity_order(const ulna_axes *order)
{
    for (int i = 0; i < order->count; i++)
        if (order->values[i] != i)
            return false;
    return true;
}

ulna_axes ulna_inverse_order(const ulna_axes *order)
{
    ulna_axes inverse = {order->count};
    for (int i = 0; i < order->count; i++)
        inverse.values[order->values[i]] = i;
    return inverse;
}

bool ulna_moves_data(const ulna_shape *shape, const ulna_axes *order)
{
    int last = -1;
    for (int i = 0; i < order->count; i++) {
        const int axis = order->values[i];
        if (shape->rank >= 0 && shape->dims[axis] == 1)
            continue;
        if (axis < last)
            return true;
        last = axis;
    }
    return false;
}

bool ulna_keeps_encoding(const ulna_layer *layer)
{
    return ulna_same_encoding(layer->inputs[0], layer->outputs[0]) && !layer->inputs[0]->quant.channels;
}

bool ulna_is_activation(const ulna_layer *layer)
{
    if (layer->op != &ulna_op_unary)
        return false;
    switch (((const ulna_unary_params *)layer->params)->function) {
    case ULNA_UNARY_CLAMP:
    case ULNA_UNARY_LINEAR:
    case ULNA_UNARY_ABS:
    case ULNA_UNARY_NEG:
    case ULNA_UNARY_SIGMOID:
    case ULNA_UNARY_TANH:
    case ULNA_UNARY_LEAKY_RELU:
    case ULNA_UNARY_ELU:
    case ULNA_UNARY_SELU:
    case ULNA_UNARY_HARD_SIGMOID:
    case ULNA_UNARY_HARD_SWISH:
    case ULNA_UNARY_SILU:
    case ULNA_UNARY_MISH:
    case ULNA_UNARY_GELU:
    case ULNA_UNARY_GELU_TANH:
        return true;
    default:
        return false;
    }
}

bool ulna_only_moves(const ulna_layer *layer)
{
    static const ulna_op *const movers[] = {
        &ulna_op_transpose,      &ulna_op_slice,         &ulna_op_split,
        &ulna_op_unstack,        &ulna_op_tile,          &ulna_op_reverse,
        &ulna_op_broadcast,      &ulna_op_gather,        &ulna_op_channel_shuffle,
        &ulna_op_depth_to_space, &ulna_op_space_to_depth};
    if (layer->op == &ulna_op_pad) {
        const ulna_tensor *value = layer->inputs[2];
        return !value || (value->data && value->type == ULNA_FLOAT32 && ulna_tensor_count(value) == 1 &&
                          *(const float *)value->data == 0);
    }
    for (size_t i = 0; i < ULNA_COUNT(movers); i++)
        if (layer->op == movers[i])
            return true;
    return ulna_is_view(layer);
}
