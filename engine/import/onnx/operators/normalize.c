#include <float.h>

#include "engine/import/onnx/node.h"
#include "engine/import/onnx/tensor.h"
#include "engine/layers/indexing.h"
#include "engine/layers/normalize.h"
#include "engine/layers/shape.h"

enum { SOFT, LOG_SOFT, HARD };

static ulna_tensor *softmax_along(const onnx_node *n, ulna_tensor *x, int32_t axis)
{
    ulna_emitter *e = n->e;
    if (n->row->variant != HARD)
        return emit(e, &ulna_op_softmax, &(ulna_softmax_params){axis, 1, n->row->variant == LOG_SOFT}, &x, 1);
    ulna_tensor *best =
        emit_as(e, EMIT_PLAIN(ULNA_INT64), &ulna_op_arg_extreme, &(ulna_arg_extreme_params){axis}, &x, 1);
    return emit_as(e, x, &ulna_op_one_hot, &(ulna_one_hot_params){axis},
                   ULNA_TENSORS(best, emit_index(e, emit_shape(e, x), axis), emit_scalar(e, x->type, 1),
                                emit_scalar(e, x->type, 0)));
}

/* Before opset 13 it spans `axis` and all axes after it. */
static ulna_tensor *softmax(onnx_node *n)
{
    ulna_emitter *e = n->e;
    ulna_tensor *x = n->in[0];
    const int32_t axis = onnx_int(n, "axis", n->opset < 13 ? 1 : -1);
    if (n->opset >= 13 || axis == -1 || (axis >= 0 && axis == emit_rank(e, x) - 1))
        return softmax_along(n, x, axis);
    ulna_tensor *rows = emit(e, &ulna_op_flatten, &(ulna_flatten_params){axis}, &x, 1);
    return emit_reshape(e, softmax_along(n, rows, 1), emit_shape(e, x));
}

/* Runs a layer that treats all spatial axes alike on the node's first `count` inputs. */
static ulna_tensor *by_channel(const onnx_node *n, const ulna_op *op, const void *params, size_t count)
{
    ulna_emitter *e = n->e;
    ulna_tensor *x = n->in[0], *inputs[5];
    const int rank = emit_rank(e, x);
    const bool is_image = rank == 4;
    ulna_tensor *image = is_image ? x
                                  : emit(e, &ulna_op_reshape, &(ulna_reshape_params){true},
                                         ULNA_TENSORS(x, EMIT_INTEGERS(e, 0, 0, -1)));
    inputs[0] = emit_channels_last(e, rank == 3 ? x : image, is_image ? 2 : 1);
    for (size_t i = 1; i < count; i++)
        inputs[i] = emit_cast(e, n->in[i], x->type);
    ulna_tensor *y = emit_channels_first(e, emit(e, op, params, inputs, count), is_image ? 2 : 1);
    return is_image || rank == 3 ? y : emit_reshape(e, y, emit_shape(e, x));
}

static float epsilon_of(const onnx_node *n)
{
    return onnx_float(n, "epsilon", 1e-5f);
}

/* x * scale + offset for what is no image, so that the optimizer can fold it into a layer before. */
static ulna_tensor *batch_normalization_as_arithmetic(const onnx_node *n, bool along_channels)
{
    ulna_emitter *e = n->e;
    ulna_tensor *x = n->in[0];
    ulna_tensor *variance =
        emit_binary_scalar(e, ULNA_BINARY_ADD, emit_cast(e, n->in[4], x->type), epsilon_of(n));
    ulna_tensor *scale = emit_binary(e, ULNA_BINARY_DIV, emit_cast(e, n->in[1], x->type),
                                     emit_unary(e, ULNA_UNARY_SQRT, variance));
    ulna_tensor *shift = emit_binary(e, ULNA_BINARY_MUL, emit_cast(e, n->in[3], x->type), scale);
    ulna_tensor *offset = emit_binary(e, ULNA_BINARY_SUB, emit_cast(e, n->in[2], x->type), shift);
    if (along_channels) {
        scale = emit_along_axis(e, scale, x, 1);
        offset = emit_along_axis(e, offset, x, 1);
    }
    return emit_add(e, emit_binary(e, ULNA_BINARY_MUL, x, scale), offset);
}

