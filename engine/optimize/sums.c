/* What turns the integer sums of a dynamically quantized product into floats becomes one layer, so that they
 * are read once. It needs no shapes, which leaves less to do for each plan. */
#include "engine/layers/compressed.h"
#include "engine/layers/matmul.h"
#include "engine/optimize/passes.h"

enum { SUMS, OFFSETS, SCALES, BIAS };

static const ulna_layer *private_producer(const ulna_tensor *tensor)
{
    return ulna_sole_reader(tensor) ? tensor->producer : NULL;
}

static bool is_plain_int32(const ulna_tensor *tensor)
{
    return tensor->type == ULNA_INT32 && !ulna_is_quantized(tensor);
}

/* For cast(sums - offsets), the subtraction; or NULL. The sums of a convolution are left alone, since their
 * layout may still change. */
static const ulna_layer *difference_behind(const ulna_tensor *floats)
{
    const ulna_layer *cast = private_producer(floats);
    const ulna_layer *sub = cast && cast->op == &ulna_op_cast ? private_producer(cast->inputs[0]) : NULL;
    const bool matches = sub && ulna_is_plain_binary(sub, ULNA_BINARY_SUB) &&
                         is_plain_int32(sub->inputs[0]) && is_plain_int32(sub->inputs[1]) &&
                         is_plain_int32(sub->outputs[0]) &&
                         ulna_made_by(sub->inputs[0], &ulna_op_fully_connected);
    return matches ? sub : NULL;
}

static bool fuse_side(ulna_optimizer *run, ulna_layer *layer, size_t side)
{
    ulna_tensor *other = layer->inputs[1 - side];
    if (ulna_is_plain_binary(layer, ULNA_BINARY_MUL)) {
        const ulna_layer *sub = difference_behind(layer->inputs[side]);
        return sub && ulna_rewrite(run, layer, layer->name, &ulna_op_dequantize_sums, NULL,
                                   ULNA_TENSORS(sub->inputs[0], sub->inputs[1], other));
    }
    const ulna_layer *real = private_producer(layer->inputs[side]);
    return ulna_is_plain_binary(layer, ULNA_BINARY_ADD) && real && real->op == &ulna_op_dequantize_sums &&
           !ulna_layer_input(real, BIAS) &&
           ulna_rewrite(run, layer, real->name, real->op, NULL,
                        ULNA_TENSORS(real->inputs[SUMS], real->inputs[OFFSETS], real->inputs[SCALES], other));
}

bool ulna_fuse_sums(ulna_optimizer *run, ulna_layer *layer)
{
    if (run->keeps_plain_layers || layer->op != &ulna_op_binary || layer->inputs[0]->type != ULNA_FLOAT32 ||
        layer->inputs[1]->type != ULNA_FLOAT32 || layer->outputs[0]->type != ULNA_FLOAT32)
        return false;
    return fuse_side(run, layer, 0) || fuse_side(run, layer, 1);
}
