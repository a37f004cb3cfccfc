#include "backends/cpu/post_ops.h"

#include <math.h>

#include "engine/layers/convolution.h"
#include "engine/layers/matmul.h"

static ulna_clamp clamp_of(const ulna_layer *layer)
{
    if (layer->op == &ulna_op_batch_matmul)
        return (ulna_clamp)ULNA_NO_CLAMP;
    if (layer->op == &ulna_op_fully_connected)
        return ((const ulna_fully_connected_params *)layer->params)->clamp;
    return ((const ulna_convolution_params *)layer->params)->clamp;
}

static void fuse_add(const ulna_compiler *compiler, ulna_post_ops *post_ops)
{
    const ulna_layer *add = ulna_cpu_sole_consumer(compiler, post_ops->end);
    if (!add || add->op != &ulna_op_binary || ulna_cpu_binary_of(compiler->kernels, add, &post_ops->sum) ||
        post_ops->sum.function != ULNA_BINARY_ADD)
        return;
    const bool result_is_second = add->inputs[1] == post_ops->output;
    const ulna_tensor *addend = result_is_second ? add->inputs[0] : add->inputs[1];
    const size_t count = ulna_tensor_count(post_ops->output);
    if (ulna_tensor_count(addend) != count || ulna_tensor_count(add->outputs[0]) != count)
        return;
    post_ops->sum.quants[0] = ulna_byte_quant_of(post_ops->output);
    post_ops->sum.quants[1] = ulna_byte_quant_of(addend);
    post_ops->addend = addend;
    post_ops->output = add->outputs[0];
    post_ops->end++;
    post_ops->kernel_adds = ulna_is_f32(post_ops->output) && post_ops->epilogue.clamp.min == -INFINITY &&
                            post_ops->epilogue.clamp.max == INFINITY;
    if (post_ops->kernel_adds)
        post_ops->epilogue = post_ops->sum.epilogue;
}

ulna_post_ops ulna_post_ops_of(const ulna_compiler *compiler, size_t index, bool may_add)
{
    const ulna_layer *layer = compiler->layers[index];
    ulna_post_ops post_ops = {.end = index + 1,
                              .output = layer->outputs[0],
                              .epilogue = ulna_epilogue_of(layer->outputs[0], clamp_of(layer))};
    if (may_add)
        fuse_add(compiler, &post_ops);
    post_ops.end = ulna_map_fuse(compiler, post_ops.end, post_ops.output, true, &post_ops.activation);
    post_ops.output = compiler->layers[post_ops.end - 1]->outputs[0];
    return post_ops;
}

void ulna_post_ops_apply(const ulna_post_ops *post_ops, uint8_t *y, const uint8_t *addend, size_t count)
{
    if (post_ops->addend && !post_ops->kernel_adds)
        ulna_cpu_binary_apply(&post_ops->sum, y, addend, y, count);
    ulna_map_apply(&post_ops->activation, y, y, count);
}

void ulna_post_ops_allow_overwrite(const ulna_post_ops *post_ops, ulna_step *step)
{
    step->may_overwrite = post_ops->kernel_adds ? post_ops->addend : NULL;
}

void ulna_post_ops_set_flip(ulna_post_ops *post_ops, uint8_t flip)
{
    if (post_ops->activation.kind != ULNA_MAP_NONE) {
        for (int i = 0; i < 256; i++)
            post_ops->activation.table[i] ^= flip ^ ulna_byte_quant_of(post_ops->output).flip;
    } else if (post_ops->addend) {
        post_ops->sum.epilogue.flip = flip;
    } else {
        post_ops->epilogue.flip = flip;
    }
}
