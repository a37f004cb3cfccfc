/* A conversion that loses nothing, and the one that undoes it, cancel. qdq.c has the quantized pairs. */
#include "engine/optimize/passes.h"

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

bool ulna_cancel_conversions(ulna_optimizer *run, ulna_layer *layer)
{
    if (!converts(layer) || !converts(layer->inputs[0]->producer))
        return false;
    ulna_tensor *source = layer->inputs[0]->producer->inputs[0];
    return source->type == layer->outputs[0]->type && holds_all_of(layer->inputs[0]->type, source->type) &&
           ulna_bypass(run, layer, source);
}
