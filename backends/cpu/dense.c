#include "backends/cpu/dense.h"

#include <string.h>

#include "engine/layers/convolution.h"

/* What a band may take of the first-level cache; and of the second, when the weights do not stay there. */
enum { NEAR_BYTES = 24 << 10, FAR_BYTES = 192 << 10, LEAST_TILES = 8 };
/* Staged rows are reached by int32_t offsets, and share a 32-bit size with a step's other scratch. */
enum { MOST_STAGED_BYTES = 1 << 30, MOST_SHARED_ROWS = 32 };

ulna_window_axis ulna_plain_axis(size_t pixels)
{
    return (ulna_window_axis){
        .input = (int32_t)pixels, .output = (int32_t)pixels, .size = 1, .stride = 1, .dilation = 1};
}

bool ulna_is_1x1(const ulna_layer *layer)
{
    const ulna_window_axis y = ulna_convolution_axis(layer, 0), x = ulna_convolution_axis(layer, 1);
    return y.size == 1 && x.size == 1 && y.stride == 1 && x.stride == 1 && !y.before && !x.before &&
           y.input == y.output && x.input == x.output;
}

/* The input cells, padding included, that so many outputs touch. */
static size_t span_of(const ulna_window_axis *axis, size_t outputs)
{
    return (outputs - 1) * (size_t)axis->stride + (size_t)ulna_window_reach(axis);
}

static bool is_padded(const ulna_window_axis *axis)
{
    return axis->before > 0 || (int64_t)span_of(axis, (size_t)axis->output) - axis->before > axis->input;
}

ulna_dense ulna_dense_begin(const ulna_filter *filter, ulna_window_axis y, ulna_window_axis x,
                            ulna_ending ending)
{
    const size_t pixel = filter->layout.columns * ulna_element_size(filter->output);
    return (ulna_dense){.y = y,
                        .x = x,
                        .band_rows = 1,
                        .pixel_stride = pixel,
                        .row_stride = pixel * (size_t)x.output,
                        .ending = ending,
                        .input_flip = ulna_reading_of(filter->input).flip};
}

bool ulna_dense_is_unwieldy(ulna_window_axis y, ulna_window_axis x, size_t channels)
{
    const double width = fmax((double)span_of(&x, (size_t)x.output), x.input);
    const double row = width * (ulna_window_reach(&y) + y.stride) * (double)channels,
                 used = (double)x.output * x.size * y.size * (double)channels;
    /* Long strides and dilations over wide padding stage many values for each that is multiplied. */
    return row > 0x1p26 || (row * y.output > 0x1p32 && row > 256 * used);
}

size_t ulna_dense_band_rows(const ulna_cpu_kernels *kernels, const ulna_filter *filter,
                            const ulna_dense *dense)
{
    const ulna_gemm_family *family = ulna_gemm_family_of(kernels, filter);
    const ulna_filter_layout *layout = &filter->layout;
    const double width = dense->x.output;
    const double input = (double)span_of(&dense->x, (size_t)dense->x.output) * dense->y.stride *
                         (double)(layout->channels * layout->groups * family->input_size);
    double rows = FAR_BYTES / input;
    if (ulna_tensor_count(filter->weights) <= FAR_BYTES / family->weight_size)
        rows = fmin(rows, fmax(NEAR_BYTES / (input + (double)dense->row_stride),
                               (double)(LEAST_TILES * family->tile_rows) / width));
    /* Staging repeats the rows that bands share. */
    if (input * dense->y.dilation < FAR_BYTES / 4.0)
        rows = fmax(rows, 2 * ULNA_MIN(dense->y.size - 1, MOST_SHARED_ROWS));
    const size_t most = (size_t)rows, total = (size_t)dense->y.output;
    const size_t even = ulna_divide_up(total, ulna_divide_up(total, ULNA_MAX(most, 1)));
    return width == 1 && even > family->tile_rows
               ? ULNA_MIN(ulna_round_up(even, 4 * family->tile_rows), total)
               : even;
}

