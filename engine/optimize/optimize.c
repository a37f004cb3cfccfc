/* The driver. A sweep visits the layers in order, works out each one's shapes, and offers it to the passes of
 * one stage. A pass looks a bounded distance, so a sweep takes linear time. */
#include "engine/optimize/optimize.h"

#include "engine/base/memory.h"
#include "engine/graph/check.h"
#include "engine/layers/movement.h"
#include "engine/layers/shape.h"
#include "engine/optimize/passes.h"

enum { MAX_PASSES = 12 };

/* One stage may open the way for an earlier one, so they repeat until all in a row change nothing. */
enum { MAX_ROUNDS = 8 };

/* What optimize.h promises needs only these. The other passes save time at inference. */
static ulna_pass *const essentials[MAX_PASSES] = {ulna_resolve_branch, ulna_fold_constants};

static ulna_pass *const stages[][MAX_PASSES] = {
    /* Weights stay quantized until the QDQ pass has seen them. */
    {ulna_resolve_branch, ulna_merge_duplicates, ulna_fold_keeping_quantized, ulna_remove_identity,
     ulna_cancel_conversions, ulna_simplify_arithmetic},
    /* Nothing folds here, so that layers which share a matrix share its transpose too. */
    {ulna_merge_duplicates, ulna_simplify_matmul, ulna_fuse_bias},
    {ulna_merge_duplicates, ulna_fold_keeping_quantized, ulna_remove_identity, ulna_fuse_qdq},
    {ulna_keep_weights_narrow, ulna_fuse_narrow_bias},
    /* Patterns are read before the layout changes them. */
    {ulna_merge_duplicates, ulna_fold_constants, ulna_find_shuffle, ulna_find_layer_norm,
     ulna_find_group_norm, ulna_find_attention, ulna_fuse_sums, ulna_split_batch_norm},
    {ulna_merge_duplicates, ulna_fold_constants, ulna_remove_identity, ulna_merge_transposes,
     ulna_compose_transposes, ulna_sink_transpose},
    {ulna_fold_constants, ulna_undo_batching, ulna_find_depthwise, ulna_fold_pad, ulna_fold_affine,
     ulna_fuse_clamp, ulna_fuse_dynamic_product, ulna_find_activation, ulna_hoist_over_view, ulna_hoist_scale,
     ulna_merge_parallel_products},
    /* Late, because a reshape hides what a transpose shows. */
    {ulna_remove_identity, ulna_simplify_views, ulna_keep_1d_as_image, ulna_transpose_matmul,
     ulna_convolve_before_upsampling, ulna_gather_before_convolving, ulna_interleave_heads, ulna_rejoin_split,
     ulna_repeat_channels},
    {ulna_move_next_to_reader},
};

static ulna_status infer_if_new(ulna_layer *layer, ulna_error *err)
{
    if (!layer->output_count || ulna_has_shape(layer->outputs[0]) || !ulna_layer_is_ready(layer))
        return ULNA_OK;
    const ulna_status status = ulna_layer_infer(layer, err);
    if (status)
        ulna_forget_shapes(layer);
    return status;
}

static void record_visit(ulna_optimizer *run, ulna_layer *layer)
{
    bool channels_last = layer->op->is_spatial;
    for (size_t i = 0; i < layer->input_count && layer->op != &ulna_op_transpose; i++)
        channels_last |= layer->inputs[i] && ulna_state_of(run, layer->inputs[i])->channels_last;
    for (size_t i = 0; i < layer->output_count; i++) {
        ulna_tensor_state *state = ulna_state_of(run, layer->outputs[i]);
        state->swept = run->sweep;
        state->channels_last = channels_last && layer->op != &ulna_op_shape;
    }
    run->visited = layer;
}

static bool visit(ulna_optimizer *run, ulna_pass *const *passes, ulna_layer *layer)
{
    /* A faulty layer may yet turn out dead, so it is only reported at the end. */
    if (infer_if_new(layer, run->err) != ULNA_OK)
        return false;
    for (size_t i = 0; i < MAX_PASSES && passes[i] && !run->status; i++)
        if (passes[i](run, layer))
            return true;
    return false;
}

static void remove_dead(ulna_optimizer *run)
{
    /* Backwards, so that readers go first. Discarding moves `visited` off the layers that it removes. */
    for (ulna_layer *layer = run->graph->last; layer; layer = run->visited) {
        run->visited = layer->previous;
        if (ulna_is_dead(layer))
            ulna_discard(run, layer);
    }
    for (size_t i = 0; i < run->graph->tensor_count; i++)
        ulna_drop_if_unused(run, run->graph->tensors[i]);
}

