/* Dynamic quantization, in two phases: each work item finds the range of its share, and then quantizes it.
 * Rows that have their own ranges need only one. */
#include "backends/cpu/map.h"
#include "engine/layers/compressed.h"

typedef struct {
    ulna_work work;
    const ulna_cpu_kernels *kernels;
    const ulna_layer *layer;
    ulna_quant quant; /* in the second phase */
} dynamic;

/* NaN stays. */
static ulna_clamp joined(ulna_clamp range, ulna_clamp other)
{
    return (ulna_clamp){other.min < range.min || isnan(other.min) ? other.min : range.min,
                        other.max > range.max || isnan(other.max) ? other.max : range.max};
}

static size_t start_of(const dynamic *d, size_t item)
{
    return ulna_chunk_start(ulna_tensor_count(d->layer->inputs[0]), ULNA_ALIGNMENT, item, d->work.items);
}

static void find_range(const ulna_work *work, const ulna_frame *frame, size_t item, void *scratch)
{
    (void)scratch;
    const dynamic *d = (const dynamic *)work;
    const float *x = ulna_data(frame, d->layer->inputs[0]);
    const size_t first = start_of(d, item);
    ((ulna_clamp *)ulna_shared_scratch(frame))[item] =
        d->kernels->rows->range(x + first, start_of(d, item + 1) - first);
}

static void quantize_values(const dynamic *d, const ulna_frame *frame, ulna_quant quant, size_t first,
                            size_t count)
{
    const ulna_epilogue epilogue = {.target = {quant.zero_point - ULNA_FLIP, INT8_MIN, INT8_MAX},
                                    .flip = ULNA_FLIP};
    d->kernels->elements->quantize((const float *)ulna_data(frame, d->layer->inputs[0]) + first,
                                   (uint8_t *)ulna_data(frame, d->layer->outputs[0]) + first, count,
                                   quant.scale, &epilogue);
}

static void quantize(const ulna_work *work, const ulna_frame *frame, size_t item, void *scratch)
{
    (void)scratch;
    const dynamic *d = (const dynamic *)work;
    const size_t first = start_of(d, item);
    quantize_values(d, frame, d->quant, first, start_of(d, item + 1) - first);
}

static ulna_quant fit_range(const dynamic *d, const ulna_frame *frame, size_t index, ulna_clamp range)
{
    const ulna_quant quant = ulna_quant_to_fit(range.min, range.max);
    ((float *)ulna_data(frame, d->layer->outputs[1]))[index] = quant.scale;
    ((uint8_t *)ulna_data(frame, d->layer->outputs[2]))[index] = (uint8_t)quant.zero_point;
    return quant;
}

static void quantize_rows(const ulna_work *work, const ulna_frame *frame, size_t item, void *scratch)
{
    (void)scratch;
    const dynamic *d = (const dynamic *)work;
    const float *x = ulna_data(frame, d->layer->inputs[0]);
    const size_t rows = ulna_tensor_count(d->layer->outputs[1]), length = ulna_dim(d->layer->inputs[0], -1),
                 end = ulna_split_start(rows, item + 1, work->items);
    for (size_t row = ulna_split_start(rows, item, work->items); row < end; row++) {
        const ulna_clamp range = d->kernels->rows->range(x + row * length, length);
        quantize_values(d, frame, fit_range(d, frame, row, range), row * length, length);
    }
}

static ulna_status run_phases(const ulna_step *step, const ulna_frame *frame, ulna_error *err)
{
    (void)err;
    dynamic d = *(const dynamic *)step->state;
    ulna_cpu_run(frame, &d.work);
    ulna_clamp range = {0, 0};
    for (size_t item = 0; item < d.work.items; item++)
        range = joined(range, ((const ulna_clamp *)ulna_shared_scratch(frame))[item]);
    d.quant = fit_range(&d, frame, 0, range);
    d.work.run_item = quantize;
    ulna_cpu_run(frame, &d.work);
    return ULNA_OK;
}

static ulna_status compile(const ulna_compiler *compiler)
{
    const ulna_layer *layer = compiler->layers[0];
    const bool by_row = ((const ulna_dynamic_quantize_params *)layer->params)->by_row;
    const dynamic d = {
        .work = {ulna_elementwise_items(compiler, layer->inputs[0]), by_row ? quantize_rows : find_range},
        .kernels = compiler->kernels,
        .layer = layer};
    ulna_step *step = ulna_cpu_step(compiler, 1, "dynamic_quantize", &d, sizeof d);
    if (!step)
        return ULNA_NO_MEMORY;
    if (!by_row) {
        step->run = run_phases;
        step->shared_scratch = d.work.items * sizeof(ulna_clamp);
    }
    return ULNA_OK;
}

const ulna_driver ulna_dynamic_quantize_driver = {.compile = compile};
