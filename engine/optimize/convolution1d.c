/* A one-dimensional convolution runs on an image of one row. The activations, residual adds and pads between
 * two of them do so too, so that no view separates them from the convolutions that can fuse them. */
#include "engine/layers/movement.h"
#include "engine/layers/shape.h"
#include "engine/optimize/passes.h"

/* From [batch, length, channels]. */
static ulna_shape as_image(const ulna_shape *row)
{
    return (ulna_shape){4, {row->dims[0], 1, row->dims[1], row->dims[2]}};
}

static bool is_view_of_image(ulna_optimizer *run, const ulna_tensor *tensor)
{
    const ulna_layer *view = tensor->producer;
    const ulna_shape image = as_image(&tensor->shape);
    return view && ulna_is_view(view) && ulna_shape_equal(&view->inputs[0]->shape, &image) &&
           ulna_state_of(run, tensor)->channels_last;
}

bool ulna_keep_1d_as_image(ulna_optimizer *run, ulna_layer *layer)
{
    const bool adds = ulna_is_binary(layer, ULNA_BINARY_ADD), pads = layer->op == &ulna_op_pad;
    if ((!adds && !pads && layer->op != &ulna_op_unary) || !ulna_is_inferred(layer) ||
        layer->outputs[0]->quant.channels)
        return false;
    const size_t count = adds ? 2 : 1;
    bool follows_image = false;
    for (size_t i = 0; i < count; i++) {
        if (layer->inputs[i]->shape.rank != 3 || layer->inputs[i]->quant.channels)
            return false;
        follows_image |= is_view_of_image(run, layer->inputs[i]);
    }
    if (!follows_image)
        return false;

    ulna_tensor *images[2];
    for (size_t i = 0; i < count; i++) {
        const ulna_shape image = as_image(&layer->inputs[i]->shape);
        images[i] = ulna_add_reshape(run, layer, layer->inputs[i], &image);
    }
    ulna_layer *clone = ulna_clone(run, layer, layer, NULL);
    if (!clone)
        return false;
    for (size_t i = 0; i < count; i++)
        ulna_rewire(run, clone, i, images[i]);
    if (pads) {
        const ulna_pad_amounts by = ulna_pad_amounts_of(layer);
        const int64_t amounts[] = {by.before[0], by.after[0],  0,          0, by.before[1],
                                   by.after[1],  by.before[2], by.after[2]};
        ulna_rewire(run, clone, 1, ulna_graph_integers(run->graph, amounts, ULNA_COUNT(amounts)));
        ulna_rewire(run, clone, 3, NULL);
    }
    return ulna_rewrite_as_reshape(run, layer, clone->outputs[0]);
}
