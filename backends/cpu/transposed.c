/* The sub-pixel method. A transposed convolution with strides (s, t) is s * t ordinary ones, called phases.
 * Each has a subset of the taps, and their outputs interleave. None multiplies the zeros that upsampling
 * inserts. */
#include "backends/cpu/gemm_conv.h"
#include "engine/layers/convolution.h"

enum { MAX_PHASES = 1024 };

typedef struct {
    ulna_gemm_conv conv;
    size_t output_offset;
} phase;

typedef struct {
    ulna_work work;
    const ulna_tensor *input, *output;
    const phase *phases;
    size_t phase_count, bands, band_rows;
} transposed;

static void run_band(const ulna_work *work, const ulna_frame *frame, size_t item, void *scratch)
{
    const transposed *t = (const transposed *)work;
    const size_t images = ulna_dim(t->input, 0), image = item / t->bands,
                 first = item % t->bands * t->band_rows;
    const uint8_t *input =
        (const uint8_t *)ulna_data(frame, t->input) + image * (ulna_tensor_bytes(t->input) / images);
    uint8_t *output =
        (uint8_t *)ulna_data(frame, t->output) + image * (ulna_tensor_bytes(t->output) / images);
    for (const phase *p = t->phases; p < t->phases + t->phase_count; p++) {
        const size_t end = ULNA_MIN(first + t->band_rows, (size_t)p->conv.y.output);
        if (first >= end)
            continue;
        const ulna_band band = {.input = ulna_gemm_conv_stage_input(&p->conv, input, first, end, scratch),
                                .rows = end - first,
                                .output = output + p->output_offset + first * p->conv.row_stride};
        ulna_gemm_conv_run_panels(&p->conv, &band, 0, p->conv.panels->count);
    }
}

/* The plain convolution that makes outputs `offset`, `offset` + stride, ... It takes the filter's taps
 * backwards, a stride apart, from *last_tap. */
static ulna_window_axis phase_axis(const ulna_window_axis *axis, int32_t offset, int32_t *last_tap)
{
    const int32_t stride = axis->stride, shifted = offset + axis->before,
                  first_tap = (shifted % stride + stride) % stride;
    const int32_t taps = (axis->size - first_tap + stride - 1) / stride;
    *last_tap = first_tap + (taps - 1) * stride;
    return (ulna_window_axis){.input = axis->input,
                              .output = (axis->output - offset + stride - 1) / stride,
                              .size = taps,
                              .stride = 1,
                              .dilation = axis->dilation,
                              .before = (taps - 1) * axis->dilation - (shifted - first_tap) / stride};
}

static ulna_status prepare_phase(const ulna_compiler *compiler, int32_t row, int32_t column, size_t band_rows,
                                 phase *p)
{
    const ulna_layer *layer = compiler->layers[0];
    const ulna_window_axis y = ulna_convolution_axis(layer, 0), x = ulna_convolution_axis(layer, 1);
    int32_t last_y, last_x;
    const ulna_window_axis phase_y = phase_axis(&y, row, &last_y), phase_x = phase_axis(&x, column, &last_x);
    ulna_filter filter = ulna_filter_of(compiler, layer);
    ulna_filter_layout *layout = &filter.layout;
    layout->height = (size_t)phase_y.size;
    layout->width = (size_t)phase_x.size;
    layout->first = last_y * layout->y_step + last_x * layout->x_step;
    layout->y_step *= -y.stride;
    layout->x_step *= -x.stride;

    p->conv = ulna_gemm_conv_init(
        &filter, phase_y, phase_x,
        ulna_epilogue_of(filter.output, ((const ulna_convolution_params *)layer->params)->clamp));
    const size_t pixel = p->conv.pixel_stride;
    p->output_offset = ((size_t)row * (size_t)x.output + (size_t)column) * pixel;
    p->conv.pixel_stride = pixel * (size_t)x.stride;
    p->conv.row_stride = pixel * (size_t)x.output * (size_t)y.stride;
    p->conv.band_rows =
        band_rows ? band_rows : ulna_gemm_conv_band_rows(compiler->kernels, &filter, &p->conv);
    return ulna_gemm_conv_prepare(compiler, &filter, &p->conv);
}

static ulna_status compile(const ulna_compiler *compiler)
{
    const ulna_layer *layer = compiler->layers[0];
    const ulna_window_axis y = ulna_convolution_axis(layer, 0), x = ulna_convolution_axis(layer, 1);
    const int32_t down = ULNA_MIN(y.stride, y.output), across = ULNA_MIN(x.stride, x.output);
    transposed t = {
        .input = layer->inputs[0], .output = layer->outputs[0], .phase_count = (size_t)down * (size_t)across};
    phase *phases = ulna_region_new(compiler->builder->region, phase, t.phase_count);
    if (!phases)
        return ulna_no_memory(compiler->err);
    size_t scratch = 0;
    for (int32_t i = 0; i < down * across; i++) {
        ULNA_TRY(prepare_phase(compiler, i / across, i % across, phases[0].conv.band_rows, &phases[i]));
        scratch = ULNA_MAX(scratch, phases[i].conv.scratch);
    }
    const size_t height = (size_t)phases[0].conv.y.output, images = ulna_dim(t.input, 0);
    const size_t items =
        ulna_cpu_items(compiler, ulna_gemm_conv_instructions(compiler->kernels, layer), SIZE_MAX);
    t.phases = phases;
    t.band_rows = ULNA_MIN(phases[0].conv.band_rows, ulna_divide_up(height * images, items));
    t.bands = ulna_divide_up(height, t.band_rows);
    t.work = (ulna_work){.items = images * t.bands, .run_item = run_band, .on_one_thread = items == 1};
    ULNA_TRY(ulna_cpu_simple_step(compiler, phases[0].conv.family->name, &t, sizeof t, scratch));
    ulna_forget_filter(compiler->builder->last, layer);
    return ULNA_OK;
}

static const char *declines(const ulna_cpu_kernels *kernels, const ulna_layer *layer)
{
    (void)kernels;
    const ulna_window_axis y = ulna_convolution_axis(layer, 0), x = ulna_convolution_axis(layer, 1);
    int32_t unused;
    if ((y.stride > 1 && y.dilation > 1) || (x.stride > 1 && x.dilation > 1))
        return "it has both a stride and a dilation";
    if (y.stride > y.size || x.stride > x.size)
        return "its stride is longer than its filter";
    if ((int64_t)y.stride * x.stride > MAX_PHASES ||
        ulna_gemm_conv_is_too_large(phase_axis(&y, 0, &unused), phase_axis(&x, 0, &unused),
                                    ulna_dim(layer->inputs[0], 3)))
        return "its strides or padded rows are too large";
    return ulna_declines_product(layer, true);
}

const ulna_driver ulna_transposed_driver = {.declines = declines, .compile = compile};
