/* Gathering slices along an axis, as from a table of embeddings. The indices are checked first, so that the
 * threads then only copy. */
#include <string.h>

#include "backends/cpu/driver.h"
#include "engine/graph/element.h"
#include "engine/layers/indexing.h"
#include "engine/layers/rules.h"

typedef struct {
    ulna_work work;
    const ulna_layer *layer;
    size_t outer, length, slice_bytes; /* the input, as [outer, length, slice] */
    size_t picks, between;             /* each `between` outer indices share one list of `picks` indices */
} gather;

/* Inlined for each size, so that a small slice takes no call. */
static inline __attribute__((always_inline)) void
copy_slices(uint8_t *to, const uint8_t *from, const uint32_t *indices, size_t count, size_t bytes)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * bytes, from + indices[i] * bytes, bytes);
}

static void run_part(const ulna_work *work, const ulna_frame *frame, size_t item, void *scratch)
{
    (void)scratch;
    const gather *g = (const gather *)work;
    const size_t end = ulna_split_start(g->outer * g->picks, item + 1, work->items), bytes = g->slice_bytes;
    for (size_t at = ulna_split_start(g->outer * g->picks, item, work->items), count; at < end; at += count) {
        const size_t outer = at / g->picks, pick = at % g->picks;
        const uint32_t *indices =
            (const uint32_t *)ulna_shared_scratch(frame) + outer / g->between * g->picks + pick;
        const uint8_t *from =
            (const uint8_t *)ulna_data(frame, g->layer->inputs[0]) + outer * g->length * bytes;
        uint8_t *to = (uint8_t *)ulna_data(frame, g->layer->outputs[0]) + at * bytes;
        count = ULNA_MIN(g->picks - pick, end - at);
        if (bytes == 1)
            copy_slices(to, from, indices, count, 1);
        else if (bytes == sizeof(float))
            copy_slices(to, from, indices, count, sizeof(float));
        else
            copy_slices(to, from, indices, count, bytes);
    }
}

static ulna_status run(const ulna_step *step, const ulna_frame *frame, ulna_error *err)
{
    const gather *g = step->state;
    const ulna_tensor *indices = g->layer->inputs[1];
    uint32_t *checked = ulna_shared_scratch(frame);
    for (size_t i = 0, count = ulna_tensor_count(indices); i < count; i++) {
        int64_t index = ulna_get_integer(indices->type, ulna_data(frame, indices), i);
        ULNA_TRY(ulna_resolve_index(&index, (int64_t)g->length, err));
        checked[i] = (uint32_t)index;
    }
    ulna_cpu_run(frame, &g->work);
    return ULNA_OK;
}

static ulna_status compile(const ulna_compiler *compiler)
{
    const ulna_layer *layer = compiler->layers[0];
    const ulna_gather_params *params = layer->params;
    const ulna_shape *x = &layer->inputs[0]->shape, *indices = &layer->inputs[1]->shape;
    const int axis = ulna_axis(params->axis, x->rank), batch = ulna_axis(params->batch_axes, indices->rank);
    gather g = {.layer = layer,
                .outer = ulna_shape_span(x, 0, axis),
                .length = (size_t)x->dims[axis],
                .slice_bytes = ulna_shape_span(x, axis + 1, x->rank) * ulna_element_size(layer->inputs[0]),
                .picks = ulna_shape_span(indices, batch, indices->rank),
                .between = ulna_shape_span(x, batch, axis)};
    const size_t slices = g.outer * g.picks;
    g.work = (ulna_work){ulna_cpu_items(compiler, (double)slices * (2 + (double)g.slice_bytes / 16), slices),
                         run_part};
    ulna_step *step = ulna_cpu_step(compiler, 1, "gather", &g, sizeof g);
    if (!step)
        return ULNA_NO_MEMORY;
    step->run = run;
    step->shared_scratch = ulna_tensor_count(layer->inputs[1]) * sizeof(uint32_t);
    return ULNA_OK;
}

const ulna_driver ulna_gather_driver = {.compile = compile};
