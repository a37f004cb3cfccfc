/* Binary layers that have a cheaper form. */
#include "engine/layers/resize.h"
#include "engine/layers/rules.h"
#include "engine/layers/shape.h"
#include "engine/optimize/passes.h"

static bool broadcast_to(const ulna_shape *a, const ulna_shape *b, const ulna_shape *result)
{
    ulna_shape both = *a;
    ulna_error unused;
    return ulna_broadcast(&both, b, &unused) == ULNA_OK && ulna_shape_equal(&both, result);
}

/* A resize of a single pixel repeats it. */
static bool only_repeats(const ulna_layer *layer)
{
    if (layer->op != &ulna_op_resize)
        return layer->op == &ulna_op_broadcast;
    const ulna_tensor *x = layer->inputs[0];
    return ulna_is_fp32_or_fp16(x) && x->shape.dims[1] == 1 && x->shape.dims[2] == 1;
}

static bool drop_broadcast(ulna_optimizer *run, ulna_layer *layer, size_t side)
{
    const ulna_layer *broadcast = layer->inputs[side]->producer;
    return broadcast && ulna_is_inferred(layer) && only_repeats(broadcast) &&
           ulna_keeps_encoding(broadcast) &&
           broadcast_to(&broadcast->inputs[0]->shape, &layer->inputs[1 - side]->shape,
                        &layer->outputs[0]->shape) &&
           ulna_rewire(run, layer, side, broadcast->inputs[0]);
}

/* The operand of the unary layer that does the same, or NULL. */
static ulna_tensor *as_unary(const ulna_layer *layer, ulna_unary_params *unary)
{
    double value = 0;
    const bool is_max = ulna_is_plain_binary(layer, ULNA_BINARY_MAX);
    if (is_max || ulna_is_plain_binary(layer, ULNA_BINARY_MIN)) {
        ulna_tensor *x = ulna_match_any_scalar(layer, &value);
        *unary = (ulna_unary_params){ULNA_UNARY_CLAMP, is_max ? (float)value : -INFINITY,
                                     is_max ? INFINITY : (float)value};
        return isnan(value) ? NULL : x;
    }
    *unary = (ulna_unary_params){ULNA_UNARY_SQUARE};
    if (ulna_is_plain_binary(layer, ULNA_BINARY_POW))
        return ulna_match_scalar(layer, 1, &value) && value == 2 ? layer->inputs[0] : NULL;
    return ulna_is_plain_binary(layer, ULNA_BINARY_MUL) && layer->inputs[0] == layer->inputs[1]
               ? layer->inputs[0]
               : NULL;
}

bool ulna_simplify_arithmetic(ulna_optimizer *run, ulna_layer *layer)
{
    if (layer->op != &ulna_op_binary)
        return false;
    if (drop_broadcast(run, layer, 0) || drop_broadcast(run, layer, 1))
        return true;
    ulna_unary_params unary;
    ulna_tensor *x = as_unary(layer, &unary);
    return x && ulna_is_fp32_or_fp16(x) && x->type == layer->outputs[0]->type &&
           ulna_rewrite(run, layer, layer->name, &ulna_op_unary, &unary, ULNA_TENSORS(x));
}