double ulna_dense_instructions(const ulna_cpu_kernels *kernels, const ulna_layer *layer)
{
    const ulna_gemm_family *family = ulna_is_f32(layer->inputs[0]) ? kernels->gemm_f32 : kernels->gemm_i8;
    return ((double)layer->op->macs(layer) / (double)family->depth +
            4.0 * (double)ulna_tensor_count(layer->outputs[0])) /
           (double)family->lanes;
}

static size_t staged_rows(const ulna_dense *dense, size_t outputs)
{
    return (outputs - 1) * (size_t)dense->y.stride + (size_t)(dense->y.size - 1) * dense->tap_rows + 1;
}

static ulna_status make_offsets(const ulna_compiler *compiler, ulna_dense *dense)
{
    const ulna_filter_layout *layout = &dense->layout;
    const size_t value = dense->family->input_size, pixel = dense->channels * value;
    const size_t row = (dense->staged_width ? dense->staged_width : (size_t)dense->x.input) * pixel;
    const size_t width = (size_t)dense->x.output, across = layout->rows_are_runs ? 1 : layout->width;
    dense->taps = layout->height * across;
    const double offsets = (double)dense->band_rows * (double)width + (double)(layout->groups * dense->taps);
    ULNA_TRY(ulna_take_room(compiler->builder, offsets * sizeof(int32_t), compiler->err));
    int32_t *rows = ulna_region_new(compiler->builder->region, int32_t, dense->band_rows * width);
    int32_t *taps = ulna_region_new(compiler->builder->region, int32_t, layout->groups * dense->taps);
    if (!rows || !taps)
        return ulna_no_memory(compiler->err);
    dense->row_offsets = rows;
    dense->tap_offsets = taps;
    for (size_t y = 0; y < dense->band_rows; y++)
        for (size_t x = 0; x < width; x++)
            *rows++ = (int32_t)(y * (size_t)dense->y.stride * row + x * (size_t)dense->x.stride * pixel);
    for (size_t group = 0; group < layout->groups; group++)
        for (size_t tap = 0; tap < dense->taps; tap++)
            *taps++ = (int32_t)(tap / across * dense->tap_rows * row +
                                tap % across * (size_t)dense->x.dilation * pixel +
                                group * layout->channels * value);
    return ULNA_OK;
}

ulna_status ulna_dense_prepare(const ulna_compiler *compiler, const ulna_filter *filter, ulna_dense *dense)
{
    ulna_filter walked = *filter;
    walked.layout.rows_are_runs = filter->layout.groups == 1 && dense->x.dilation == 1;
    const ulna_gemm_family *family = dense->family = ulna_gemm_family_of(compiler->kernels, filter);
    dense->layout = walked.layout;
    dense->channels = filter->layout.channels * filter->layout.groups;
    dense->input_size = ulna_element_size(filter->input);
    dense->output_size = ulna_element_size(filter->output);
    dense->raw_sums = filter->output->type == ULNA_INT32;
    dense->convert = family->convert;
    if (!ulna_is_f32(filter->input)) {
        dense->input_flip ^= family->input_flip;
        dense->padding = (int16_t)(ulna_reading_of(filter->input).zero_point + family->input_flip);
        if (dense->input_flip && !dense->convert)
            dense->convert = compiler->kernels->elements->flip;
    }
    dense->tap_rows = (size_t)dense->y.dilation;
    if (dense->convert || is_padded(&dense->y) || is_padded(&dense->x)) {
        dense->staged_width = span_of(&dense->x, (size_t)dense->x.output);
        dense->tap_rows = ULNA_MIN(dense->tap_rows, (dense->band_rows - 1) * (size_t)dense->y.stride + 1);
        const double bytes = (double)staged_rows(dense, dense->band_rows) * (double)dense->staged_width *
                             (double)dense->channels * (double)family->input_size;
        if (bytes > MOST_STAGED_BYTES)
            return ulna_fail(compiler->err, ULNA_TOO_LARGE,
                             "a convolution's padded rows take %.0f bytes, past the limit of %d", bytes,
                             MOST_STAGED_BYTES);
        dense->scratch = (size_t)bytes;
    }
    ULNA_TRY(make_offsets(compiler, dense));
    return filter->data ? ulna_panels_of(compiler, &walked, &dense->panels) : ULNA_OK;
}