/* A large graph outgrows the cache, and a sweep then mostly waits for memory. */
static void prefetch(const ulna_layer *next)
{
    if (!next)
        return;
    __builtin_prefetch(next->next);
    __builtin_prefetch(next->params);
    for (size_t i = 0; i < ULNA_MIN(next->input_count, 2); i++)
        __builtin_prefetch(next->inputs[i]);
    if (next->output_count)
        __builtin_prefetch(next->outputs[0]);
}

static bool sweep(ulna_optimizer *run, ulna_pass *const *passes)
{
    bool changed = false;
    run->sweep++;
    run->visited = NULL;
    for (;;) {
        ulna_layer *layer = run->visited ? run->visited->next : run->graph->first;
        if (!layer || run->status || run->graph->out_of_memory)
            break;
        prefetch(layer->next);
        if (visit(run, run->rewrites_left ? passes : essentials, layer)) {
            changed = true;
            if (run->rewrites_left > 0)
                run->rewrites_left--;
        } else {
            record_visit(run, layer);
        }
    }
    if (changed)
        remove_dead(run);
    return changed;
}

static void start(ulna_optimizer *run, ulna_output_link *output_links)
{
    for (size_t i = 0; i < run->graph->outputs.count; i++) {
        output_links[i] = (ulna_output_link){&run->graph->outputs.at[i], &output_links[i]};
        ulna_add_output_links(run, output_links[i].port->tensor, &output_links[i]);
    }
    run->rewrites_left = ULNA_REWRITES_PER_TENSOR * run->graph->tensor_count;
    for (size_t i = 0; i < run->graph->inputs.count; i++) {
        const ulna_port *port = &run->graph->inputs.at[i];
        ulna_state_of(run, port->tensor)->is_port = true;
        if (port->initial)
            ulna_state_of(run, port->initial)->is_port = true;
    }
    for (ulna_layer *layer = run->graph->first; layer; layer = layer->next)
        ulna_forget_shapes(layer);
    remove_dead(run);
}

static void update_outputs(ulna_optimizer *run)
{
    for (size_t i = 0; i < run->graph->tensor_count; i++) {
        ulna_tensor *tensor = run->graph->tensors[i];
        const ulna_output_link *link = ulna_state_of(run, tensor)->output_links;
        for (size_t left = tensor->output_uses; link && left; left--, link = link->next)
            link->port->tensor = tensor;
    }
}

static ulna_status finish(ulna_optimizer *run)
{
    ULNA_TRY(run->status);
    ULNA_TRY(ulna_graph_status(run->graph, run->err));
    update_outputs(run);
    for (ulna_layer *layer = run->graph->first; layer; layer = layer->next)
        ULNA_TRY(infer_if_new(layer, run->err));
    for (size_t i = 0; i < run->graph->outputs.count; i++) {
        const ulna_port *port = &run->graph->outputs.at[i];
        if (ulna_state_of(run, port->tensor)->not_taken)
            return ulna_fail(run->err, ULNA_INVALID, "output '%s' lies on a branch that is not taken",
                             port->name);
    }
    return ulna_graph_status(run->graph, run->err);
}

ulna_status ulna_optimize(ulna_graph *graph, const ulna_optimize_options *options, ulna_error *err)
{
    ULNA_TRY(ulna_graph_status(graph, err));
    ulna_optimizer run = {.graph = graph,
                          .evaluate = options->evaluate,
                          .bytes_left = options->max_bytes,
                          .keeps_plain_layers = options->keeps_plain_layers,
                          .is_for_one_shape = options->is_for_one_shape,
                          .err = err};
    ulna_output_link *output_links = ulna_calloc(graph->outputs.count + 1, sizeof *output_links);
    if (!output_links)
        return ulna_no_memory(err);
    start(&run, output_links);
    size_t idle = 0;
    for (size_t turn = 0; idle < ULNA_COUNT(stages) && turn < MAX_ROUNDS * ULNA_COUNT(stages); turn++)
        idle = sweep(&run, stages[turn % ULNA_COUNT(stages)]) ? 0 : idle + 1;
    if (idle < ULNA_COUNT(stages))
        sweep(&run, essentials);
    const ulna_status status = finish(&run);
    ulna_free(run.states);
    ulna_free(output_links);
    return status;
}
