#include "engine/optimize/strides.h"

#include "engine/graph/element.h"
#include "engine/layers/indexing.h"
#include "engine/layers/movement.h"
#include "engine/layers/rules.h"
#include "engine/layers/shape.h"
#include "engine/optimize/match.h"

static void append(ulna_strides *strides, ulna_digit digit)
{
    if (digit.size == 1)
        return;
    if (strides->count && strides->at[strides->count - 1].stride == digit.size * digit.stride)
        digit.size *= strides->at[--strides->count].size;
    strides->at[strides->count++] = digit;
}

bool ulna_strides_by_axis(const ulna_strides *strides, const ulna_shape *shape,
                          ulna_strides axes[ULNA_MAX_RANK])
{
    int next = 0;
    ulna_digit digit = {1, 0};
    for (int i = 0; i < shape->rank; i++) {
        axes[i].count = 0;
        for (int64_t left = shape->dims[i]; left > 1;) {
            if (digit.size == 1)
                digit = strides->at[next++];
            const int64_t size = ULNA_MIN(left, digit.size);
            if (left % size || digit.size % size)
                return false;
            left /= size;
            digit.size /= size;
            append(&axes[i], (ulna_digit){size, digit.stride * digit.size});
        }
    }
    return true;
}

/* What the layer takes from each axis of its input. */
static bool box_of(const ulna_tensor *output, ulna_slice_box *box)
{
    const ulna_layer *layer = output->producer;
    if (layer->op == &ulna_op_slice) {
        *box = ulna_slice_box_of(layer);
        return true;
    }
    const ulna_shape *shape = &layer->inputs[0]->shape;
    for (int i = 0; i < shape->rank; i++) {
        box->first[i] = 0;
        box->step[i] = 1;
        box->count[i] = shape->dims[i];
    }
    if (layer->op != &ulna_op_gather)
        return true;
    const ulna_tensor *index = layer->inputs[1];
    const int axis = ulna_axis(((const ulna_gather_params *)layer->params)->axis, shape->rank);
    const int64_t first = ulna_get_integer(index->type, index->data, 0);
    box->first[axis] = first < 0 ? first + shape->dims[axis] : first;
    box->count[axis] = 1;
    return box->first[axis] >= 0 && box->first[axis] < shape->dims[axis];
}

static bool follow(const ulna_tensor *output, ulna_strides *strides)
{
    const ulna_layer *layer = output->producer;
    if (ulna_is_view(layer))
        return true;
    const ulna_shape *shape = &layer->inputs[0]->shape;
    ulna_strides axes[ULNA_MAX_RANK];
    ulna_slice_box box = {0};
    ulna_axes order;
    const bool transposes = ulna_is_transpose(layer, &order);
    if (!ulna_strides_by_axis(strides, shape, axes) || !box_of(output, &box))
        return false;
    strides->count = 0;
    for (int i = 0; i < shape->rank; i++) {
        const int from = transposes ? order.values[i] : i;
        const ulna_strides *axis = &axes[from];
        if (shape->dims[from] == 1 || (box.count[from] == shape->dims[from] && box.step[from] == 1)) {
            for (int d = 0; d < axis->count; d++)
                append(strides, axis->at[d]);
        } else if (axis->count == 1) {
            strides->offset += box.first[from] * axis->at[0].stride;
            if (box.count[from] > 1)
                append(strides, (ulna_digit){box.count[from], box.step[from] * axis->at[0].stride});
        } else {
            return false;
        }
    }
    return true;
}

static bool only_arranges(const ulna_layer *layer)
{
    if (!layer || !ulna_is_inferred(layer))
        return false;
    const bool picks_one =
        layer->op == &ulna_op_gather && layer->inputs[1]->data && ulna_tensor_count(layer->inputs[1]) == 1;
    return (picks_one || layer->op == &ulna_op_slice || layer->op == &ulna_op_transpose ||
            ulna_is_view(layer)) &&
           ulna_keeps_encoding(layer) && ulna_tensor_count(layer->outputs[0]);
}

ulna_chain ulna_chain_to(const ulna_tensor *tensor)
{
    ulna_chain chain = {0};
    for (; chain.count < ULNA_MAX_CHAIN && only_arranges(tensor->producer);
         tensor = tensor->producer->inputs[0])
        chain.outputs[chain.count++] = tensor;
    return chain;
}

ulna_tensor *ulna_chain_source(const ulna_chain *chain, int length)
{
    return chain->outputs[length - 1]->producer->inputs[0];
}

bool ulna_chain_strides(const ulna_chain *chain, int length, ulna_strides *strides)
{
    *strides = (ulna_strides){0};
    append(strides, (ulna_digit){(int64_t)ulna_tensor_count(ulna_chain_source(chain, length)), 1});
    while (length--)
        if (!follow(chain->outputs[length], strides))
            return false;
    return true;
}
