/* A layer that changes nothing goes, and one that changes only the shape becomes a reshape. */
#include "engine/graph/element.h"
#include "engine/layers/indexing.h"
#include "engine/layers/movement.h"
#include "engine/layers/reduce.h"
#include "engine/layers/resize.h"
#include "engine/layers/shape.h"
#include "engine/optimize/passes.h"

static bool is_identity_for_any_shape(const ulna_layer *layer)
{
    const ulna_op *op = layer->op;
    ulna_axes order;
    ulna_clamp bounds;
    if (ulna_is_transpose(layer, &order))
        return ulna_is_identity_order(&order);
    if (ulna_is_clamp(layer, &bounds))
        return ulna_is_unbounded(bounds) && ulna_is_fp32_or_fp16(layer->inputs[0]);
    if (op == &ulna_op_quantize)
        return ulna_is_quantized(layer->inputs[0]) && ulna_types[layer->inputs[0]->type].size <= 2;
    return op == &ulna_op_identity || op == &ulna_op_cast ||
           (op == &ulna_op_dequantize && ulna_is_fp32_or_fp16(layer->inputs[0]));
}

static bool gathers_the_only_index(const ulna_layer *layer)
{
    const ulna_tensor *index = layer->inputs[1];
    return index->data && ulna_tensor_count(index) == 1 && ulna_get_integer(index->type, index->data, 0) == 0;
}

/* A ratio a little above 1 keeps the size but moves the cells. */
static bool resizes_to_itself(const ulna_layer *layer)
{
    const bool keeps_cells = !ulna_resize_goes_by_ratios(layer) ||
                             (ulna_resize_ratio(layer, 0) == 1 && ulna_resize_ratio(layer, 1) == 1);
    return keeps_cells && ulna_shape_equal(&layer->inputs[0]->shape, &layer->outputs[0]->shape) &&
           ((const ulna_resize_params *)layer->params)->coordinates != ULNA_COORDINATES_HALF_PIXEL_FORWARD;
}

/* For an inferred layer with as many elements out as in. */
static bool keeps_elements(const ulna_layer *layer)
{
    const ulna_op *op = layer->op;
    const int rank = layer->inputs[0]->shape.rank;
    if (op == &ulna_op_slice) {
        const ulna_slice_box box = ulna_slice_box_of(layer);
        for (int i = 0; i < rank; i++)
            if (box.count[i] > 1 && box.step[i] != 1)
                return false;
        return true;
    }
    if (op == &ulna_op_pad) {
        const ulna_pad_amounts amounts = ulna_pad_amounts_of(layer);
        for (int i = 0; i < rank; i++)
            if (amounts.before[i] || amounts.after[i])
                return false;
        return true;
    }
    if (op == &ulna_op_gather)
        return gathers_the_only_index(layer);
    if (op == &ulna_op_resize)
        return resizes_to_itself(layer);
    if (op == &ulna_op_reduce)
        return ulna_is_fp32_or_fp16(layer->inputs[0]);
    return op == &ulna_op_concat || op == &ulna_op_stack || op == &ulna_op_split || op == &ulna_op_unstack ||
           op == &ulna_op_tile || op == &ulna_op_broadcast;
}

/* The x of x + 0, x - 0, x * 1 and x / 1, or NULL. */
static ulna_tensor *match_neutral(const ulna_layer *layer)
{
    const bool adds = ulna_is_plain_binary(layer, ULNA_BINARY_ADD),
               subtracts = ulna_is_plain_binary(layer, ULNA_BINARY_SUB);
    const bool multiplies = ulna_is_plain_binary(layer, ULNA_BINARY_MUL),
               divides = ulna_is_plain_binary(layer, ULNA_BINARY_DIV);
    double value = 0;
    ulna_tensor *x = adds || multiplies     ? ulna_match_any_scalar(layer, &value)
                     : subtracts || divides ? ulna_match_scalar(layer, 1, &value)
                                            : NULL;
    const bool fits = x && !ulna_is_quantized(x) && ulna_same_encoding(x, layer->outputs[0]);
    const double neutral = multiplies || divides ? 1 : 0;
    return fits && value == neutral ? x : NULL;
}

bool ulna_remove_identity(ulna_optimizer *run, ulna_layer *layer)
{
    if (!layer->op->infer || !layer->input_count || layer->output_count != 1)
        return false;
    ulna_tensor *x = match_neutral(layer);
    if (x)
        return ulna_bypass(run, layer, x);

    x = layer->inputs[0];
    const ulna_tensor *y = layer->outputs[0];
    if (!ulna_same_encoding(x, y)) /* A cast that only relabels needs no copy. */
        return layer->op == &ulna_op_cast && x->type == y->type &&
               ulna_rewrite(run, layer, layer->name, &ulna_op_identity, NULL, ULNA_TENSORS(x));
    if (is_identity_for_any_shape(layer))
        return ulna_bypass(run, layer, x);
    if (!ulna_is_inferred(layer) || ulna_tensor_count(x) != ulna_tensor_count(y))
        return false;
    const bool is_view = ulna_is_view(layer);
    if (!is_view && !keeps_elements(layer))
        return false;
    if (ulna_shape_equal(&x->shape, &y->shape))
        return ulna_bypass(run, layer, x);
    return !is_view && !x->quant.channels && ulna_rewrite_as_reshape(run, layer, x);
}

static bool converts(const ulna_layer *layer)
{
    return layer && (layer->op == &ulna_op_cast || layer->op == &ulna_op_dequantize) &&
           !ulna_is_quantized(layer->inputs[0]) && !ulna_is_quantized(layer->outputs[0]);
}

static bool holds_all_of(ulna_type wide, ulna_type narrow)
{
    const ulna_type_info *to = &ulna_types[wide], *from = &ulna_types[narrow];
    if (wide == ULNA_FLOAT32)
        return from->size <= 2;
    return !to->is_float && !from->is_float && to->min <= from->min && to->max >= from->max;
}

/* A conversion that loses nothing, and the one that undoes it, cancel. qdq.c has the quantized pairs. */
bool ulna_cancel_conversions(ulna_optimizer *run, ulna_layer *layer)
{
    if (!converts(layer) || !converts(layer->inputs[0]->producer))
        return false;
    ulna_tensor *source = layer->inputs[0]->producer->inputs[0];
    return source->type == layer->outputs[0]->type && holds_all_of(layer->inputs[0]->type, source->type) &&
           ulna_bypass(run, layer, source);
}
