/* Convolutions and fully connected layers: picks the method, and runs those that go by GEMM. A work
 * item is one band of output rows times one part of the panels. */
#include "engine/layers/convolution.h"
#include "backends/cpu/block.h"
#include "backends/cpu/gemm_conv.h"
#include "backends/cpu/post_ops.h"
#include "backends/cpu/winograd.h"
#include "engine/layers/compressed.h"
#include "engine/layers/matmul.h"

/* With fewer channels, the taps of a row are better kept side by side, as one run. */
enum { LONG_TAP = 16 };

typedef struct {
    ulna_work work;
    const ulna_tensor *input;
    const ulna_layer *dynamic; /* the layer, if it is a dynamic fully connected one */
    const ulna_element_kernels *kernels;
    ulna_gemm_conv conv;
    ulna_post_ops post_ops;
    size_t bands, parts; /* of an image's rows, and of the panels */
} convolution;

/* Turns the sums of a dynamic layer into floats, in place, for columns `first` to `end` of a band. */
static void dequantize_rows(const convolution *c, const ulna_frame *frame, const ulna_band *band,
                            size_t first_row, size_t first, size_t end)
{
    ulna_tensor *const *in = c->dynamic->inputs;
    const uint8_t *zero_points = ulna_data(frame, in[ULNA_DYNAMIC_ZERO_POINT]);
    const int32_t *offsets = ulna_data(frame, in[ULNA_DYNAMIC_OFFSETS]);
    const float *of_rows = ulna_data(frame, in[ULNA_DYNAMIC_SCALE]),
                *scales = ulna_data(frame, in[ULNA_DYNAMIC_SCALES]),
                *bias = ulna_data(frame, ulna_layer_input(c->dynamic, ULNA_DYNAMIC_BIAS));
    const bool by_row = ulna_tensor_count(in[ULNA_DYNAMIC_SCALE]) > 1;
    for (size_t row = 0; row < band->rows; row++) {
        const size_t range = by_row ? first_row + row : 0;
        void *sums = band->output + row * c->conv.pixel_stride + first * sizeof(float);
        c->kernels->dequantize_sums(sums, offsets + first, scales + first, bias ? bias + first : NULL, sums,
                                    end - first, zero_points[range], of_rows[range]);
    }
}

static void run_part(const ulna_work *work, const ulna_frame *frame, size_t item, void *scratch)
{
    const convolution *c = (const convolution *)work;
    const ulna_gemm_conv *conv = &c->conv;
    const size_t all_bands = work->items / c->parts, part = item / all_bands,
                 image = item % all_bands / c->bands;
    const size_t height = (size_t)conv->y.output, first = item % c->bands * conv->band_rows,
                 rows = ULNA_MIN(conv->band_rows, height - first);
    const size_t at = (image * height + first) * conv->row_stride;
    const size_t first_panel = ulna_split_start(conv->panels->count, part, c->parts),
                 end_panel = ulna_split_start(conv->panels->count, part + 1, c->parts);

    /* The scratch starts with the number of the band that it holds, from 1, so that a band is staged once. */
    size_t *staged = scratch;
    uint8_t *staging = (uint8_t *)scratch + ULNA_ALIGNMENT;
    const uint8_t *input =
        conv->scratch && *staged == item % all_bands + 1
            ? staging
            : ulna_gemm_conv_stage_image(conv, frame, c->input, image, first, first + rows, staging);
    *staged = item % all_bands + 1;

    const uint8_t *addend =
        c->post_ops.addend ? (const uint8_t *)ulna_data(frame, c->post_ops.addend) + at : NULL;
    const ulna_band band = {.input = input,
                            .rows = rows,
                            .output = (uint8_t *)ulna_data(frame, c->post_ops.output) + at,
                            .addend = c->post_ops.kernel_adds ? addend : NULL};
    ulna_gemm_conv_run_panels(conv, &band, first_panel, end_panel);
    const size_t column = ulna_panel_first_column(conv->family, &conv->layout, first_panel),
                 end = ulna_panel_first_column(conv->family, &conv->layout, end_panel);
    if (c->dynamic)
        dequantize_rows(c, frame, &band, first, column, end);
    ulna_post_ops_apply_columns(&c->post_ops, band.output, addend, rows * (size_t)conv->x.output, column,
                                end);
}