static ulna_tensor *batch_normalization(onnx_node *n)
{
    const int rank = emit_rank(n->e, n->in[0]);
    if (onnx_int(n, "training_mode", 0))
        return emit_unsupported(n->e, "training mode");
    /* With the old `spatial` off, the constants have a value for each element of an image. */
    const bool is_per_channel = emit_rank(n->e, n->in[1]) <= 1;
    if (!is_per_channel || (rank != 3 && rank != 4))
        return batch_normalization_as_arithmetic(n, is_per_channel && rank != 1 && rank != 2);
    return by_channel(n, &ulna_op_batch_normalization, &(ulna_batch_normalization_params){epsilon_of(n)}, 5);
}

static ulna_tensor *instance_normalization(onnx_node *n)
{
    return by_channel(n, &ulna_op_group_normalization, &(ulna_group_normalization_params){0, epsilon_of(n)},
                      3);
}

/* Before opset 21 there is a scale and an offset for each group, not for each channel. */
static ulna_tensor *group_normalization(onnx_node *n)
{
    ulna_emitter *e = n->e;
    const ulna_group_normalization_params params = {onnx_required_int(n, "num_groups"), epsilon_of(n)};
    for (size_t i = 1; n->opset < 21 && i < 3; i++) {
        ulna_tensor *each =
            emit_binary(e, ULNA_BINARY_DIV, emit_dims(e, n->in[0], 1, 2), emit_shape(e, n->in[i]));
        ulna_tensor *repeated =
            emit(e, &ulna_op_broadcast, NULL, ULNA_TENSORS(emit_unsqueeze(e, n->in[i], 1), each));
        n->in[i] = emit_to_vector(e, repeated);
    }
    return by_channel(n, &ulna_op_group_normalization, &params, 3);
}

static ulna_tensor *local_normalization(onnx_node *n)
{
    const int32_t size = onnx_required_int(n, "size");
    const ulna_local_normalization_params params = {size, onnx_float(n, "bias", 1),
                                                    onnx_float(n, "alpha", 1e-4f) / (float)ULNA_MAX(size, 1),
                                                    onnx_float(n, "beta", 0.75f)};
    return by_channel(n, &ulna_op_local_normalization, &params, 1);
}

/* 1 / sqrt(the mean of x^2 + epsilon) */
static ulna_tensor *inverse_root_mean_square(ulna_emitter *e, ulna_tensor *x, ulna_tensor *axes,
                                             float epsilon)
{
    ulna_tensor *squares = emit_unary(e, ULNA_UNARY_SQUARE, x);
    ulna_tensor *mean = emit_reduce(e, ULNA_REDUCE_MEAN, squares, axes, true);
    return emit_unary(e, ULNA_UNARY_RSQRT, emit_binary_scalar(e, ULNA_BINARY_ADD, mean, epsilon));
}

/* Statistics that a node gives as further outputs have a type of their own. */
static ulna_tensor *as_stashed(const onnx_node *n, ulna_tensor *statistic)
{
    return emit_cast(n->e, statistic, onnx_type(n->e, onnx_int(n, "stash_type", ONNX_FLOAT))->type);
}

static ulna_tensor *layer_normalization(onnx_node *n)
{
    ulna_emitter *e = n->e;
    const ulna_layer_normalization_params params = {onnx_int(n, "axis", -1), epsilon_of(n)};
    if (n->output_count > 1) {
        ulna_tensor *x = emit_as_float(e, n->in[0]), *axes = emit_axes_from(e, x, params.axis);
        ulna_tensor *mean = emit_reduce(e, ULNA_REDUCE_MEAN, x, axes, true);
        n->out[1] = as_stashed(n, mean);
        n->out[2] = as_stashed(
            n, inverse_root_mean_square(e, emit_binary(e, ULNA_BINARY_SUB, x, mean), axes, params.epsilon));
    }
    return emit(e, &ulna_op_layer_normalization, &params, n->in, 3);
}

/* Inputs: x, what is added to it, scale, offset, a bias that is added too. The fourth output is the sum. */
static ulna_tensor *skip_layer_normalization(onnx_node *n)
{
    const ulna_layer_normalization_params params = {-1, onnx_float(n, "epsilon", 1e-12f)};
    n->out[3] = emit_add(n->e, emit_add(n->e, n->in[0], n->in[4]), n->in[1]);
    return emit(n->e, &ulna_op_layer_normalization, &params, ULNA_TENSORS(n->out[3], n->in[2], n->in[3]));
}

