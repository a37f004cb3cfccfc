#include "engine/import/onnx/quantization.h"

#include "engine/graph/element.h"
#include "engine/import/lower/formulas.h"

ulna_tensor *onnx_with_quant(ulna_emitter *e, ulna_tensor *x, ulna_quant quant)
{
    if (ulna_quant_equal(&x->quant, &quant))
        return x;
    const ulna_tensor like = {.type = x->type, .quant = quant};
    const ulna_layer *cast = ulna_made_by(x, &ulna_op_cast);
    if (cast && ulna_same_encoding(cast->inputs[0], &like))
        return cast->inputs[0];
    if (!x->data)
        return emit_as(e, &like, &ulna_op_cast, NULL, &x, 1);
    ulna_tensor *shared = emit_shared(e, x, &like);
    emit_name(e, shared, x->name);
    return shared;
}

/* How many values a constant has; 1 when it is absent, and 0 when they come at run time. */
static size_t known_values(const ulna_tensor *tensor)
{
    return !tensor ? 1 : tensor->data && tensor->shape.rank <= 1 ? ulna_tensor_count(tensor) : 0;
}

static double value_at(const ulna_tensor *tensor, size_t index, double otherwise)
{
    return tensor ? ulna_get_number(tensor->type, tensor->data, known_values(tensor) > 1 ? index : 0)
                  : otherwise;
}

bool onnx_constant_quant(ulna_emitter *e, const ulna_tensor *x, onnx_scaling scaling, ulna_quant *quant)
{
    const size_t scale_count = known_values(scaling.scale), zero_count = known_values(scaling.zero_point);
    const size_t count = ULNA_MAX(scale_count, zero_count);
    const int axis = scaling.axis + (scaling.axis < 0 ? ULNA_MAX(emit_rank(e, x), 0) : 0);
    if (scaling.block || (scale_count != 1 && scale_count != count) ||
        (zero_count != 1 && zero_count != count) || !count || (count > 1 && axis < 0))
        return false;
    float *scales = ulna_reader_new(e->reader, float, count);
    int32_t *zero_points = ulna_reader_new(e->reader, int32_t, count);
    if (!scales || !zero_points)
        return false;
    for (size_t i = 0; i < count; i++) {
        const double zero_point = value_at(scaling.zero_point, i, 0);
        scales[i] = (float)value_at(scaling.scale, i, 1);
        if (!(scales[i] > 0) || isinf(scales[i]) || !(fabs(zero_point) <= INT32_MAX))
            return false;
        zero_points[i] = (int32_t)zero_point;
    }
    *quant = count > 1 ? (ulna_quant){scales[0], zero_points[0], axis, (int)count, scales, zero_points}
                       : (ulna_quant){scales[0], zero_points[0]};
    return true;
}

/* A scale or zero point in FP32, shaped to broadcast against x. */
static ulna_tensor *broadcastable(ulna_emitter *e, ulna_tensor *values, ulna_tensor *x, onnx_scaling scaling)
{
    values = emit_cast(e, values, ULNA_FLOAT32);
    if (emit_count(e, values) == 1)
        return emit_to_scalar(e, values);
    if (scaling.block) {
        ulna_tensor *places = emit_iota(e, emit_index(e, emit_shape(e, x), scaling.axis));
        return emit_gather(e, values, scaling.axis,
                           emit_binary_scalar(e, ULNA_BINARY_DIV, places, scaling.block));
    }
    return emit_rank(e, values) > 1 ? values : emit_along_axis(e, values, x, scaling.axis);
}

ulna_tensor *onnx_dequantize(ulna_emitter *e, ulna_tensor *x, onnx_scaling scaling, ulna_type type)
{
    if (type == ULNA_FLOAT64)
        return emit_unsupported(e, "on FP64 tensors");
    ulna_quant quant;
    if (!ulna_types[x->type].is_float && onnx_constant_quant(e, x, scaling, &quant))
        return emit_as(e, EMIT_PLAIN(type), &ulna_op_dequantize, NULL,
                       ULNA_TENSORS(onnx_with_quant(e, x, quant)));
    ulna_tensor *steps = emit_cast(e, onnx_with_quant(e, x, (ulna_quant){0}), ULNA_FLOAT32);
    if (scaling.zero_point)
        steps = emit_binary(e, ULNA_BINARY_SUB, steps, broadcastable(e, scaling.zero_point, x, scaling));
    return emit_cast(e, emit_binary(e, ULNA_BINARY_MUL, steps, broadcastable(e, scaling.scale, x, scaling)),
                     type);
}

/* round(x / scale) + zero point */
static ulna_tensor *unsaturated(ulna_emitter *e, ulna_tensor *x, onnx_scaling scaling)
{
    if (x->type == ULNA_FLOAT64)
        return emit_unsupported(e, "on FP64 tensors");
    ulna_tensor *scale = broadcastable(e, scaling.scale, x, scaling);
    ulna_tensor *steps = emit_binary(e, ULNA_BINARY_DIV, emit_cast(e, x, ULNA_FLOAT32), scale);
    ulna_tensor *zero_point = scaling.zero_point ? broadcastable(e, scaling.zero_point, x, scaling) : NULL;
    if (!zero_point || emit_facts(e, zero_point).is_constant)
        return emit_add(e, emit_unary(e, ULNA_UNARY_ROUND, steps), zero_point);
    /* Dynamic quantization, where speed counts. Adding 1.5 * 2^23 rounds whatever will not saturate, and
     * every backend can add. With a constant zero point the optimizer could join the two additions. */
    const double rounder = 0x1.8p23;
    return emit_add(e, emit_binary_scalar(e, ULNA_BINARY_ADD, steps, rounder),
                    emit_binary_scalar(e, ULNA_BINARY_SUB, zero_point, rounder));
}

ulna_tensor *onnx_quantize(ulna_emitter *e, ulna_tensor *x, onnx_scaling scaling, ulna_type type)
{
    ulna_tensor like = {.type = type};
    if (ulna_types[type].is_float || type == ULNA_BOOL)
        return emit_unsupported(e, "quantizing to %s", ulna_types[type].name);
    if (!onnx_constant_quant(e, x, scaling, &like.quant)) {
        x = unsaturated(e, x, scaling);
        like.quant = (ulna_quant){.scale = 1};
    }
    x = ulna_types[x->type].is_float ? x : emit_cast(e, onnx_with_quant(e, x, (ulna_quant){0}), ULNA_FLOAT32);
    ulna_tensor *y = emit_as(e, &like, &ulna_op_quantize, NULL, &x, 1);
    /* Scales along an axis could not follow the tensor through a reshape. */
    return like.quant.channels ? onnx_with_quant(e, y, (ulna_quant){0}) : y;
}

ulna_tensor *onnx_quantize_narrow(ulna_emitter *e, ulna_tensor *x, onnx_scaling scaling,
                                  const ulna_stored_type *stored)
{
    const float levels = ldexpf(1, (int)stored->bits),
                min = stored->kind == ULNA_STORED_SIGNED ? -levels / 2 : 0;
    return emit_cast(e, emit_clamp(e, unsaturated(e, x, scaling), min, min + levels - 1), stored->type);
}
