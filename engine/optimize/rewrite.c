#include "engine/optimize/rewrite.h"

#include <stdlib.h>
#include <string.h>

/* Shape arithmetic must fold even when the budget is spent. */
enum { ALWAYS_AFFORDABLE = 256 };

/* This bounds the stack. What lies further back goes at the end of the sweep. */
enum { DISCARD_DEPTH = 64 };

ulna_facts *ulna_facts_of(ulna_optimizer *run, const ulna_tensor *tensor)
{
    if (tensor->id >= run->fact_count) {
        const size_t count = 2 * run->graph->tensor_count;
        ulna_facts *facts = reallocarray(run->facts, count, sizeof *facts);
        if (!facts) {
            run->graph->out_of_memory = true;
            return &run->no_facts;
        }
        memset(facts + run->fact_count, 0, (count - run->fact_count) * sizeof *facts);
        run->facts = facts;
        run->fact_count = count;
    }
    return &run->facts[tensor->id];
}

bool ulna_afford(ulna_optimizer *run, size_t bytes)
{
    if (bytes > run->bytes_left)
        return bytes <= ALWAYS_AFFORDABLE;
    run->bytes_left -= bytes;
    return true;
}

bool ulna_is_dead(const ulna_layer *layer)
{
    for (size_t i = 0; i < layer->output_count; i++)
        if (ulna_is_used(layer->outputs[i]))
            return false;
    return true;
}

void ulna_drop_if_unused(ulna_optimizer *run, ulna_tensor *tensor)
{
    if (tensor->blob && !ulna_is_used(tensor) && !ulna_facts_of(run, tensor)->is_port)
        ulna_tensor_set_blob(tensor, NULL);
}

static void discard(ulna_optimizer *run, ulna_layer *layer, int depth)
{
    for (size_t i = 0; i < layer->input_count; i++) {
        ulna_tensor *input = layer->inputs[i];
        ulna_layer_set_input(layer, i, NULL);
        if (!input || ulna_is_used(input))
            continue;
        ulna_drop_if_unused(run, input);
        if (input->producer && depth < DISCARD_DEPTH && ulna_is_dead(input->producer))
            discard(run, input->producer, depth + 1);
    }
    if (run->visited == layer)
        run->visited = layer->previous;
    ulna_graph_remove(run->graph, layer);
}

bool ulna_discard(ulna_optimizer *run, ulna_layer *layer)
{
    discard(run, layer, 0);
    return true;
}

bool ulna_bypass(ulna_optimizer *run, ulna_layer *layer, ulna_tensor *replacement)
{
    ulna_graph_replace(run->graph, layer->outputs[0], replacement);
    return ulna_discard(run, layer);
}

bool ulna_rewrite(ulna_optimizer *run, ulna_layer *layer, const char *name, const ulna_op *op,
                  const void *params, ulna_tensor *const *inputs, size_t input_count)
{
    ulna_layer *made = ulna_graph_layer(run->graph, layer, op, params, inputs, input_count, layer->outputs,
                                        layer->output_count);
    if (made)
        made->name = name;
    for (size_t i = 0; i < layer->output_count; i++)
        layer->outputs[i]->shape = ULNA_UNKNOWN_SHAPE; /* so that the sweep checks the new layer */
    return ulna_discard(run, layer);
}