static ulna_tensor *rms_normalization(onnx_node *n)
{
    ulna_emitter *e = n->e;
    ulna_tensor *x = emit_as_float(e, n->in[0]), *scale = n->in[1];
    ulna_tensor *factor =
        inverse_root_mean_square(e, x, emit_axes_from(e, x, onnx_int(n, "axis", -1)), epsilon_of(n));
    n->out[1] = as_stashed(n, factor);
    return emit_binary(e, ULNA_BINARY_MUL,
                       emit_cast(e, emit_binary(e, ULNA_BINARY_MUL, x, factor), scale->type), scale);
}

static ulna_tensor *mean_variance_normalization(onnx_node *n)
{
    ulna_emitter *e = n->e;
    ulna_tensor *x = n->in[0],
                *axes = onnx_has(n, "axes") ? onnx_operand(n, 1, "axes") : EMIT_INTEGERS(e, 0, 2, 3);
    axes = emit_count(e, axes) ? axes : NULL; /* an empty list means all */
    ulna_tensor *centred =
        emit_binary(e, ULNA_BINARY_SUB, x, emit_reduce(e, ULNA_REDUCE_MEAN, x, axes, true));
    ulna_tensor *variance =
        emit_reduce(e, ULNA_REDUCE_MEAN, emit_unary(e, ULNA_UNARY_SQUARE, centred), axes, true);
    ulna_tensor *deviation = emit_unary(e, ULNA_UNARY_SQRT, variance);
    return emit_binary(e, ULNA_BINARY_DIV, centred,
                       emit_binary_scalar(e, ULNA_BINARY_ADD, deviation, onnx_float(n, "epsilon", 1e-9f)));
}

/* A norm of 0 gives zeros. */
static ulna_tensor *lp_normalization(onnx_node *n)
{
    ulna_emitter *e = n->e;
    ulna_tensor *x = n->in[0];
    const int32_t axis = onnx_int(n, "axis", -1), p = onnx_int(n, "p", 2);
    const float least = x->type == ULNA_FLOAT64 ? 0 : FLT_MIN;
    if (p == 2)
        return emit(e, &ulna_op_l2_normalization, &(ulna_l2_normalization_params){axis, least}, &x, 1);
    if (p != 1)
        return emit_invalid(e, "p is %d, expected 1 or 2", p);
    ulna_tensor *norm =
        emit_reduce(e, ULNA_REDUCE_SUM, emit_unary(e, ULNA_UNARY_ABS, x), EMIT_INTEGERS(e, axis), true);
    ulna_tensor *is_zero = emit_binary_scalar(e, ULNA_BINARY_EQUAL, norm, 0);
    return emit_binary(e, ULNA_BINARY_DIV, x, emit_select(e, is_zero, emit_scalar(e, x->type, 1), norm));
}

const onnx_operator onnx_normalize[] = {
    {"BatchNormalization", batch_normalization, 5, .attributes = "epsilon momentum spatial training_mode"},
    {"GroupNormalization", group_normalization, 3, .attributes = "epsilon num_groups stash_type"},
    {"Hardmax", softmax, 1, .variant = HARD, .attributes = "axis"},
    {"InstanceNormalization", instance_normalization, 3, .attributes = "epsilon"},
    {"LRN", local_normalization, 1, .attributes = "alpha beta bias size"},
    {"LayerNormalization", layer_normalization, 2, .attributes = "axis epsilon stash_type"},
    {"LogSoftmax", softmax, 1, .variant = LOG_SOFT, .attributes = "axis"},
    {"LpNormalization", lp_normalization, 1, .attributes = "axis p"},
    {"MeanVarianceNormalization", mean_variance_normalization, 1, .attributes = "axes epsilon"},
    {"RMSNormalization", rms_normalization, 2, .attributes = "axis epsilon stash_type"},
    {"SimplifiedLayerNormalization", rms_normalization, 2, .attributes = "axis epsilon stash_type"},
    {"Softmax", softmax, 1, .variant = SOFT, .attributes = "axis"},
    {"com.microsoft.SkipLayerNormalization", skip_layer_normalization, 3, .attributes = "epsilon"},
    {0},
};
