/* What older converters spell with batch_to_space: a dilated convolution, and depth_to_space. */
#include "engine/layers/convolution.h"
#include "engine/layers/movement.h"
#include "engine/optimize/passes.h"

enum { MAX_LENGTH = 1 << 20 };

static bool read_lengths(const ulna_tensor *tensor, int count, int32_t *lengths)
{
    ulna_axes list;
    if (!ulna_read_constant_list(tensor, &list) || list.count != count)
        return false;
    for (int i = 0; i < count; i++) {
        lengths[i] = list.values[i];
        if (lengths[i] < 0 || lengths[i] > MAX_LENGTH)
            return false;
    }
    return true;
}

static bool undo_dilation(ulna_optimizer *run, ulna_layer *layer, const int32_t block[2],
                          const int32_t crops[4])
{
    const ulna_layer *convolution = layer->inputs[0]->producer;
    if (convolution->op != &ulna_op_convolution2d && convolution->op != &ulna_op_depthwise_convolution2d)
        return false;
    const ulna_layer *batching = ulna_made_by(convolution->inputs[0], &ulna_op_space_to_batch);
    int32_t first_block[2], pads[4];
    if (!batching || !ulna_keeps_encoding(batching) || !read_lengths(batching->inputs[1], 2, first_block) ||
        !read_lengths(batching->inputs[2], 4, pads))
        return false;
    ulna_convolution_params params = *(const ulna_convolution_params *)convolution->params;
    ulna_window *window = &params.window;
    for (int i = 0; i < 4; i++) {
        if (window->pad[i] || pads[i] < crops[i])
            return false;
        window->pad[i] = pads[i] - crops[i];
    }
    for (int i = 0; i < 2; i++) {
        if (block[i] != first_block[i] || window->stride[i] != 1 || window->dilation[i] != 1)
            return false;
        window->dilation[i] = block[i];
    }
    return window->padding == ULNA_PADDING_EXPLICIT &&
           ulna_rewrite(run, layer, convolution->name, convolution->op, &params,
                        ULNA_TENSORS(batching->inputs[0], convolution->inputs[1], convolution->inputs[2]));
}

/* The channels of one image, moved to the batch axis and spread out into one channel. */
static bool find_depth_to_space(ulna_optimizer *run, ulna_layer *layer, const int32_t block[2],
                                const int32_t crops[4])
{
    const ulna_layer *transpose = layer->inputs[0]->producer;
    ulna_axes order;
    if (!ulna_is_inferred(layer) || !ulna_is_transpose(transpose, &order) ||
        !ulna_keeps_encoding(transpose) || order.count != 4)
        return false;
    const int64_t *dims = layer->inputs[0]->shape.dims;
    return order.values[0] == 3 && order.values[1] == 1 && order.values[2] == 2 && block[0] == block[1] &&
           !(crops[0] || crops[1] || crops[2] || crops[3]) && dims[3] == 1 &&
           dims[0] == (int64_t)block[0] * block[1] &&
           ulna_rewrite(run, layer, layer->name, &ulna_op_depth_to_space,
                        &(ulna_block_params){block[0], false}, transpose->inputs, 1);
}

bool ulna_undo_batching(ulna_optimizer *run, ulna_layer *layer)
{
    int32_t block[2], crops[4];
    return layer->op == &ulna_op_batch_to_space && layer->inputs[0]->producer &&
           ulna_sole_reader(layer->inputs[0]) && ulna_keeps_encoding(layer) &&
           read_lengths(layer->inputs[1], 2, block) && read_lengths(layer->inputs[2], 4, crops) &&
           (undo_dilation(run, layer, block, crops) || find_depth_to_space(run, layer, block, crops));
}
