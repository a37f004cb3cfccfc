#include "engine/layers/patterns.h"

#include "engine/layers/rules.h"
#include "engine/layers/shape.h"

/* Each pattern below reads the input in the output's order; the destination's strides follow from that. */
static void add_axis(ulna_strided *copy, int64_t count, int64_t from)
{
    copy->axes[copy->rank++] = (ulna_stride){(size_t)count, (ptrdiff_t)from};
}

static void transpose(const ulna_layer *layer, const ulna_shape *x, const ptrdiff_t *strides,
                      ulna_strided *copy)
{
    const ulna_axes order = ulna_transpose_order(layer);
    for (int i = 0; i < x->rank; i++)
        add_axis(copy, x->dims[order.values[i]], strides[order.values[i]]);
}

static void slice(const ulna_layer *layer, const ulna_shape *x, const ptrdiff_t *strides, ulna_strided *copy)
{
    const ulna_slice_box box = ulna_slice_box_of(layer);
    for (int i = 0; i < x->rank; i++) {
        copy->from_offset += (size_t)(box.first[i] * strides[i]);
        add_axis(copy, box.count[i], box.step[i] * strides[i]);
    }
}

static void tile(const ulna_layer *layer, const ulna_shape *x, const ptrdiff_t *strides, ulna_strided *copy)
{
    for (int i = 0; i < x->rank; i++) {
        add_axis(copy, layer->outputs[0]->shape.dims[i] / x->dims[i], 0);
        add_axis(copy, x->dims[i], strides[i]);
    }
}

static void reverse(const ulna_layer *layer, const ulna_shape *x, const ptrdiff_t *strides,
                    ulna_strided *copy)
{
    const uint32_t flipped = ulna_axes_mask(layer->inputs[1], x->rank);
    for (int i = 0; i < x->rank; i++) {
        if (flipped >> i & 1)
            copy->from_offset += (size_t)((x->dims[i] - 1) * strides[i]);
        add_axis(copy, x->dims[i], flipped >> i & 1 ? -strides[i] : strides[i]);
    }
}

static void broadcast(const ulna_layer *layer, const ulna_shape *x, const ptrdiff_t *strides,
                      ulna_strided *copy)
{
    const ulna_shape *y = &layer->outputs[0]->shape;
    ptrdiff_t repeating[ULNA_MAX_RANK];
    (void)strides;
    ulna_broadcast_strides(x, y, repeating);
    for (int i = 0; i < y->rank; i++)
        add_axis(copy, y->dims[i], repeating[i]);
}

static void depth_to_space(const ulna_layer *layer, const ulna_shape *x, const ptrdiff_t *strides,
                           ulna_strided *copy)
{
    const ulna_block_params *params = layer->params;
    const int64_t block = params->block, channels = layer->outputs[0]->shape.dims[3];
    const int64_t column = params->channels_first ? 1 : channels;
    add_axis(copy, x->dims[0] * x->dims[1], strides[1]);
    add_axis(copy, block, block * column);
    add_axis(copy, x->dims[2], strides[2]);
    add_axis(copy, block, column);
    add_axis(copy, channels, params->channels_first ? block * block : 1);
}

static void space_to_depth(const ulna_layer *layer, const ulna_shape *x, const ptrdiff_t *strides,
                           ulna_strided *copy)
{
    const ulna_block_params *params = layer->params;
    const int64_t block = params->block;
    add_axis(copy, x->dims[0] * x->dims[1] / block, block * strides[1]);
    add_axis(copy, x->dims[2] / block, block * strides[2]);
    add_axis(copy, params->channels_first ? x->dims[3] : 1, 1);
    add_axis(copy, block, strides[1]);
    add_axis(copy, block, strides[2]);
    add_axis(copy, params->channels_first ? 1 : x->dims[3], 1);
}

static void channel_shuffle(const ulna_layer *layer, const ulna_shape *x, const ptrdiff_t *strides,
                            ulna_strided *copy)
{
    const ulna_channel_shuffle_params *params = layer->params;
    const int axis = ulna_axis(params->axis, x->rank);
    const int64_t members = x->dims[axis] / params->groups;
    add_axis(copy, (int64_t)ulna_shape_span(x, 0, axis), x->dims[axis] * strides[axis]);
    add_axis(copy, members, strides[axis]);
    add_axis(copy, params->groups, members * strides[axis]);
    add_axis(copy, strides[axis], 1);
}

