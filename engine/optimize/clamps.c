/* A clamp joins the layer before it. Rounding keeps order, so a quantized result keeps its bits as long as
 * the clamp does not change the encoding. */
#include "engine/optimize/passes.h"

static float clamped(float value, ulna_clamp bounds)
{
    return fminf(fmaxf(value, bounds.min), bounds.max);
}

static ulna_clamp compose(ulna_clamp first, ulna_clamp second)
{
    return (ulna_clamp){clamped(first.min, second), clamped(first.max, second)};
}

static bool clamps_nothing(const ulna_tensor *quantized, ulna_clamp bounds)
{
    const ulna_target target = ulna_target_of(quantized, bounds);
    return target.min == ulna_types[quantized->type].min && target.max == ulna_types[quantized->type].max;
}

bool ulna_fuse_clamp(ulna_optimizer *run, ulna_layer *layer)
{
    ulna_clamp bounds, earlier;
    if (!ulna_is_clamp(layer, &bounds) || !ulna_keeps_encoding(layer))
        return false;
    ulna_tensor *x = layer->inputs[0];
    const bool is_quantized = ulna_is_quantized(x) && ulna_types[x->type].size <= 2;
    if (!is_quantized && !ulna_is_fp32_or_fp16(x))
        return false;
    if (is_quantized && clamps_nothing(x, bounds))
        return ulna_bypass(run, layer, x);

    const ulna_layer *producer = x->producer;
    if (!producer || !ulna_sole_reader(x))
        return false;
    if (ulna_is_clamp(producer, &earlier)) {
        bounds = compose(earlier, bounds);
        const ulna_unary_params both = {ULNA_UNARY_CLAMP, bounds.min, bounds.max};
        return ulna_rewrite(run, layer, producer->name, &ulna_op_unary, &both, producer->inputs, 1);
    }
    const ulna_clamp *fused = ulna_fused_clamp(producer);
    if (!fused || !(fused->min <= fused->max))
        return false;
    const ulna_layer *clone = ulna_clone(run, layer, producer, layer->outputs[0]);
    if (clone)
        *ulna_fused_clamp(clone) = compose(*fused, bounds);
    return ulna_discard(run, layer);
}
