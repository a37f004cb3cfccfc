/* Two transposes in a row become one or none, also when views lie between them. */
#include "engine/layers/movement.h"
#include "engine/layers/shape.h"
#include "engine/optimize/passes.h"
#include "engine/optimize/strides.h"

bool ulna_merge_transposes(ulna_optimizer *run, ulna_layer *layer)
{
    ulna_axes first, second;
    if (!ulna_is_transpose(layer, &second))
        return false;
    const ulna_layer *earlier = layer->inputs[0]->producer;
    if (!ulna_is_transpose(earlier, &first) || first.count != second.count || !ulna_keeps_encoding(earlier) ||
        !ulna_keeps_encoding(layer))
        return false;
    ulna_transpose_params both = {{second.count}};
    for (int i = 0; i < second.count; i++)
        both.order.values[i] = first.values[second.values[i]];
    if (ulna_is_identity_order(&both.order))
        return ulna_bypass(run, layer, earlier->inputs[0]);
    return ulna_rewrite(run, layer, layer->name, &ulna_op_transpose, &both, earlier->inputs, 1);
}

/* The digits, sorted by stride, are the source's axes. */
static ulna_tensor *transpose_digits(ulna_optimizer *run, ulna_layer *layer, ulna_tensor *source,
                                     const ulna_strides *strides)
{
    ulna_axes order = {strides->count};
    ulna_shape shape = {strides->count};
    for (int i = 0; i < strides->count; i++) {
        for (int j = 0; j < strides->count; j++)
            order.values[i] += strides->at[j].stride > strides->at[i].stride;
        shape.dims[order.values[i]] = strides->at[i].size;
    }
    return ulna_add_transpose(run, layer, layer->name, ulna_add_reshape(run, layer, source, &shape), &order);
}

bool ulna_compose_transposes(ulna_optimizer *run, ulna_layer *layer)
{
    if (layer->op != &ulna_op_transpose)
        return false;
    const ulna_chain chain = ulna_chain_to(layer->outputs[0]);
    int length = 1;
    while (length < chain.count && ulna_is_view(chain.outputs[length]->producer))
        length++;
    ulna_strides strides;
    if (length >= chain.count || chain.outputs[length]->producer->op != &ulna_op_transpose)
        return false;
    length++;
    if (!ulna_chain_strides(&chain, length, &strides) || strides.count > ULNA_MAX_RANK)
        return false;
    ulna_tensor *source = ulna_chain_source(&chain, length);
    return ulna_rewrite_as_reshape(
        run, layer, strides.count > 1 ? transpose_digits(run, layer, source, &strides) : source);
}
