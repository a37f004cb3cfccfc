/* A reshape, a transpose and a reshape or a gather that together work along one axis, as in ShuffleNet,
 * become a channel shuffle or a slice. Layout transposes can pass through those. */
#include "engine/layers/movement.h"
#include "engine/layers/shape.h"
#include "engine/optimize/passes.h"
#include "engine/optimize/strides.h"

/* The one axis that is not as it is in the source; -1 when there is none, or more. */
static int changed_axis(const ulna_strides *axes, const ulna_shape *from, const ulna_shape *to)
{
    int changed = -1;
    for (int i = 0; i < from->rank; i++) {
        const int64_t stride = (int64_t)ulna_shape_span(from, i + 1, from->rank);
        if (to->dims[i] == from->dims[i] &&
            (!axes[i].count || (axes[i].count == 1 && axes[i].at[0].stride == stride)))
            continue;
        if (changed >= 0)
            return -1;
        changed = i;
    }
    return changed;
}

static bool rewrite_along_axis(ulna_optimizer *run, ulna_layer *layer, ulna_tensor *source,
                               const ulna_strides *strides)
{
    const ulna_shape *from = &source->shape, *to = &layer->outputs[0]->shape;
    ulna_strides axes[ULNA_MAX_RANK];
    const int axis = ulna_strides_by_axis(strides, to, axes) ? changed_axis(axes, from, to) : -1;
    if (axis < 0)
        return false;
    const int64_t unit = (int64_t)ulna_shape_span(from, axis + 1, from->rank), length = from->dims[axis];
    const ulna_digit *digits = axes[axis].at;
    if (axes[axis].count == 2) {
        const ulna_channel_shuffle_params shuffle = {axis, (int32_t)digits[1].size};
        return to->dims[axis] == length && !strides->offset && digits[0].stride == unit &&
               digits[1].stride == digits[0].size * unit &&
               ulna_rewrite(run, layer, layer->name, &ulna_op_channel_shuffle, &shuffle,
                            ULNA_TENSORS(source));
    }
    if (axes[axis].count != 1 || digits[0].stride <= 0 || digits[0].stride % unit || strides->offset % unit)
        return false;
    const int64_t first = strides->offset / unit, step = digits[0].stride / unit;
    const int64_t end = first + (digits[0].size - 1) * step + 1;
    return end <= length &&
           ulna_bypass(run, layer, ulna_add_slice(run, layer, layer->name, source, axis, first, end, step));
}

bool ulna_find_shuffle(ulna_optimizer *run, ulna_layer *layer)
{
    if (layer->output_count != 1)
        return false;
    const ulna_chain chain = ulna_chain_to(layer->outputs[0]);
    bool transposed = false;
    for (int length = 1; length <= chain.count; length++) {
        const ulna_layer *first = chain.outputs[length - 1]->producer;
        ulna_tensor *source = ulna_chain_source(&chain, length);
        ulna_strides strides;
        if (transposed && ulna_is_view(first) && source->shape.rank == layer->outputs[0]->shape.rank &&
            ulna_chain_strides(&chain, length, &strides) && rewrite_along_axis(run, layer, source, &strides))
            return true;
        transposed |= first->op == &ulna_op_transpose;
    }
    return false;
}
