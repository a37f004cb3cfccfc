/* A convolution with a group for each of several input channels is a depthwise one. */
#include "engine/layers/convolution.h"
#include "engine/layers/pooling.h"
#include "engine/optimize/passes.h"

enum { LOOKBACK = 8 };

/* The length of the last axis, or 0. Without shapes, the weights of an earlier layer may tell. */
static int64_t channels_of(const ulna_tensor *tensor)
{
    if (ulna_has_shape(tensor))
        return tensor->shape.rank ? tensor->shape.dims[tensor->shape.rank - 1] : 0;
    const ulna_layer *layer = tensor->producer;
    for (int steps = 0;
         steps < LOOKBACK && layer && (layer->op == &ulna_op_unary || layer->op == &ulna_op_pooling2d);
         steps++)
        layer = layer->inputs[0]->producer;
    const int axis = layer ? ulna_weights_axis(layer) : -1;
    return axis < 0 ? 0 : layer->inputs[1]->shape.dims[axis];
}

bool ulna_find_depthwise(ulna_optimizer *run, ulna_layer *layer)
{
    if (layer->op != &ulna_op_convolution2d || ulna_weights_axis(layer) < 0)
        return false;
    ulna_tensor *x = layer->inputs[0], *weights = layer->inputs[1];
    if (weights->shape.dims[3] != 1 || channels_of(x) < 2)
        return false;
    weights = ulna_add_transpose(run, layer, weights->name, weights, &(ulna_axes){4, {3, 1, 2, 0}});
    return ulna_rewrite(run, layer, layer->name, &ulna_op_depthwise_convolution2d, layer->params,
                        ULNA_TENSORS(x, weights, layer->inputs[2]));
}