static uint8_t *stage_padding(const ulna_dense *dense, uint8_t *to, size_t pixels)
{
    const size_t count = pixels * dense->channels, size = dense->family->input_size;
    if (size != sizeof(int16_t) && count)
        memset(to, dense->padding, count * size);
    for (size_t i = 0; size == sizeof(int16_t) && i < count; i++)
        ((int16_t *)to)[i] = dense->padding;
    return to + count * size;
}

static uint8_t *stage_pixels(const ulna_dense *dense, uint8_t *to, const uint8_t *from, size_t pixels)
{
    const size_t count = pixels * dense->channels;
    if (dense->convert)
        dense->convert(from, to, count, dense->input_flip);
    else
        memcpy(to, from, count * dense->input_size);
    return to + count * dense->family->input_size;
}

const uint8_t *ulna_dense_input(const ulna_dense *dense, const uint8_t *image, size_t first, size_t end,
                                uint8_t *scratch)
{
    const ptrdiff_t pixel = (ptrdiff_t)(dense->channels * dense->input_size), width = dense->x.input,
                    before = dense->x.before;
    const ptrdiff_t top = (ptrdiff_t)first * dense->y.stride - dense->y.before,
                    staged = (ptrdiff_t)dense->staged_width;
    if (!staged)
        return image + (top * width - before) * pixel;

    const ptrdiff_t rows = (ptrdiff_t)staged_rows(dense, end - first), strip = (ptrdiff_t)dense->tap_rows;
    if (staged == width && !before && strip == dense->y.dilation && top >= 0 &&
        top + rows <= dense->y.input) {
        stage_pixels(dense, scratch, image + top * width * pixel, (size_t)(rows * width));
        return scratch;
    }
    const ptrdiff_t left = ULNA_MIN(ULNA_MAX(before, 0), staged),
                    real = ULNA_MIN(before + width, staged) - left;
    uint8_t *to = scratch;
    size_t owed = 0; /* padding before the next real pixel */
    for (ptrdiff_t row = 0; row < rows; row++) {
        const ptrdiff_t y = top + row / strip * dense->y.dilation + row % strip;
        if (y < 0 || y >= dense->y.input || real <= 0) {
            owed += (size_t)staged;
            continue;
        }
        to = stage_pixels(dense, stage_padding(dense, to, owed + (size_t)left),
                          image + (y * width + left - before) * pixel, (size_t)real);
        owed = (size_t)(staged - left - real);
    }
    stage_padding(dense, to, owed);
    return scratch;
}

void ulna_dense_panel(const ulna_dense *dense, const ulna_band *band, const ulna_panel *panel,
                      const ulna_panel *next, size_t group, size_t first_column)
{
    /* The kernel takes rows at one stride. Where the output's are not, it gets a call for each. */
    const size_t width = (size_t)dense->x.output;
    const size_t together = dense->row_stride == width * dense->pixel_stride ? band->rows : 1;
    for (size_t y = 0; y < band->rows; y += together) {
        const size_t at = y * dense->row_stride + first_column * dense->output_size;
        dense->family->run(&(ulna_gemm_job){
            .panel = panel,
            .next_weights = next->weights,
            .input = band->input,
            .row_offsets = dense->row_offsets + y * width,
            .tap_offsets = dense->tap_offsets + group * dense->taps,
            .rows = together * width,
            .output = band->output + at,
            .output_stride = dense->pixel_stride,
            .addend = band->addend ? band->addend + at : NULL,
            .raw_sums = dense->raw_sums,
            .ending = &dense->ending,
        });
    }
}

void ulna_dense_panels(const ulna_dense *dense, const ulna_band *band, size_t first, size_t end)
{
    const ulna_panels *panels = dense->panels;
    size_t column = first ? ulna_panel_first_column(dense->family, &dense->layout, first) : 0;
    for (size_t i = first; i < end; column += panels->at[i++].columns)
        ulna_dense_panel(dense, band, &panels->at[i], &panels->at[i + (i + 1 < panels->count)],
                         i / panels->per_group, column);
}
