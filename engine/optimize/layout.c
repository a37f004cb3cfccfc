/* Importers wrap each spatial layer of a channels-first network in transposes. This pass moves a transpose
 * past the layer that reads it, so that it travels on until it meets its inverse or the end of the graph.
 * The order of the transpose gives the rank, so no shape needs to be known. permute.c adapts each layer. */
#include <string.h>

#include "engine/layers/indexing.h"
#include "engine/layers/movement.h"
#include "engine/layers/shape.h"
#include "engine/optimize/passes.h"
#include "engine/optimize/permute.h"

enum { LOOKAHEAD = 64 }; /* uses */

static bool reads_as_data(const ulna_use *use)
{
    return use->index < ulna_permuted_inputs(use->layer);
}

static bool leads_to_transpose(const ulna_layer *start)
{
    const ulna_layer *queue[LOOKAHEAD + 1] = {start};
    size_t count = 1, seen = 0;
    for (size_t next = 0; next < count; next++) {
        const ulna_layer *layer = queue[next];
        for (size_t i = 0; i < ULNA_MIN(layer->output_count, LOOKAHEAD) && layer->op != &ulna_op_shape; i++) {
            for (const ulna_use *use = layer->outputs[i]->uses; use && seen < LOOKAHEAD;
                 use = use->next, seen++) {
                if (use->layer->op == &ulna_op_transpose)
                    return true;
                if (reads_as_data(use))
                    queue[count++] = use->layer;
            }
        }
    }
    return false;
}

/* True when every reader can do without the transposed tensor. */
static bool may_vanish(const ulna_tensor *tensor)
{
    size_t seen = 0;
    for (const ulna_use *use = tensor->uses; use && seen < LOOKAHEAD; use = use->next, seen++)
        if (use->layer->op != &ulna_op_transpose && !reads_as_data(use))
            return false;
    return !tensor->output_uses;
}

static bool is_transposed_by(const ulna_tensor *tensor, const ulna_axes *order)
{
    ulna_axes own;
    return ulna_is_transpose(tensor->producer, &own) && ulna_keeps_encoding(tensor->producer) &&
           own.count == order->count &&
           memcmp(own.values, order->values, (size_t)own.count * sizeof own.values[0]) == 0;
}

/* The shape with axes of length 1 before it, up to `rank`. */
static ulna_shape at_rank(const ulna_shape *shape, int rank)
{
    ulna_shape wide = {rank};
    for (int i = 0; i < rank; i++)
        wide.dims[i] = i < rank - shape->rank ? 1 : shape->dims[i - rank + shape->rank];
    return wide;
}

typedef enum {
    OPERAND_TRANSPOSED,
    OPERAND_FREE,
    OPERAND_RESHAPED,
    OPERAND_COSTLY,
    OPERAND_UNFIT
} operand_kind;

/* What it takes to have an operand in the layout that `order` starts from. */
static operand_kind kind_of(const ulna_layer *layer, const ulna_tensor *operand, const ulna_axes *order)
{
    if (is_transposed_by(operand, order))
        return OPERAND_TRANSPOSED;
    const bool broadcasts = layer->op != &ulna_op_concat;
    const int rank = operand->shape.rank;
    if (operand->quant.channels || rank > order->count ||
        (broadcasts ? rank < 0 : rank >= 0 && rank < order->count))
        return OPERAND_UNFIT;
    if (operand->data || (rank >= 0 && broadcasts && ulna_tensor_count(operand) == 1))
        return OPERAND_FREE;
    if (rank >= 0) {
        const ulna_shape wide = at_rank(&operand->shape, order->count);
        const ulna_axes inverse = ulna_inverse_order(order);
        if (!ulna_moves_data(&wide, &inverse))
            return OPERAND_RESHAPED;
    }
    return OPERAND_COSTLY;
}

