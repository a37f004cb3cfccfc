#include "engine/graph/quantize.h"

#include <float.h>

#include "engine/base/util.h"

ulna_target ulna_target_of(const ulna_tensor *output, ulna_clamp clamp)
{
    const ulna_type_info *type = &ulna_types[output->type];
    const ulna_target whole = {output->quant.zero_point, (int32_t)ULNA_MAX(type->min, INT32_MIN),
                               (int32_t)ULNA_MIN(type->max, INT32_MAX)};
    const float scale = ulna_scale_of(output, 0);
    return (ulna_target){whole.zero_point, ulna_round_steps(clamp.min / scale, whole),
                         ulna_round_steps(clamp.max / scale, whole)};
}

/* Finite, so that a sum of 0 never becomes NaN. */
static float multiplier(double ratio)
{
    return (float)fmin(ratio, FLT_MAX);
}

float ulna_product_multiplier(const ulna_tensor *input, const ulna_tensor *weights, int channel,
                              const ulna_tensor *output)
{
    return multiplier((double)ulna_scale_of(input, 0) * ulna_scale_of(weights, channel) /
                      ulna_scale_of(output, 0));
}

float ulna_sum_multiplier(const ulna_tensor *input, size_t divisor, const ulna_tensor *output)
{
    return multiplier((double)ulna_scale_of(input, 0) / ulna_scale_of(output, 0) /
                      (double)ULNA_MAX(divisor, 1));
}

float ulna_inverse_scale(const ulna_tensor *output)
{
    return multiplier(1.0 / ulna_scale_of(output, 0));
}

ulna_status ulna_quant_check(const ulna_tensor *tensor, ulna_error *err)
{
    const ulna_quant *quant = &tensor->quant;
    if (!ulna_is_quantized(tensor) && !quant->channels)
        return quant->zero_point ? ulna_fail(err, ULNA_INVALID, "it has a zero point but no scale") : ULNA_OK;
    if (ulna_types[tensor->type].is_float || tensor->type == ULNA_BOOL)
        return ulna_fail(err, ULNA_INVALID, "it has a scale, but %s is not an integer type",
                         ulna_types[tensor->type].name);
    for (int i = 0; i < ULNA_MAX(quant->channels, 1); i++) {
        const float scale = quant->channels ? quant->scales[i] : quant->scale;
        if (!(scale > 0) || isinf(scale))
            return ulna_fail(err, ULNA_INVALID, "its scale is %g, expected a positive number", (double)scale);
    }
    const ulna_shape *shape = &tensor->shape;
    if (quant->channels && shape->rank >= 0 &&
        (quant->axis < 0 || quant->axis >= shape->rank || shape->dims[quant->axis] != quant->channels))
        return ulna_fail(err, ULNA_INVALID, "it has %d scales along axis %d, which does not fit shape %s",
                         quant->channels, quant->axis, ulna_shape_text(shape).text);
    return ULNA_OK;
}
