/* A pad of neutral values becomes the padding of the convolution or pooling after it. */
#include "engine/graph/element.h"
#include "engine/layers/convolution.h"
#include "engine/layers/movement.h"
#include "engine/layers/pooling.h"
#include "engine/optimize/passes.h"

/* In stored values, as is the next. */
static double pad_value_of(const ulna_layer *pad)
{
    const ulna_tensor *value = pad->inputs[2];
    return !value        ? pad->inputs[0]->quant.zero_point
           : value->data ? ulna_get_number(value->type, value->data, 0)
                         : NAN;
}

static double lowest_in(const ulna_tensor *tensor)
{
    ulna_clamp bounds = ULNA_NO_CLAMP;
    if (tensor->producer && ulna_fused_clamp(tensor->producer))
        bounds = *ulna_fused_clamp(tensor->producer);
    else if (!ulna_is_clamp(tensor->producer, &bounds))
        bounds.min = -INFINITY;
    if (ulna_is_quantized(tensor))
        return ulna_target_of(tensor, bounds).min;
    return ulna_is_fp32_or_fp16(tensor) ? bounds.min : -INFINITY;
}

static bool fills_with_zero(const ulna_layer *pad)
{
    const ulna_tensor *x = pad->inputs[0];
    const ulna_type_info *type = &ulna_types[x->type];
    const int32_t zero = x->quant.zero_point;
    return pad_value_of(pad) == zero && (type->is_float || (zero >= type->min && zero <= type->max));
}

static bool is_neutral_for_pooling(const ulna_layer *pad, const ulna_layer *layer)
{
    const ulna_pooling_params *params = layer->params;
    if (params->rounding != ULNA_ROUND_FLOOR)
        return false;
    for (int i = 0; i < 2; i++) {
        const ulna_window_axis axis = ulna_pooling_axis(layer, i);
        if (!params->size[i] || !params->window.stride[i] || axis.dilation != 1)
            return false;
        if (params->algorithm != ULNA_POOL_MAX && !params->count_padding && (axis.before || axis.after))
            return false;
    }
    return params->algorithm == ULNA_POOL_MAX ? pad_value_of(pad) <= lowest_in(pad->inputs[0])
                                              : fills_with_zero(pad);
}

/* `order` gives the pad's axis for each axis of the layer's input. No window may lie wholly in padding. */
static bool widen(const ulna_layer *layer, const ulna_layer *pad, const ulna_axes *order, ulna_window *window)
{
    const ulna_pad_amounts amounts = ulna_pad_amounts_of(pad);
    for (int i = 0; i < 4; i++) {
        const int64_t before = amounts.before[order->values[i]], after = amounts.after[order->values[i]];
        if (before < 0 || after < 0 || ((i == 0 || i == 3) && (before || after)))
            return false;
        if (i == 0 || i == 3)
            continue;
        const ulna_window_axis axis =
            (layer->op == &ulna_op_pooling2d ? ulna_pooling_axis : ulna_convolution_axis)(layer, i - 1);
        const int64_t reach = (int64_t)(axis.size - 1) * axis.dilation;
        if (axis.before + before > reach || axis.after + after > reach)
            return false;
        window->pad[2 * i - 2] = (int32_t)(axis.before + before);
        window->pad[2 * i - 1] = (int32_t)(axis.after + after);
    }
    window->padding = ULNA_PADDING_EXPLICIT;
    return true;
}

bool ulna_fold_pad(ulna_optimizer *run, ulna_layer *layer)
{
    const bool pools = layer->op == &ulna_op_pooling2d;
    if ((!pools && layer->op != &ulna_op_convolution2d && layer->op != &ulna_op_depthwise_convolution2d) ||
        !ulna_is_inferred(layer))
        return false;

    /* A network that starts with a pad has its first transpose after that. */
    ulna_axes order = {4, {0, 1, 2, 3}};
    const ulna_layer *producer = layer->inputs[0]->producer;
    const bool transposed = ulna_is_transpose(producer, &order);
    if (transposed && (!ulna_sole_reader(layer->inputs[0]) || !ulna_keeps_encoding(producer)))
        return false;
    const ulna_layer *pad = ulna_made_by((transposed ? producer : layer)->inputs[0], &ulna_op_pad);
    if (!pad || ((const ulna_pad_params *)pad->params)->mode != ULNA_PAD_CONSTANT ||
        !ulna_keeps_encoding(pad) || !ulna_tensor_count(pad->inputs[0]) ||
        !(pools ? is_neutral_for_pooling(pad, layer) : fills_with_zero(pad)))
        return false;

    ulna_pooling_params *pooling = layer->params;
    ulna_window *window = pools ? &pooling->window : &((ulna_convolution_params *)layer->params)->window;
    ulna_window wider = *window;
    if (!widen(layer, pad, &order, &wider))
        return false;
    *window = wider;
    if (pools && pooling->algorithm != ULNA_POOL_MAX)
        pooling->count_padding = true;
    ulna_tensor *x = pad->inputs[0];
    return ulna_rewire(run, layer, 0,
                       transposed ? ulna_add_transpose(run, layer, producer->name, x, &order) : x);
}
