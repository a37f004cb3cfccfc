/* A float batch normalization with constant statistics becomes a multiply and an add, which affine.c folds
 * into a convolution before them. */
#include "engine/graph/element.h"
#include "engine/layers/normalize.h"
#include "engine/optimize/passes.h"

enum { SCALE = 1, OFFSET, MEAN, VARIANCE };

static bool has_constant_statistics(const ulna_layer *layer)
{
    for (size_t i = SCALE; i <= VARIANCE; i++) {
        const ulna_tensor *input = layer->inputs[i];
        if (!ulna_is_constant(input) || !ulna_is_fp32_or_fp16(input) ||
            ulna_tensor_count(input) != ulna_tensor_count(layer->inputs[SCALE]))
            return false;
    }
    return true;
}

static double statistic(const ulna_layer *layer, size_t input, size_t channel)
{
    return ulna_get_number(layer->inputs[input]->type, layer->inputs[input]->data, channel);
}

bool ulna_split_batch_norm(ulna_optimizer *run, ulna_layer *layer)
{
    if (layer->op != &ulna_op_batch_normalization || layer->inputs[0]->type != ULNA_FLOAT32 ||
        !ulna_keeps_encoding(layer) || !has_constant_statistics(layer))
        return false;
    const size_t channels = ulna_tensor_count(layer->inputs[SCALE]);
    if (channels > ULNA_MAX_TENSOR_BYTES / sizeof(float) ||
        !ulna_reserve_bytes(run, channels * sizeof(float)) ||
        !ulna_reserve_bytes(run, channels * sizeof(float)))
        return false;
    const ulna_shape shape = {1, {(int64_t)channels}};
    ulna_tensor *factors =
        ulna_graph_constant(run->graph, layer->inputs[SCALE]->name, ULNA_FLOAT32, &shape, NULL);
    ulna_tensor *terms =
        ulna_graph_constant(run->graph, layer->inputs[OFFSET]->name, ULNA_FLOAT32, &shape, NULL);
    if (!factors || !terms)
        return false;
    const double epsilon = ((const ulna_batch_normalization_params *)layer->params)->epsilon;
    for (size_t c = 0; c < channels; c++) {
        const double factor = statistic(layer, SCALE, c) / sqrt(statistic(layer, VARIANCE, c) + epsilon);
        ((float *)factors->data)[c] = (float)factor;
        ((float *)terms->data)[c] = (float)(statistic(layer, OFFSET, c) - statistic(layer, MEAN, c) * factor);
    }
    const ulna_binary_params mul = {ULNA_BINARY_MUL, ULNA_NO_CLAMP}, add = {ULNA_BINARY_ADD, ULNA_NO_CLAMP};
    ulna_tensor *scaled = ulna_graph_apply(run->graph, layer, layer->name, &ulna_op_binary, &mul,
                                           ULNA_TENSORS(layer->inputs[0], factors));
    return ulna_rewrite(run, layer, layer->name, &ulna_op_binary, &add, ULNA_TENSORS(scaled, terms));
}
