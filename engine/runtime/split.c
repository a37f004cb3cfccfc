/* Where a plan ends. */
#include "engine/runtime/plan.h"

#include "engine/graph/check.h"
#include "engine/graph/copy.h"
#include "engine/layers/control.h"

/* Values that decide shapes go into the keys of plans. */
enum { MAX_VALUE_BYTES = 1 << 16 };

typedef struct {
    ulna_plan *plan;
    ulna_graph *rest;
    ulna_tensor **map;
    bool *needs_value;
} splitter;

static void hand_over(splitter *split, const ulna_tensor *result, const ulna_tensor *seen_as)
{
    split->plan->results[split->plan->result_count++] = result;
    ulna_graph_add_input(split->rest, seen_as->name, ulna_graph_copy_tensor(split->rest, seen_as, split->map),
                         &seen_as->shape);
}

/* What has no counterpart by the time that it is read is the plan's to compute. */
static void hand_over_if_new(splitter *split, const ulna_tensor *tensor)
{
    if (tensor && !tensor->data && !split->map[tensor->id])
        hand_over(split, tensor, tensor);
}

static ulna_status start_with_loop(splitter *split, const ulna_layer *layer, const ulna_backend *backend,
                                   ulna_error *err)
{
    const size_t count = layer->input_count;
    const ulna_graph *condition = layer->subgraphs[0], *body = layer->subgraphs[1];
    if (layer->output_count != count || condition->inputs.count != count || condition->outputs.count != 1 ||
        body->inputs.count != count || body->outputs.count != count)
        return ulna_fail(err, ULNA_INVALID, "its outputs, condition and body do not all fit its %zu values",
                         count);
    for (size_t i = 0; i < count; i++)
        hand_over(split, layer->inputs[i], layer->outputs[i]);

    ulna_builder builder = {.region = &split->plan->region, .backend = backend};
    split->plan->loop = ulna_add_step(&builder, &layer, 1);
    if (!split->plan->loop)
        return ulna_no_memory(err);
    split->plan->loop->kernel = "loop";
    return ULNA_OK;
}

/* A stage must get further than the one before, or planning would never end. */
static ulna_status mark_needed_values(splitter *split, const ulna_layer *first, ulna_error *err)
{
    bool progress = split->plan->loop != NULL;
    for (size_t i = 0; i < split->rest->inputs.count; i++) {
        const ulna_tensor *input = split->rest->inputs.at[i].tensor;
        for (const ulna_use *use = input->uses; use; use = use->next)
            split->needs_value[i] |= ulna_is_shape_input(use->layer->op, use->index);
        if (split->needs_value[i] && input->shape.rank >= 0 && ulna_tensor_bytes(input) > MAX_VALUE_BYTES)
            return ulna_fail(err, ULNA_INVALID, "tensor '%s' %s is too large to describe a shape",
                             input->name, ulna_shape_text(&input->shape).text);
        progress |= split->needs_value[i];
    }
    return progress
               ? ULNA_OK
               : ulna_layer_blame(
                     first, ulna_fail(err, ULNA_INVALID, "its outputs' shapes cannot be worked out"), err);
}

static ulna_status cut(splitter *split, const ulna_layer *first, const ulna_backend *loop_backend,
                       ulna_error *err)
{
    const ulna_ports *outputs = &split->plan->graph->outputs;
    const ulna_layer *layer = first;
    if (first->op == &ulna_op_while) {
        ULNA_TRY(ulna_layer_blame(first, start_with_loop(split, first, loop_backend, err), err));
        layer = first->next;
    }
    for (; layer; layer = layer->next) {
        if (ulna_layer_is_ready(layer))
            continue;
        for (size_t i = 0; i < layer->input_count; i++)
            hand_over_if_new(split, layer->inputs[i]);
        ulna_graph_copy_layer(split->rest, NULL, layer, split->map);
        ULNA_TRY(ulna_graph_status(split->rest, err));
    }
    for (size_t i = 0; i < outputs->count; i++) {
        hand_over_if_new(split, outputs->at[i].tensor);
        ulna_graph_add_output(split->rest, outputs->at[i].name,
                              ulna_graph_copy_tensor(split->rest, outputs->at[i].tensor, split->map));
        ULNA_TRY(ulna_graph_status(split->rest, err));
    }
    return mark_needed_values(split, first, err);
}

ulna_status ulna_plan_split(ulna_plan *plan, const ulna_backend *loop_backend, ulna_error *err)
{
    const ulna_graph *graph = plan->graph;
    const ulna_layer *first = graph->first;
    while (first && ulna_layer_is_ready(first))
        first = first->next;

    const size_t most = first ? graph->tensor_count + first->input_count : graph->outputs.count;
    plan->results = ulna_region_new(&plan->region, const ulna_tensor *, most);
    if (!plan->results)
        return ulna_no_memory(err);
    if (!first) {
        for (; plan->result_count < most; plan->result_count++)
            plan->results[plan->result_count] = graph->outputs.at[plan->result_count].tensor;
        return ULNA_OK;
    }

    ulna_graph *rest = plan->rest.graph = ulna_graph_create();
    if (!rest)
        return ulna_no_memory(err);
    splitter split = {plan, rest, ulna_graph_array(rest, graph->tensor_count, sizeof(ulna_tensor *)),
                      ulna_graph_array(rest, most, sizeof(bool))};
    ULNA_TRY(ulna_graph_status(rest, err));
    plan->rest.needs_value = split.needs_value;
    return cut(&split, first, loop_backend, err);
}