/* Splits the larger of the input and the weights between the threads, which all read the smaller. */
static void partition(const ulna_compiler *compiler, const ulna_filter *filter, size_t images, convolution *c)
{
    const ulna_gemm_family *family = ulna_gemm_family_of(compiler->kernels, filter);
    const size_t height = (size_t)c->conv.y.output,
                 panels = ulna_panels_per_group(family, &filter->layout) * filter->layout.groups;
    const size_t items = ulna_cpu_items(
        compiler, ulna_gemm_conv_instructions(compiler->kernels, compiler->layers[0]), SIZE_MAX);
    size_t rows = ulna_gemm_conv_band_rows(compiler->kernels, filter, &c->conv);
    c->parts = 1;
    if (ulna_tensor_count(filter->weights) > ulna_tensor_count(filter->input) || images * height < items)
        c->parts = ULNA_MIN(ulna_divide_up(items, images * ulna_divide_up(height, rows)), panels);
    const size_t even_rows = ulna_divide_up(height, ulna_divide_up(items, images * c->parts));
    if (even_rows < rows)
        rows =
            ULNA_MIN(c->conv.x.output == 1 ? ulna_round_up(even_rows, family->tile_rows) : even_rows, rows);
    c->conv.band_rows = rows;
    c->bands = ulna_divide_up(height, rows);
    c->work = (ulna_work){.items = images * c->bands * c->parts,
                          .run_item = run_part,
                          .on_one_thread = items == 1,
                          .cleared_scratch = sizeof(size_t)};
}

/* A band is whole rows. So where the pixels can be seen as one column, they are: those of a pointwise
 * convolution, and those of a signal, which is an image of one row. */
static void make_rows_short(const ulna_compiler *compiler, ulna_filter *filter, ulna_window_axis *y,
                            ulna_window_axis *x)
{
    ulna_filter_layout *layout = &filter->layout;
    if (ulna_is_1x1(compiler->layers[0])) {
        const size_t images = compiler->feeder ? 1 : ulna_dim(filter->input, 0);
        *y = ulna_pointwise_axis(images * (size_t)y->input * (size_t)x->input);
        *x = ulna_pointwise_axis(1);
    } else if (y->input == 1 && y->output == 1 && y->size == 1 && !y->before &&
               layout->channels >= LONG_TAP) {
        *y = *x;
        *x = ulna_pointwise_axis(1);
        layout->height = layout->width;
        layout->y_step = layout->x_step;
        layout->width = 1;
    }
}

static ulna_status compile(const ulna_compiler *compiler)
{
    const ulna_layer *layer = compiler->layers[0];
    const ulna_winograd_family *winograd = ulna_winograd_family_of(compiler);
    if (winograd)
        return ulna_compile_winograd(compiler, winograd);
    if (ulna_starts_block(compiler))
        return ulna_compile_block(compiler);

    ulna_filter filter = ulna_filter_of(compiler, layer);
    convolution c = {.input = filter.input,
                     .kernels = compiler->kernels->elements,
                     .post_ops = ulna_post_ops_of(compiler, 0, true)};
    const size_t pixels = ulna_tensor_count(filter.output) / filter.layout.columns;
    ulna_window_axis y = ulna_pointwise_axis(pixels), x = ulna_pointwise_axis(1);
    const ulna_tensor sums = {.type = ULNA_INT32};
    if (layer->op == &ulna_op_dynamic_fully_connected) {
        c.dynamic = layer;
        filter.bias = NULL;
        filter.output = &sums;
    } else if (layer->op != &ulna_op_fully_connected) {
        y = ulna_convolution_axis(layer, 0);
        x = ulna_convolution_axis(layer, 1);
        make_rows_short(compiler, &filter, &y, &x);
    }
    c.conv = ulna_gemm_conv_init(&filter, y, x, c.post_ops.epilogue);
    partition(compiler, &filter, pixels / ((size_t)y.output * (size_t)x.output), &c);
    ULNA_TRY(ulna_feed_prepare(compiler, &c.conv.feed));
    ULNA_TRY(ulna_gemm_conv_prepare(compiler, &filter, &c.conv));

    ulna_step *step = ulna_cpu_step(compiler, c.post_ops.end, c.conv.family->name, &c, sizeof c);
    if (!step)
        return ULNA_NO_MEMORY;
    step->thread_scratch = ULNA_ALIGNMENT + c.conv.scratch;
    ulna_forget_filter(step, layer);
    ulna_post_ops_allow_overwrite(&c.post_ops, step);
    return ULNA_OK;
}

static const char *declines(const ulna_cpu_kernels *kernels, const ulna_layer *layer)
{
    (void)kernels;
    if (layer->op == &ulna_op_dynamic_fully_connected) {
        const ulna_layer product = {.inputs = layer->inputs,
                                    .input_count = 2,
                                    .outputs = &(ulna_tensor *){&(ulna_tensor){.type = ULNA_INT32}}};
        return ulna_declines_product(&product, true);
    }
    if (layer->op != &ulna_op_fully_connected &&
        ulna_gemm_conv_is_too_large(ulna_convolution_axis(layer, 0), ulna_convolution_axis(layer, 1),
                                    ulna_dim(layer->inputs[0], 3)))
        return "its padded rows are too large";
    return ulna_declines_product(layer, true);
}

const ulna_driver ulna_convolution_driver = {.declines = declines, .compile = compile};
