/* Where each tensor of a plan lives. */
#include "engine/runtime/plan.h"

#include <inttypes.h>

#include "engine/base/util.h"
#include "engine/graph/check.h"
#include "engine/layers/shape.h"
#include "engine/runtime/arena.h"

typedef struct {
    ulna_plan *plan;
    const ulna_tensor **owner; /* by id: the tensor that a view shows, or itself */
    size_t *last_read;         /* by an owner's id */
    ulna_arena_block *buffers; /* until the arena is packed, a place's `where` is an index into these */
    size_t buffer_count;
} placer;

static void find_owners(placer *p)
{
    const ulna_graph *graph = p->plan->graph;
    for (size_t i = 0; i < graph->tensor_count; i++)
        p->owner[i] = graph->tensors[i];
    for (const ulna_layer *layer = graph->first; layer; layer = layer->next)
        if (ulna_is_view(layer) && ulna_layer_is_ready(layer))
            p->owner[layer->outputs[0]->id] = p->owner[layer->inputs[0]->id];
}

static void note_read(placer *p, const ulna_tensor *tensor, size_t step)
{
    const ulna_tensor *owner = p->owner[tensor->id];
    p->last_read[owner->id] = step;
    if (owner->data)
        p->plan->places[owner->id] = (ulna_place_of_tensor){ULNA_IN_CONSTANT, owner->id};
}

static size_t add_buffer(placer *p, uint64_t size, size_t first, size_t last)
{
    p->buffers[p->buffer_count] = (ulna_arena_block){size, first, ULNA_MAX(first, last), 0};
    return p->buffer_count++;
}

static bool may_overwrite(const placer *p, const ulna_step *step, const ulna_tensor *input)
{
    size_t sharers = 0;
    for (size_t i = 0; input == step->may_overwrite && i < step->read_count; i++)
        sharers += p->owner[step->reads[i]->id] == p->owner[input->id];
    return step->in_place || sharers == 1;
}

/* The place of a tensor that the step may overwrite with `output`, or NULL. */
static const ulna_place_of_tensor *spent_place(const placer *p, const ulna_step *step,
                                               const ulna_tensor *output)
{
    for (size_t i = 0; i < step->read_count; i++) {
        const ulna_tensor *input = step->reads[i];
        const ulna_place_of_tensor *place = &p->plan->places[p->owner[input->id]->id];
        if (may_overwrite(p, step, input) && place->kind == ULNA_IN_ARENA &&
            p->buffers[place->where].last == step->index &&
            ulna_tensor_count(input) == ulna_tensor_count(output) &&
            ulna_tensor_bytes(input) == ulna_tensor_bytes(output))
            return place;
    }
    return NULL;
}

static void add_buffers(placer *p, ulna_step *step)
{
    for (size_t i = 0; i < step->write_count; i++) {
        const ulna_tensor *output = step->writes[i];
        if (p->owner[output->id] != output)
            continue;
        const size_t last = ULNA_MAX(p->last_read[output->id], step->index);
        const ulna_place_of_tensor *spent = i == 0 ? spent_place(p, step, output) : NULL;
        if (spent)
            p->buffers[spent->where].last = last;
        p->plan->places[output->id] =
            spent ? *spent
                  : (ulna_place_of_tensor){ULNA_IN_ARENA,
                                           add_buffer(p, ulna_tensor_bytes(output), step->index, last)};
    }
    p->plan->thread_stride =
        ULNA_MAX(p->plan->thread_stride, ulna_round_up(step->thread_scratch, ULNA_ALIGNMENT));
    step->scratch_offset = add_buffer(p, step->shared_scratch, step->index, step->index);
}

static ulna_status place(placer *p, size_t threads, size_t max_bytes, ulna_error *err)
{
    ulna_plan *plan = p->plan;
    const ulna_graph *graph = plan->graph;
    find_owners(p);
    for (size_t i = 0; i < graph->inputs.count; i++)
        plan->places[graph->inputs.at[i].tensor->id] = (ulna_place_of_tensor){ULNA_IN_INPUT, i};
    for (const ulna_step *step = plan->steps; step; step = step->next)
        for (size_t i = 0; i < step->read_count; i++)
            note_read(p, step->reads[i], step->index);
    for (size_t i = 0; i < plan->result_count; i++)
        note_read(p, plan->results[i], plan->step_count);
    for (ulna_step *step = plan->steps; step; step = step->next)
        add_buffers(p, step);

    uint64_t arena_bytes;
    ULNA_TRY(ulna_arena_plan(p->buffers, p->buffer_count, &arena_bytes, err));
    plan->thread_scratch_at = (size_t)arena_bytes;
    arena_bytes += (uint64_t)threads * plan->thread_stride;
    if (arena_bytes > max_bytes)
        return ulna_fail(err, ULNA_TOO_LARGE, "an arena of %" PRIu64 " bytes passes the model's limit of %zu",
                         arena_bytes, max_bytes);
    plan->arena_bytes = (size_t)arena_bytes;
    for (ulna_step *step = plan->steps; step; step = step->next)
        step->scratch_offset = (size_t)p->buffers[step->scratch_offset].offset;
    for (size_t i = 0; i < graph->tensor_count; i++)
        if (plan->places[i].kind == ULNA_IN_ARENA)
            plan->places[i].where = (size_t)p->buffers[plan->places[i].where].offset;
    for (size_t i = 0; i < graph->tensor_count; i++)
        plan->places[i] = plan->places[p->owner[i]->id];
    return ULNA_OK;
}

ulna_status ulna_plan_places(ulna_plan *plan, size_t threads, size_t max_bytes, ulna_error *err)
{
    const size_t tensors = plan->graph->tensor_count;
    ulna_region work = {0};
    placer p = {
        .plan = plan,
        .owner = ulna_region_new(&work, const ulna_tensor *, tensors),
        .last_read = ulna_region_new(&work, size_t, tensors),
        .buffers = ulna_region_new(&work, ulna_arena_block, tensors + plan->step_count),
    };
    plan->places = ulna_region_new(&plan->region, ulna_place_of_tensor, tensors);
    const ulna_status status = p.owner && p.last_read && p.buffers && plan->places
                                   ? place(&p, threads, max_bytes, err)
                                   : ulna_no_memory(err);
    ulna_region_free(&work);
    return status;
}
