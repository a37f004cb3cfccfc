#include "engine/optimize/permute.h"

#include <string.h>

#include "engine/layers/indexing.h"
#include "engine/layers/movement.h"
#include "engine/layers/normalize.h"
#include "engine/layers/reduce.h"
#include "engine/layers/shape.h"

/* `permuted->order` starts as the order of the transpose before the layer. */
typedef bool permuter(const ulna_layer *layer, ulna_permuted *permuted);

static int32_t *axis_param(const ulna_layer *layer)
{
    for (const ulna_param *param = layer->op->params; param && param->name; param++)
        if (strcmp(param->name, "axis") == 0)
            return (int32_t *)((char *)layer->params + param->offset);
    return NULL;
}

/* The axis before the transpose, or -1 when `axis` is out of range. */
static int32_t source_axis(const ulna_axes *order, int64_t axis)
{
    return axis < -order->count || axis >= order->count
               ? -1
               : order->values[axis < 0 ? axis + order->count : axis];
}

/* Maps the axes that an input lists. When it is absent they are the first `implied`. */
static bool map_axes(const ulna_layer *layer, size_t input, size_t implied, ulna_permuted *permuted)
{
    ulna_axes *list = &permuted->list;
    permuted->list_input = input;
    if (layer->inputs[input] ? !ulna_read_constant_list(layer->inputs[input], list) : implied > ULNA_MAX_RANK)
        return false;
    if (!layer->inputs[input])
        *list = (ulna_axes){(int32_t)implied, {0, 1, 2, 3, 4, 5, 6, 7}};
    for (int i = 0; i < list->count; i++) {
        list->values[i] = source_axis(&permuted->order, list->values[i]);
        if (list->values[i] < 0)
            return false;
    }
    return true;
}

static uint32_t mask_of(const ulna_axes *axes)
{
    uint32_t mask = 0;
    for (int i = 0; i < axes->count; i++)
        mask |= 1U << axes->values[i];
    return mask;
}

/* `dropped` has a bit for each axis before the transpose that the layer removes. */
static void drop_axes(ulna_axes *order, uint32_t dropped)
{
    const ulna_axes old = *order;
    *order = (ulna_axes){0};
    for (int i = 0; i < old.count; i++)
        if (!(dropped >> old.values[i] & 1))
            order->values[order->count++] =
                old.values[i] - __builtin_popcount(dropped & ((1U << old.values[i]) - 1));
}

static bool leaves_last_axis(const ulna_axes *order, uint32_t axes)
{
    const int last = order->count - 1;
    return last >= 0 && axes == 1U << order->values[last] && order->values[last] != last;
}

static bool elementwise(const ulna_layer *layer, ulna_permuted *permuted)
{
    permuted->costs_more = layer->op != &ulna_op_select &&
                           ulna_types[layer->outputs[0]->type].size > ulna_types[layer->inputs[0]->type].size;
    return true;
}

static bool along_axis(const ulna_layer *layer, ulna_permuted *permuted)
{
    permuted->axis = source_axis(&permuted->order, *axis_param(layer));
    return permuted->axis >= 0;
}

static bool along_rows(const ulna_layer *layer, ulna_permuted *permuted)
{
    if (!along_axis(layer, permuted))
        return false;
    permuted->costs_more = leaves_last_axis(&permuted->order, 1U << permuted->axis);
    return true;
}

static bool arg_extreme(const ulna_layer *layer, ulna_permuted *permuted)
{
    if (!along_rows(layer, permuted))
        return false;
    if (!((const ulna_arg_extreme_params *)layer->params)->keep_dims)
        drop_axes(&permuted->order, 1U << permuted->axis);
    return true;
}

static bool gather(const ulna_layer *layer, ulna_permuted *permuted)
{
    const int rank = layer->inputs[1]->shape.rank;
    if (((const ulna_gather_params *)layer->params)->batch_axes || rank < 0 || rank > 1 ||
        !along_axis(layer, permuted))
        return false;
    permuted->costs_more = true;
    if (rank == 0)
        drop_axes(&permuted->order, 1U << permuted->axis);
    return true;
}

static bool reduce(const ulna_layer *layer, ulna_permuted *permuted)
{
    if (!map_axes(layer, 1, (size_t)permuted->order.count, permuted) || !permuted->list.count)
        return false;
    permuted->costs_more = leaves_last_axis(&permuted->order, mask_of(&permuted->list));
    if (!((const ulna_reduce_params *)layer->params)->keep_dims)
        drop_axes(&permuted->order, mask_of(&permuted->list));
    return true;
}

