#include "engine/optimize/dequantized.h"

#include "engine/layers/indexing.h"
#include "engine/layers/movement.h"
#include "engine/layers/shape.h"

/* A split is repeated for each output that is quantized, which would be quadratic. */
enum { MAX_OUTPUTS = 16 };

/* Layers whose outputs are elements of their first input, or real zeros. */
static bool only_moves(const ulna_layer *layer)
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
            return layer->output_count <= MAX_OUTPUTS;
    return ulna_is_view(layer);
}

/* Where an axis of the layer's input is in its output, whole; or -1. */
static int follow_axis(const ulna_layer *layer, int axis)
{
    const ulna_shape *from = &layer->inputs[0]->shape, *to = &layer->outputs[0]->shape;
    ulna_axes order;
    if (axis < 0 || axis >= from->rank || !ulna_is_checked(layer))
        return -1;
    if (ulna_is_transpose(layer, &order))
        return ulna_inverse_order(&order).values[axis];
    for (int i = 0; i < to->rank && ulna_is_view(layer); i++)
        if (to->dims[i] == from->dims[axis] && ulna_shape_span(to, 0, i) == ulna_shape_span(from, 0, axis))
            return i;
    return -1;
}

bool ulna_find_dequantized(const ulna_tensor *tensor, ulna_dequantized *found)
{
    int count = 0;
    for (; count < ULNA_MAX_MOVES && tensor->producer && only_moves(tensor->producer);
         tensor = tensor->producer->inputs[0])
        found->moved[count++] = tensor;
    if (!ulna_made_by(tensor, &ulna_op_dequantize) || tensor->type != ULNA_FLOAT32)
        return false;
    found->source = tensor->producer->inputs[0];
    found->move_count = count;
    const ulna_quant *quant = &found->source->quant;
    found->axes[count] = quant->axis;
    while (count--) {
        found->axes[count] =
            quant->channels ? follow_axis(found->moved[count]->producer, found->axes[count + 1]) : 0;
        if (found->axes[count] < 0)
            return false;
    }
    return ulna_is_quantized(found->source);
}

ulna_tensor *ulna_keep_quantized(ulna_optimizer *run, ulna_layer *before, const ulna_dequantized *found)
{
    ulna_tensor *tensor = found->source;
    for (int step = found->move_count; step--;) {
        const ulna_layer *layer = found->moved[step]->producer;
        ulna_layer *twin = ulna_clone(run, before, layer, NULL);
        if (!twin)
            return NULL;
        ulna_rewire(run, twin, 0, tensor);
        if (layer->op == &ulna_op_pad)
            ulna_rewire(run, twin, 2, NULL);
        for (size_t i = 0; i < twin->output_count; i++) {
            twin->outputs[i]->type = found->source->type;
            twin->outputs[i]->quant = found->source->quant;
            twin->outputs[i]->quant.axis = found->axes[step];
            if (layer->outputs[i] == found->moved[step])
                tensor = twin->outputs[i];
        }
    }
    return tensor;
}