static bool is_worth_it(ulna_optimizer *run, const ulna_layer *layer, const ulna_layer *transpose,
                        const ulna_axes *order, bool costs_more)
{
    size_t kinds[OPERAND_UNFIT + 1] = {0};
    bool vanishes = true, is_sole_reader = true;
    for (size_t i = 0; i < ulna_permuted_inputs(layer); i++) {
        const operand_kind kind = kind_of(layer, layer->inputs[i], order);
        kinds[kind]++;
        is_sole_reader &= kind != OPERAND_TRANSPOSED || ulna_sole_reader(layer->inputs[i]);
        vanishes &= kind != OPERAND_TRANSPOSED || may_vanish(layer->inputs[i]);
        /* Where layouts meet, channels last wins. Otherwise two rewrites would undo each other. */
        if (kind == OPERAND_COSTLY && (ulna_state_of(run, layer->inputs[i])->channels_last ||
                                       !ulna_state_of(run, transpose->inputs[0])->channels_last))
            return false;
    }
    if (kinds[OPERAND_UNFIT] || ((kinds[OPERAND_RESHAPED] || kinds[OPERAND_COSTLY]) &&
                                 !ulna_moves_data(&transpose->inputs[0]->shape, order)))
        return false;
    if (kinds[OPERAND_COSTLY])
        return vanishes && kinds[OPERAND_COSTLY] <= kinds[OPERAND_TRANSPOSED] && leads_to_transpose(layer);
    return layer->op == &ulna_op_shape || (is_sole_reader && !costs_more) || leads_to_transpose(layer);
}

static ulna_tensor *untransposed(ulna_optimizer *run, ulna_layer *layer, ulna_tensor *operand,
                                 const ulna_axes *order)
{
    if (is_transposed_by(operand, order))
        return operand->producer->inputs[0];
    if (ulna_has_shape(operand) && ulna_tensor_count(operand) == 1)
        return operand;
    const char *name = operand->name;
    if (ulna_has_shape(operand) && operand->shape.rank < order->count) {
        const ulna_shape wide = at_rank(&operand->shape, order->count);
        operand = ulna_add_reshape(run, layer, operand, &wide);
    }
    const ulna_axes inverse = ulna_inverse_order(order);
    return ulna_add_transpose(run, layer, name, operand, &inverse);
}

static ulna_tensor *restore_layout(ulna_optimizer *run, ulna_layer *layer, const char *name,
                                   ulna_tensor *result, const ulna_axes *order)
{
    if (layer->op == &ulna_op_shape)
        return ulna_graph_apply(run->graph, layer, layer->name, &ulna_op_gather, &(ulna_gather_params){0},
                                ULNA_TENSORS(result, ulna_axes_constant(run, order)));
    return ulna_is_identity_order(order) ? result : ulna_add_transpose(run, layer, name, result, order);
}

static bool sink(ulna_optimizer *run, ulna_layer *layer, const ulna_layer *transpose, const ulna_axes *order,
                 const ulna_permuted *permuted)
{
    const size_t count = ulna_permuted_inputs(layer);
    ulna_tensor **operands = ulna_graph_array(run->graph, count, sizeof(ulna_tensor *));
    for (size_t i = 0; operands && i < count; i++)
        operands[i] = untransposed(run, layer, layer->inputs[i], order);
    ulna_layer *clone = ulna_clone(run, layer, layer, NULL);
    if (!clone || !operands)
        return false;
    for (size_t i = 0; i < count; i++)
        ulna_rewire(run, clone, i, operands[i]);
    ulna_apply_permuted(run, clone, permuted);
    for (size_t i = 0; i < layer->output_count; i++)
        if (ulna_is_used(layer->outputs[i]))
            ulna_replace(run, layer->outputs[i],
                         restore_layout(run, layer, transpose->name, clone->outputs[i], &permuted->order));
    return ulna_discard(run, layer);
}

bool ulna_sink_transpose(ulna_optimizer *run, ulna_layer *layer)
{
    const size_t count = ulna_permuted_inputs(layer);
    for (size_t i = 0; count && i < layer->output_count; i++)
        if (layer->outputs[i]->quant.channels)
            return false;
    for (size_t i = 0; i < ULNA_MIN(count, LOOKAHEAD); i++) {
        const ulna_layer *transpose = layer->inputs[i]->producer;
        ulna_axes order;
        ulna_permuted permuted;
        if (ulna_is_transpose(transpose, &order) && ulna_keeps_encoding(transpose) &&
            ulna_permute(layer, &order, &permuted) &&
            is_worth_it(run, layer, transpose, &order, permuted.costs_more))
            return sink(run, layer, transpose, &order, &permuted);
    }
    return false;
}