static bool squeeze(const ulna_layer *layer, ulna_permuted *permuted)
{
    if (!layer->inputs[1] || !map_axes(layer, 1, 0, permuted) || !permuted->list.count)
        return false;
    drop_axes(&permuted->order, mask_of(&permuted->list));
    return true;
}

/* The new axis goes ahead of the one that follows it after the transpose, or behind the last. */
static bool unsqueeze(const ulna_layer *layer, ulna_permuted *permuted)
{
    const ulna_axes old = permuted->order;
    ulna_axes given;
    if (!ulna_read_constant_list(layer->inputs[1], &given) || given.count != 1 || !old.count ||
        old.count == ULNA_MAX_RANK)
        return false;
    const int at = given.values[0] < 0 ? given.values[0] + old.count + 1 : given.values[0];
    if (at < 0 || at > old.count)
        return false;
    const int place = at < old.count ? old.values[at] : old.values[at - 1] + 1;
    for (int i = 0; i < old.count; i++)
        permuted->order.values[i < at ? i : i + 1] =
            old.values[i] < place ? old.values[i] : old.values[i] + 1;
    permuted->order.values[at] = place;
    permuted->order.count++;
    permuted->list_input = 1;
    permuted->list = (ulna_axes){1, {place}};
    return true;
}

static bool slice(const ulna_layer *layer, ulna_permuted *permuted)
{
    const ulna_slice_params *params = layer->params;
    const ulna_tensor *begin = layer->inputs[1];
    return !params->ellipsis_mask && !params->new_axis_mask && !params->shrink_mask &&
           (layer->inputs[4] || ulna_has_shape(begin)) &&
           map_axes(layer, 4, ulna_tensor_count(begin), permuted);
}

static bool pad(const ulna_layer *layer, ulna_permuted *permuted)
{
    permuted->costs_more = true;
    return map_axes(layer, 3, (size_t)permuted->order.count, permuted);
}

static bool reverse(const ulna_layer *layer, ulna_permuted *permuted)
{
    return map_axes(layer, 1, 0, permuted);
}

static bool tile(const ulna_layer *layer, ulna_permuted *permuted)
{
    ulna_axes multiples;
    if (!ulna_read_constant_list(layer->inputs[1], &multiples) || multiples.count != permuted->order.count)
        return false;
    permuted->costs_more = true;
    permuted->list_input = 1;
    permuted->list.count = multiples.count;
    for (int i = 0; i < multiples.count; i++)
        permuted->list.values[permuted->order.values[i]] = multiples.values[i];
    return true;
}

typedef struct {
    const ulna_op *op;
    permuter *permute;
    bool all_inputs;
} rule;

static const rule *rule_for(const ulna_layer *layer)
{
    static const rule rules[] = {
        {&ulna_op_unary, elementwise},
        {&ulna_op_binary, elementwise, true},
        {&ulna_op_select, elementwise, true},
        {&ulna_op_cast, elementwise},
        {&ulna_op_quantize, elementwise},
        {&ulna_op_dequantize, elementwise},
        {&ulna_op_fake_quantize, elementwise},
        {&ulna_op_shape, elementwise},
        {&ulna_op_concat, along_axis, true},
        {&ulna_op_split, along_axis},
        {&ulna_op_channel_shuffle, along_axis},
        {&ulna_op_softmax, along_rows},
        {&ulna_op_l2_normalization, along_rows},
        {&ulna_op_arg_extreme, arg_extreme},
        {&ulna_op_gather, gather},
        {&ulna_op_reduce, reduce},
        {&ulna_op_squeeze, squeeze},
        {&ulna_op_unsqueeze, unsqueeze},
        {&ulna_op_slice, slice},
        {&ulna_op_pad, pad},
        {&ulna_op_reverse, reverse},
        {&ulna_op_tile, tile},
    };
    for (size_t i = 0; i < ULNA_COUNT(rules); i++)
        if (rules[i].op == layer->op)
            return &rules[i];
    return NULL;
}

size_t ulna_permuted_inputs(const ulna_layer *layer)
{
    const rule *found = rule_for(layer);
    return !found ? 0 : found->all_inputs ? layer->input_count : 1;
}

bool ulna_permute(const ulna_layer *layer, const ulna_axes *order, ulna_permuted *permuted)
{
    const rule *found = rule_for(layer);
    *permuted = (ulna_permuted){.order = *order, .axis = -1};
    return found && found->permute(layer, permuted);
}

void ulna_apply_permuted(ulna_optimizer *run, ulna_layer *clone, const ulna_permuted *permuted)
{
    if (permuted->axis >= 0)
        *axis_param(clone) = permuted->axis;
    if (permuted->list_input)
        ulna_rewire(run, clone, permuted->list_input, ulna_axes_constant(run, &permuted->list));
}
