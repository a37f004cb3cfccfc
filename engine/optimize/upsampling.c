/* A 1x1 convolution mixes channels and a resize mixes places, both linearly, so in float they can swap. The
 * convolution then works on the small image. Decoders often concatenate the upsampled image with others
 * first: then its share of the weights goes ahead, and the two results are added. */
#include "engine/layers/convolution.h"
#include "engine/layers/movement.h"
#include "engine/layers/resize.h"
#include "engine/optimize/passes.h"

/* With fewer channels, the multiplications saved do not pay for resizing and adding the result. */
enum { MIN_CHANNELS = 32 };

/* Splitting needs shapes, so with free axes each plan has its own parts of the weights. */
enum { MAX_SPLIT_BYTES = 2 << 20 };

static bool is_upsampled(const ulna_tensor *tensor)
{
    const ulna_layer *resize = ulna_made_by(tensor, &ulna_op_resize);
    return resize && ulna_sole_reader(tensor) && tensor->shape.dims[3] >= MIN_CHANNELS &&
           ulna_tensor_count(tensor) / 2 >= ulna_tensor_count(resize->inputs[0]);
}

static ulna_tensor *convolve(ulna_optimizer *run, ulna_layer *layer, ulna_tensor *x, ulna_tensor *weights,
                             ulna_tensor *bias, ulna_clamp clamp)
{
    const ulna_convolution_params params = {ULNA_PLAIN_WINDOW, clamp};
    return ulna_graph_apply(run->graph, layer, layer->name, layer->op, &params,
                            ULNA_TENSORS(x, weights, bias));
}

static ulna_tensor *resize_like(ulna_optimizer *run, ulna_layer *before, const ulna_layer *resize,
                                ulna_tensor *x)
{
    /* A list for all four axes would demand the old number of channels. */
    ulna_tensor *sizes = resize->inputs[1];
    if (ulna_tensor_count(sizes) == 4)
        sizes = ulna_add_slice(run, before, sizes->name,
                               ulna_add_reshape(run, before, sizes, &(ulna_shape){1, {4}}), 0, 1, 3, 1);
    return ulna_graph_apply(run->graph, before, resize->name, resize->op, resize->params,
                            ULNA_TENSORS(x, sizes, ulna_layer_input(resize, 2)));
}

static bool swap(ulna_optimizer *run, ulna_layer *layer)
{
    const ulna_layer *resize = layer->inputs[0]->producer;
    const ulna_clamp clamp = *ulna_fused_clamp(layer), no_clamp = ULNA_NO_CLAMP;
    const bool clamps_early = ulna_is_unbounded(clamp) ||
                              ((const ulna_resize_params *)resize->params)->method == ULNA_RESIZE_NEAREST;
    ulna_tensor *small = convolve(run, layer, resize->inputs[0], layer->inputs[1], layer->inputs[2],
                                  clamps_early ? clamp : no_clamp);
    ulna_tensor *large = resize_like(run, layer, resize, small);
    const ulna_unary_params late = {ULNA_UNARY_CLAMP, clamp.min, clamp.max};
    return clamps_early ? ulna_bypass(run, layer, large)
                        : ulna_rewrite(run, layer, layer->name, &ulna_op_unary, &late, &large, 1);
}

static ulna_tensor *weights_between(ulna_optimizer *run, ulna_layer *layer, int64_t first, int64_t end)
{
    return ulna_add_slice(run, layer, layer->inputs[1]->name, layer->inputs[1], 3, first, end, 1);
}

static ulna_tensor *join_channels(ulna_optimizer *run, ulna_layer *before, const char *name,
                                  ulna_tensor *const *parts, size_t count)
{
    return parts ? ulna_graph_apply(run->graph, before, name, &ulna_op_concat, &(ulna_axis_params){3}, parts,
                                    count)
                 : NULL;
}

/* Input `part` of the concat is upsampled, and starts at channel `first`. */
static bool split(ulna_optimizer *run, ulna_layer *layer, const ulna_layer *concat, size_t part,
                  int64_t first)
{
    const ulna_layer *resize = concat->inputs[part]->producer;
    const int64_t end = first + concat->inputs[part]->shape.dims[3];
    const ulna_clamp no_clamp = ULNA_NO_CLAMP;
    ulna_tensor *small =
        convolve(run, layer, resize->inputs[0], weights_between(run, layer, first, end), NULL, no_clamp);
    ulna_tensor *large = resize_like(run, layer, resize, small);

    ulna_tensor **others = ulna_graph_array(run->graph, concat->input_count, sizeof(ulna_tensor *));
    for (size_t i = 0; others && i + 1 < concat->input_count; i++)
        others[i] = concat->inputs[i < part ? i : i + 1];
    ulna_tensor *x = join_channels(run, layer, concat->name, others, concat->input_count - 1);
    ulna_tensor *sides[] = {weights_between(run, layer, 0, first),
                            weights_between(run, layer, end, INT64_MAX)};
    ulna_tensor *weights = join_channels(run, layer, layer->inputs[1]->name, sides, 2);
    ulna_tensor *rest = convolve(run, layer, x, weights, layer->inputs[2], no_clamp);
    const ulna_binary_params add = {ULNA_BINARY_ADD, *ulna_fused_clamp(layer)};
    return ulna_rewrite(run, layer, layer->name, &ulna_op_binary, &add, ULNA_TENSORS(rest, large));
}

bool ulna_convolve_before_upsampling(ulna_optimizer *run, ulna_layer *layer)
{
    if (!ulna_is_pointwise(layer) || !ulna_is_float_constant(layer->inputs[1]))
        return false;
    const ulna_tensor *x = layer->inputs[0];
    if (is_upsampled(x))
        return swap(run, layer);
    const ulna_layer *concat = ulna_made_by(x, &ulna_op_concat);
    if (!concat || !ulna_sole_reader(x) || ulna_tensor_bytes(layer->inputs[1]) > MAX_SPLIT_BYTES)
        return false;
    int64_t first = 0;
    for (size_t i = 0; i < concat->input_count; i++) {
        /* Only a concat of channels has parts with fewer of them. */
        if (concat->inputs[i]->shape.dims[3] < x->shape.dims[3] && is_upsampled(concat->inputs[i]))
            return split(run, layer, concat, i, first);
        first += concat->inputs[i]->shape.dims[3];
    }
    return false;
}
