/* Keypoint and centre-point detectors gather a few pixels from a map that a 1x1 convolution makes. Gathering
 * first gives the same bits, and leaves a fully connected layer of a few rows. */
#include "engine/layers/indexing.h"
#include "engine/layers/matmul.h"
#include "engine/optimize/passes.h"

bool ulna_gather_before_convolving(ulna_optimizer *run, ulna_layer *layer)
{
    if (layer->op != &ulna_op_gather_nd || !ulna_is_inferred(layer) ||
        ((const ulna_gather_params *)layer->params)->batch_axes || !ulna_keeps_encoding(layer))
        return false;
    const ulna_tensor *map = layer->inputs[0];
    const ulna_layer *convolution = map->producer;
    ulna_tensor *places = layer->inputs[1];
    if (!ulna_is_pointwise(convolution) || !ulna_sole_reader(map) ||
        places->shape.dims[places->shape.rank - 1] != 3 ||
        ulna_tensor_count(layer->outputs[0]) > ulna_tensor_count(map) / 2)
        return false;
    ulna_tensor *weights = convolution->inputs[1];
    ulna_tensor *pixels = ulna_graph_apply(run->graph, layer, layer->name, layer->op, layer->params,
                                           ULNA_TENSORS(convolution->inputs[0], places));
    weights = ulna_add_reshape(run, layer, weights,
                               &(ulna_shape){2, {weights->shape.dims[0], weights->shape.dims[3]}});
    const ulna_fully_connected_params params = {true, *ulna_fused_clamp(convolution)};
    return ulna_rewrite(run, layer, convolution->name, &ulna_op_fully_connected, &params,
                        ULNA_TENSORS(pixels, weights, convolution->inputs[2]));
}
