/* Convolutions and fully connected layers: picks the method, and runs the plain one. */
#include "engine/layers/convolution.h"
#include "backends/cpu/block.h"
#include "backends/cpu/dense.h"
#include "backends/cpu/tail.h"
#include "backends/cpu/winograd.h"
#include "engine/layers/matmul.h"

typedef struct {
    ulna_work work;
    const ulna_tensor *input;
    ulna_dense dense;
    ulna_tail tail;
    size_t bands, parts; /* of an image's rows, and of the panels */
} convolution;

static void run_part(const ulna_work *work, const ulna_frame *frame, size_t item, void *scratch)
{
    const convolution *c = (const convolution *)work;
    const ulna_dense *dense = &c->dense;
    const size_t all_bands = work->items / c->parts, part = item / all_bands,
                 image = item % all_bands / c->bands;
    const size_t height = (size_t)dense->y.output, first = item % c->bands * dense->band_rows,
                 rows = ULNA_MIN(dense->band_rows, height - first);
    const size_t at = (image * height + first) * dense->row_stride;
    const size_t first_panel = ulna_share(dense->panels->count, part, c->parts),
                 end_panel = ulna_share(dense->panels->count, part + 1, c->parts);

    /* A thread that stays on one band has it staged already. */
    size_t *staged = scratch;
    uint8_t *staging = (uint8_t *)scratch + ULNA_ALIGNMENT;
    const uint8_t *input =
        (const uint8_t *)ulna_data(frame, c->input) +
        image * (size_t)dense->y.input * (size_t)dense->x.input * dense->channels * dense->input_size;
    input = dense->scratch && *staged == item % all_bands + 1
                ? staging
                : ulna_dense_input(dense, input, first, first + rows, staging);
    *staged = item % all_bands + 1;

    const uint8_t *addend = c->tail.addend ? (const uint8_t *)ulna_data(frame, c->tail.addend) + at : NULL;
    const ulna_band band = {input, rows, (uint8_t *)ulna_data(frame, c->tail.output) + at,
                            c->tail.kernel_adds ? addend : NULL};
    ulna_dense_panels(dense, &band, first_panel, end_panel);
    if (ulna_tail_is_empty(&c->tail))
        return;

    const size_t column = ulna_panel_first_column(dense->family, &dense->layout, first_panel),
                 pixels = rows * (size_t)dense->x.output;
    const size_t columns = ulna_panel_first_column(dense->family, &dense->layout, end_panel) - column,
                 together = c->parts == 1 ? pixels : 1;
    for (size_t pixel = 0, offset = column * dense->output_size; pixel < pixels;
         pixel += together, offset += dense->pixel_stride)
        ulna_tail_apply(&c->tail, band.output + offset, addend ? addend + offset : NULL, together * columns);
}

/* Threads share the smaller of input and weights, and split the larger. */
static void share_out(const ulna_compiler *compiler, const ulna_filter *filter, size_t images, convolution *c)
{
    const ulna_gemm_family *family = ulna_gemm_family_of(compiler->kernels, filter);
    const size_t height = (size_t)c->dense.y.output,
                 panels = ulna_panels_per_group(family, &filter->layout) * filter->layout.groups;
    const size_t items =
        ulna_cpu_items(compiler, ulna_dense_instructions(compiler->kernels, compiler->layers[0]), SIZE_MAX);
    size_t rows = ulna_dense_band_rows(compiler->kernels, filter, &c->dense);
    c->parts = 1;
    if (ulna_tensor_count(filter->weights) > ulna_tensor_count(filter->input) || images * height < items)
        c->parts = ULNA_MIN(ulna_divide_up(items, images * ulna_divide_up(height, rows)), panels);
    const size_t even_rows = ulna_divide_up(height, ulna_divide_up(items, images * c->parts));
    if (even_rows < rows)
        rows =
            ULNA_MIN(c->dense.x.output == 1 ? ulna_round_up(even_rows, family->tile_rows) : even_rows, rows);
    c->dense.band_rows = rows;
    c->bands = ulna_divide_up(height, rows);
    c->work = (ulna_work){images * c->bands * c->parts, run_part, items == 1, sizeof(size_t)};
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
    convolution c = {.input = filter.input, .tail = ulna_tail_of(compiler, 0, true)};
    c.dense =
        ulna_dense_begin(&filter,
                         flat ? ulna_plain_axis(ulna_tensor_count(filter.output) / filter.layout.columns)
                              : ulna_convolution_axis(layer, 0),
                         flat ? ulna_plain_axis(1) : ulna_convolution_axis(layer, 1), c.tail.ending);
    share_out(compiler, &filter, flat ? 1 : ulna_dim(filter.input, 0), &c);
    ULNA_TRY(ulna_dense_prepare(compiler, &filter, &c.dense));

    ulna_step *step = ulna_cpu_step(compiler, c.tail.end, c.dense.family->name, &c, sizeof c);
    if (!step)
        return ULNA_NO_MEMORY;
    step->thread_scratch = ULNA_ALIGNMENT + c.dense.scratch;
    ulna_forget_filter(step, layer);
    ulna_tail_allow_overwrite(&c.tail, step);
    return ULNA_OK;
}

static const char *declines(const ulna_cpu_kernels *kernels, const ulna_layer *layer)
{
    (void)kernels;
    if (layer->op != &ulna_op_fully_connected &&
        ulna_dense_is_unwieldy(ulna_convolution_axis(layer, 0), ulna_convolution_axis(layer, 1),
                               ulna_dim(layer->inputs[0], 3)))
        return "its padded rows are too large";
    return ulna_declines_product(layer, true);
}

const ulna_driver ulna_convolution_driver = {declines, compile};
