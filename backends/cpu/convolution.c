/* Convolutions and fully connected layers: picks the method, and runs those that go by GEMM. A work
 * item is one band of output rows times one part of the panels. */
#include "engine/layers/convolution.h"
#include "backends/cpu/block.h"
#include "backends/cpu/gemm_conv.h"
#include "backends/cpu/post_ops.h"
#include "backends/cpu/winograd.h"
#include "engine/layers/matmul.h"

typedef struct {
    ulna_work work;
    const ulna_tensor *input;
    ulna_gemm_conv conv;
    ulna_post_ops post_ops;
    size_t bands, parts; /* of an image's rows, and of the panels */
} convolution;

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
        (const uint8_t *)ulna_data(frame, c->input) +
        image * (size_t)conv->y.input * (size_t)conv->x.input * conv->channels * conv->input_size;
    input = conv->scratch && *staged == item % all_bands + 1
                ? staging
                : ulna_gemm_conv_stage_input(conv, input, first, first + rows, staging);
    *staged = item % all_bands + 1;

    const uint8_t *addend =
        c->post_ops.addend ? (const uint8_t *)ulna_data(frame, c->post_ops.addend) + at : NULL;
    const ulna_band band = {.input = input,
                            .rows = rows,
                            .output = (uint8_t *)ulna_data(frame, c->post_ops.output) + at,
                            .addend = c->post_ops.kernel_adds ? addend : NULL};
    ulna_gemm_conv_run_panels(conv, &band, first_panel, end_panel);
    if (ulna_post_ops_is_empty(&c->post_ops))
        return;

    const size_t column = ulna_panel_first_column(conv->family, &conv->layout, first_panel),
                 pixels = rows * (size_t)conv->x.output;
    const size_t columns = ulna_panel_first_column(conv->family, &conv->layout, end_panel) - column,
                 together = c->parts == 1 ? pixels : 1;
    for (size_t pixel = 0, offset = column * conv->output_size; pixel < pixels;
         pixel += together, offset += conv->pixel_stride)
        ulna_post_ops_apply(&c->post_ops, band.output + offset, addend ? addend + offset : NULL,
                            together * columns);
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

static ulna_status compile(const ulna_compiler *compiler)
{
    const ulna_layer *layer = compiler->layers[0];
    const ulna_winograd_family *winograd = ulna_winograd_family_of(compiler);
    if (winograd)
        return ulna_compile_winograd(compiler, winograd);
    if (ulna_starts_block(compiler))
        return ulna_compile_block(compiler);

    const ulna_filter filter = ulna_filter_of(compiler, layer);
    const bool flat = layer->op == &ulna_op_fully_connected || ulna_is_1x1(layer);
    convolution c = {.input = filter.input, .post_ops = ulna_post_ops_of(compiler, 0, true)};
    c.conv = ulna_gemm_conv_init(
        &filter,
        flat ? ulna_pointwise_axis(ulna_tensor_count(filter.output) / filter.layout.columns)
             : ulna_convolution_axis(layer, 0),
        flat ? ulna_pointwise_axis(1) : ulna_convolution_axis(layer, 1), c.post_ops.epilogue);
    partition(compiler, &filter, flat ? 1 : ulna_dim(filter.input, 0), &c);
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
    if (layer->op != &ulna_op_fully_connected &&
        ulna_gemm_conv_is_too_large(ulna_convolution_axis(layer, 0), ulna_convolution_axis(layer, 1),
                                    ulna_dim(layer->inputs[0], 3)))
        return "its padded rows are too large";
    return ulna_declines_product(layer, true);
}

const ulna_driver ulna_convolution_driver = {.declines = declines, .compile = compile};
