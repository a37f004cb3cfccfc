/* Common subexpressions: layers that compute the same from the same inputs become one. */
#include "engine/optimize/passes.h"

enum { MAX_SEARCHED = 32 }; /* keeps the search short */

static bool are_duplicates(const ulna_layer *a, const ulna_layer *b)
{
    if (a == b || a->op != b->op || a->input_count != b->input_count || a->output_count != b->output_count)
        return false;
    for (size_t i = 0; i < a->input_count; i++)
        if (!ulna_same_values(a->inputs[i], b->inputs[i]))
            return false;
    for (size_t i = 0; i < a->output_count; i++)
        if (!ulna_same_encoding(a->outputs[i], b->outputs[i]))
            return false;
    return ulna_same_params(a, b);
}

static bool replace_with(ulna_optimizer *run, ulna_layer *later, const ulna_layer *earlier)
{
    for (size_t i = 0; i < later->output_count; i++)
        ulna_replace(run, later->outputs[i], earlier->outputs[i]);
    return ulna_discard(run, later);
}

/* Duplicates that are still to come are taken in now, so that a shared constant is folded once. */
bool ulna_merge_duplicates(ulna_optimizer *run, ulna_layer *layer)
{
    if (!layer->op->infer || !layer->input_count || !layer->output_count)
        return false;
    const ulna_tensor *shared = layer->inputs[0];
    for (size_t i = 1; i < layer->input_count && shared->data; i++)
        if (layer->inputs[i] && !layer->inputs[i]->data)
            shared = layer->inputs[i];
    int searched = 0;
    for (const ulna_use *use = shared->uses; use && searched < MAX_SEARCHED; use = use->next, searched++) {
        ulna_layer *other = use->layer;
        if (!are_duplicates(layer, other))
            continue;
        const bool is_earlier = ulna_state_of(run, other->outputs[0])->swept == run->sweep;
        return is_earlier ? replace_with(run, layer, other) : replace_with(run, other, layer);
    }
    return false;
}
