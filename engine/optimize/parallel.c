/* The sum of two like float products of one tensor is one product, with the sum of their weights. Networks
 * such as MobileOne are trained with several such branches in each block, and often exported with them. */
#include "engine/optimize/passes.h"

enum { WEIGHTS = 1, BIAS };

static size_t channels_of(const ulna_layer *product)
{
    return (size_t)product->inputs[WEIGHTS]->shape.dims[ulna_weights_axis(product)];
}

/* The product with constant weights that makes this tensor for its only reader, or NULL. */
static const ulna_layer *linear_producer(const ulna_tensor *y)
{
    const ulna_layer *product = y->producer;
    if (!product || !ulna_sole_reader(y) || y->type != ULNA_FLOAT32 || ulna_weights_axis(product) < 0 ||
        !ulna_is_unbounded(*ulna_fused_clamp(product)) || !ulna_is_float_constant(product->inputs[WEIGHTS]) ||
        !ulna_tensor_count(product->inputs[WEIGHTS]))
        return NULL;
    const ulna_tensor *bias = product->inputs[BIAS];
    return !bias || (ulna_is_float_constant(bias) && ulna_tensor_count(bias) == channels_of(product))
               ? product
               : NULL;
}

static bool differ_only_in_weights(const ulna_layer *a, const ulna_layer *b)
{
    if (a->op != b->op || a->input_count != b->input_count || a->inputs[0] != b->inputs[0] ||
        !ulna_shape_equal(&a->inputs[WEIGHTS]->shape, &b->inputs[WEIGHTS]->shape))
        return false;
    for (size_t i = BIAS + 1; i < a->input_count; i++)
        if (!ulna_same_values(a->inputs[i], b->inputs[i]))
            return false;
    return ulna_same_params(a, b);
}

/* Either may be absent. */
static ulna_tensor *sum_of(ulna_optimizer *run, ulna_tensor *a, ulna_tensor *b)
{
    if (!a || !b)
        return a ? a : b;
    ulna_tensor *sum = ulna_graph_constant(run->graph, a->name, ULNA_FLOAT32, &a->shape, NULL);
    for (size_t i = 0, count = sum ? ulna_tensor_count(sum) : 0; i < count; i++)
        ((float *)sum->data)[i] = ((const float *)a->data)[i] + ((const float *)b->data)[i];
    return sum;
}

bool ulna_merge_parallel_products(ulna_optimizer *run, ulna_layer *layer)
{
    if (!ulna_is_binary(layer, ULNA_BINARY_ADD) || layer->outputs[0]->type != ULNA_FLOAT32)
        return false;
    const ulna_layer *a = linear_producer(layer->inputs[0]), *b = linear_producer(layer->inputs[1]);
    if (!a || !b || !differ_only_in_weights(a, b) || !ulna_reserve_weights(run, a->inputs[WEIGHTS]) ||
        !ulna_reserve_bytes(run, channels_of(a) * sizeof(float)))
        return false;
    ulna_layer *merged = ulna_clone(run, layer, a, layer->outputs[0]);
    if (merged)
        *ulna_fused_clamp(merged) = *ulna_fused_clamp(layer);
    ulna_rewire(run, merged, WEIGHTS, sum_of(run, a->inputs[WEIGHTS], b->inputs[WEIGHTS]));
    ulna_rewire(run, merged, BIAS, sum_of(run, a->inputs[BIAS], b->inputs[BIAS]));
    return ulna_discard(run, layer);
}
