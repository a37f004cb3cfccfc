/* Views cost nothing to run, but they stand between layers that could be fused. */
#include "engine/graph/element.h"
#include "engine/layers/shape.h"
#include "engine/optimize/passes.h"

/* Such a pair lies between one-dimensional layers, and must go before shapes are known. */
static bool undoes_squeeze(const ulna_layer *layer)
{
    const ulna_layer *squeeze =
        layer->op == &ulna_op_unsqueeze ? ulna_made_by(layer->inputs[0], &ulna_op_squeeze) : NULL;
    return squeeze && !ulna_has_shape(squeeze->inputs[0]) && ulna_keeps_encoding(squeeze) &&
           ulna_keeps_encoding(layer) && ulna_is_constant(layer->inputs[1]) &&
           ulna_tensor_count(layer->inputs[1]) && ulna_same_values(layer->inputs[1], squeeze->inputs[1]);
}

bool ulna_simplify_views(ulna_optimizer *run, ulna_layer *layer)
{
    if (undoes_squeeze(layer))
        return ulna_bypass(run, layer, layer->inputs[0]->producer->inputs[0]);
    ulna_axes order;
    const bool transposes = ulna_is_transpose(layer, &order);
    if ((!transposes && !ulna_is_view(layer)) || !ulna_is_inferred(layer) || !ulna_keeps_encoding(layer))
        return false;
    ulna_tensor *x = layer->inputs[0];
    if (transposes)
        return !ulna_moves_data(&x->shape, &order) && ulna_rewrite_as_reshape(run, layer, x);
    return x->producer && ulna_is_view(x->producer) && ulna_keeps_encoding(x->producer) &&
           ulna_rewrite_as_reshape(run, layer, x->producer->inputs[0]);
}

/* Without shapes, this is known of the squeeze that ends a one-dimensional convolution. */
static bool keeps_last_axis(const ulna_layer *view)
{
    const ulna_shape *from = &view->inputs[0]->shape, *to = &view->outputs[0]->shape;
    if (ulna_is_inferred(view))
        return from->rank && to->rank && from->dims[from->rank - 1] == to->dims[to->rank - 1];
    const ulna_tensor *axes = view->op == &ulna_op_squeeze ? view->inputs[1] : NULL;
    if (!ulna_is_constant(axes) || axes->type != ULNA_INT64 || ulna_tensor_count(axes) != 1 ||
        !view->inputs[0]->producer->op->is_spatial)
        return false;
    const int64_t axis = ulna_get_integer(axes->type, axes->data, 0);
    return axis == 1 || axis == 2;
}

/* A constant along the last axis that gives the result no new elements or axes. */
static bool is_channel_vector(const ulna_tensor *operand, const ulna_layer *view)
{
    if (!operand->data || operand->quant.channels || !keeps_last_axis(view))
        return false;
    const ulna_layer *source = view->inputs[0]->producer;
    const ulna_shape *shape = &operand->shape;
    const int64_t count = (int64_t)ulna_tensor_count(operand);
    const int64_t channels = source->inputs[1]->shape.dims[ulna_weights_axis(source)];
    if (shape->rank > (ulna_is_inferred(view) ? view->outputs[0]->shape.rank : 3))
        return false;
    return count == 1 || (count == channels && shape->dims[shape->rank - 1] == count);
}

/* The view of a convolution's or a fully connected layer's output that only this tensor comes from. */
static const ulna_layer *view_of_product(const ulna_tensor *tensor)
{
    const ulna_layer *view = tensor->producer;
    if (!view || !ulna_is_view(view) || !ulna_sole_reader(tensor) || !ulna_keeps_encoding(view))
        return NULL;
    const ulna_tensor *x = view->inputs[0];
    return x->producer && ulna_sole_reader(x) && ulna_weights_axis(x->producer) >= 0 ? view : NULL;
}

/* An activation, or arithmetic for each channel, moves next to the layer that can fuse it. */
bool ulna_hoist_over_view(ulna_optimizer *run, ulna_layer *layer)
{
    const bool is_binary = layer->op == &ulna_op_binary;
    if ((!is_binary && layer->op != &ulna_op_unary) || layer->outputs[0]->quant.channels)
        return false;
    const size_t side = is_binary && layer->inputs[0]->data ? 1 : 0;
    const ulna_layer *view = view_of_product(layer->inputs[side]);
    if (!view || (is_binary && !is_channel_vector(layer->inputs[1 - side], view)))
        return false;
    ulna_tensor *operand = is_binary ? layer->inputs[1 - side] : NULL;
    if (operand && operand->shape.rank > 1)
        operand =
            ulna_add_reshape(run, layer, operand, &(ulna_shape){1, {(int64_t)ulna_tensor_count(operand)}});
    ulna_layer *early = ulna_clone(run, layer, layer, NULL);
    ulna_layer *late = ulna_clone(run, layer, view, layer->outputs[0]);
    if (!early || !late)
        return false;
    ulna_rewire(run, early, side, view->inputs[0]);
    if (is_binary)
        ulna_rewire(run, early, 1 - side, operand);
    ulna_rewire(run, late, 0, early->outputs[0]);
    return ulna_discard(run, layer);
}