static const struct {
    const ulna_op *op;
    void (*read)(const ulna_layer *layer, const ulna_shape *x, const ptrdiff_t *strides, ulna_strided *copy);
} patterns[] = {
    {&ulna_op_transpose, transpose},
    {&ulna_op_slice, slice},
    {&ulna_op_tile, tile},
    {&ulna_op_reverse, reverse},
    {&ulna_op_broadcast, broadcast},
    {&ulna_op_depth_to_space, depth_to_space},
    {&ulna_op_space_to_depth, space_to_depth},
    {&ulna_op_channel_shuffle, channel_shuffle},
};

bool ulna_layer_as_copy(const ulna_layer *layer, ulna_strided *copy)
{
    size_t found = 0;
    while (found < ULNA_COUNT(patterns) && patterns[found].op != layer->op)
        found++;
    if (found == ULNA_COUNT(patterns) && !ulna_is_view(layer))
        return false;

    const ulna_tensor *x = layer->inputs[0];
    const size_t count = ulna_tensor_count(layer->outputs[0]);
    ptrdiff_t strides[ULNA_MAX_RANK];
    ulna_dense_strides(&x->shape, strides);
    *copy = (ulna_strided){ulna_types[x->type].size};
    if (found < ULNA_COUNT(patterns) && count)
        patterns[found].read(layer, &x->shape, strides, copy);
    else
        add_axis(copy, (int64_t)count, 1);
    size_t stride = 1;
    for (int i = copy->rank - 1; i >= 0; i--) {
        copy->axes[i].to = (ptrdiff_t)stride;
        stride *= copy->axes[i].count;
    }
    return true;
}

ulna_strided ulna_part_copy(const ulna_layer *layer, const ulna_tensor *part, size_t *offset)
{
    const ulna_axis_params *params = layer->params;
    const bool joins = layer->op == &ulna_op_concat || layer->op == &ulna_op_stack;
    const ulna_shape *whole = joins ? &layer->outputs[0]->shape : &layer->inputs[0]->shape;
    const int axis = ulna_axis(params->axis, whole->rank);
    const size_t run = ulna_shape_span(&part->shape, axis, part->shape.rank), start = *offset;
    const ptrdiff_t own = (ptrdiff_t)run, shared = (ptrdiff_t)ulna_shape_span(whole, axis, whole->rank);
    *offset += run;
    return (ulna_strided){
        ulna_types[part->type].size,
        joins ? 0 : start,
        joins ? start : 0,
        2,
        {{ulna_shape_span(whole, 0, axis), joins ? own : shared, joins ? shared : own}, {run, 1, 1}}};
}

ulna_strided ulna_pad_copy(const ulna_layer *layer)
{
    const ulna_tensor *x = layer->inputs[0];
    const ulna_pad_amounts amounts = ulna_pad_amounts_of(layer);
    ptrdiff_t from[ULNA_MAX_RANK], to[ULNA_MAX_RANK];
    ulna_dense_strides(&x->shape, from);
    ulna_dense_strides(&layer->outputs[0]->shape, to);
    ulna_strided copy = {ulna_types[x->type].size, .rank = x->shape.rank};
    for (int i = 0; i < copy.rank; i++) {
        const int64_t cropped = ULNA_MAX(-amounts.before[i], 0);
        copy.from_offset += (size_t)(cropped * from[i]);
        copy.to_offset += (size_t)(ULNA_MAX(amounts.before[i], 0) * to[i]);
        copy.axes[i] = (ulna_stride){(size_t)(x->shape.dims[i] - cropped + ULNA_MIN(amounts.after[i], 0)),
                                     from[i], to[i]};
    }
    return copy;
}

static int64_t wrap(int64_t index, int64_t period)
{
    return (index % period + period) % period;
}

int64_t ulna_border_cell(ulna_pad_mode mode, int64_t index, int64_t length)
{
    if (index >= 0 && index < length)
        return index;
    if (mode == ULNA_PAD_CONSTANT)
        return -1;
    if (mode == ULNA_PAD_EDGE || length == 1)
        return index < 0 ? 0 : length - 1;
    if (mode == ULNA_PAD_WRAP)
        return wrap(index, length);
    const bool repeats = mode == ULNA_PAD_SYMMETRIC;
    const int64_t period = repeats ? 2 * length : 2 * length - 2, within = wrap(index, period);
    return within < length ? within : period - within - (repeats ? 1 : 0);
}
