#include "backends/cpu/gemm_conv.h"

#include <stdalign.h>
#include <string.h>

#include "engine/layers/convolution.h"
#include "engine/runtime/cores.h"

/* What a band may take of the first-level cache; and of the second, when the weights do not stay there. */
enum { L1_BYTES = 24 << 10, L2_BYTES = 192 << 10, MIN_TILES = 8, ENOUGH_PIXELS = 288 };
/* Staged rows are reached by int32_t offsets, and share a 32-bit size with a step's other scratch. */
enum { MAX_STAGED_BYTES = 1 << 30, MAX_SHARED_ROWS = 32 };

ulna_window_axis ulna_pointwise_axis(size_t pixels)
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

ulna_gemm_conv ulna_gemm_conv_init(const ulna_filter *filter, ulna_window_axis y, ulna_window_axis x,
                                   ulna_epilogue epilogue)
{
    const size_t pixel = filter->layout.columns * ulna_element_size(filter->output);
    return (ulna_gemm_conv){.y = y,
                            .x = x,
                            .band_rows = 1,
                            .pixel_stride = pixel,
                            .row_stride = pixel * (size_t)x.output,
                            .epilogue = epilogue,
                            .input_flip = ulna_byte_quant_of(filter->input).flip};
}

bool ulna_gemm_conv_is_too_large(ulna_window_axis y, ulna_window_axis x, size_t channels)
{
    const double width = fmax((double)span_of(&x, (size_t)x.output), x.input);
    const double row = width * (ulna_window_reach(&y) + y.stride) * (double)channels,
                 used = (double)x.output * x.size * y.size * (double)channels;
    /* Long strides and dilations over wide padding stage many values for each that is multiplied. */
    return row > 0x1p26 || (row * y.output > 0x1p32 && row > 256 * used);
}

size_t ulna_gemm_conv_band_rows(const ulna_cpu_kernels *kernels, const ulna_filter *filter,
                                const ulna_gemm_conv *conv)
{
    const ulna_gemm_family *family = ulna_gemm_family_of(kernels, filter);
    const ulna_filter_layout *layout = &filter->layout;
    const double width = conv->x.output;
    const double input = (double)span_of(&conv->x, (size_t)conv->x.output) * conv->y.stride *
                         (double)(layout->channels * layout->groups * family->input_size);
    double rows = L2_BYTES / input;
    if (ulna_tensor_count(filter->weights) <= L2_BYTES / family->weight_size)
        rows = fmin(rows, fmax(L1_BYTES / (input + (double)conv->row_stride),
                               (double)(MIN_TILES * family->tile_rows) / width));
    else /* each band fetches all the weights again, which a larger cache can make up for */
        rows = fmax(rows, fmin(0.4 * (double)ulna_core_cache_bytes() / input, ENOUGH_PIXELS / width));
    /* Staging repeats the rows that bands share. */
    if (input * conv->y.dilation < L2_BYTES / 4.0)
        rows = fmax(rows, 2 * ULNA_MIN(conv->y.size - 1, MAX_SHARED_ROWS));
    const size_t max_rows = (size_t)rows, total = (size_t)conv->y.output;
    const size_t even = ulna_divide_up(total, ulna_divide_up(total, ULNA_MAX(max_rows, 1)));
    return width == 1 && even > family->tile_rows
               ? ULNA_MIN(ulna_round_up(even, 4 * family->tile_rows), total)
               : even;
}

double ulna_gemm_conv_instructions(const ulna_cpu_kernels *kernels, const ulna_layer *layer)
{
    const ulna_gemm_family *family = ulna_usual_gemm_family(kernels, layer->inputs[0]);
    return ((double)layer->op->macs(layer) / (double)family->depth +
            4.0 * (double)ulna_tensor_count(layer->outputs[0])) /
           (double)family->lanes;
}

static size_t staged_rows(const ulna_gemm_conv *conv, size_t outputs)
{
    return (outputs - 1) * (size_t)conv->y.stride + (size_t)(conv->y.size - 1) * conv->tap_rows + 1;
}

static ulna_status make_offsets(const ulna_compiler *compiler, ulna_gemm_conv *conv)
{
    const ulna_filter_layout *layout = &conv->layout;
    const size_t value = conv->family->input_size, pixel = conv->channels * value;
    const size_t row = (conv->staged_width ? conv->staged_width : (size_t)conv->x.input) * pixel;
    const size_t width = (size_t)conv->x.output, across = layout->contiguous_rows ? 1 : layout->width;
    conv->taps = layout->height * across;
    const double offsets = (double)conv->band_rows * (double)width + (double)(layout->groups * conv->taps);
    ULNA_TRY(ulna_take_room(compiler->builder, offsets * sizeof(int32_t), compiler->err));
    int32_t *rows = ulna_region_new(compiler->builder->region, int32_t, conv->band_rows * width);
    int32_t *taps = ulna_region_new(compiler->builder->region, int32_t, layout->groups * conv->taps);
    if (!rows || !taps)
        return ulna_no_memory(compiler->err);
    conv->row_offsets = rows;
    conv->tap_offsets = taps;
    for (size_t y = 0; y < conv->band_rows; y++)
        for (size_t x = 0; x < width; x++)
            *rows++ = (int32_t)(y * (size_t)conv->y.stride * row + x * (size_t)conv->x.stride * pixel);
    for (size_t group = 0; group < layout->groups; group++)
        for (size_t tap = 0; tap < conv->taps; tap++)
            *taps++ =
                (int32_t)(tap / across * conv->tap_rows * row +
                          tap % across * (size_t)conv->x.dilation * pixel + group * layout->channels * value);
    return ULNA_OK;
}

ulna_status ulna_gemm_conv_prepare(const ulna_compiler *compiler, const ulna_filter *filter,
                                   ulna_gemm_conv *conv)
{
    ulna_filter packed_filter = *filter;
    packed_filter.layout.contiguous_rows = filter->layout.groups == 1 && conv->x.dilation == 1;
    const ulna_gemm_family *family = ulna_gemm_family_of(compiler->kernels, filter);
    conv->family = family;
    conv->layout = packed_filter.layout;
    conv->channels = filter->layout.channels * filter->layout.groups;
    conv->input_size = ulna_element_size(filter->input);
    conv->output_size = ulna_element_size(filter->output);
    conv->raw_sums = filter->output->type == ULNA_INT32;
    conv->convert = family->convert;
    if (!ulna_is_float(filter->input)) {
        conv->input_flip ^= family->input_flip;
        conv->padding = (int16_t)(ulna_byte_quant_of(filter->input).zero_point + family->input_flip);
        if (conv->input_flip && !conv->convert)
            conv->convert = compiler->kernels->elements->flip;
    }
    conv->tap_rows = (size_t)conv->y.dilation;
    const bool wraps = conv->ring_rows && (conv->y.size > 1 || conv->y.stride > 1 || conv->y.before);
    if (conv->convert || conv->feed.layer || wraps || is_padded(&conv->y) || is_padded(&conv->x)) {
        conv->staged_width = span_of(&conv->x, (size_t)conv->x.output);
        conv->tap_rows = ULNA_MIN(conv->tap_rows, (conv->band_rows - 1) * (size_t)conv->y.stride + 1);
        const double bytes = (double)staged_rows(conv, conv->band_rows) * (double)conv->staged_width *
                             (double)conv->channels * (double)family->input_size;
        if (bytes > MAX_STAGED_BYTES)
            return ulna_fail(compiler->err, ULNA_TOO_LARGE,
                             "a convolution's padded rows take %.0f bytes, past the limit of %d", bytes,
                             MAX_STAGED_BYTES);
        conv->scratch = (size_t)bytes;
    }
    ULNA_TRY(make_offsets(compiler, conv));
    return filter->data ? ulna_panels_of(compiler, &packed_filter, &conv->panels) : ULNA_OK;
}

static uint8_t *stage_padding(const ulna_gemm_conv *conv, uint8_t *to, size_t pixels)
{
    const size_t count = pixels * conv->channels, size = conv->family->input_size;
    if (size == sizeof(int16_t) && conv->padding) {
        for (size_t i = 0; i < count; i++)
            ((int16_t *)to)[i] = conv->padding;
    } else if (count > 0) {
        memset(to, conv->padding, count * size);
    }
    return to + count * size;
}

/* An image: in memory, or for the feed to make. */
typedef struct {
    const uint8_t *pixels;
    const ulna_frame *frame;
    size_t first_pixel;
} source;

static void stage_fed_pixels(const ulna_gemm_conv *conv, uint8_t *to, const source *image, size_t first,
                             size_t pixels)
{
    enum { CHUNK_BYTES = ULNA_MAX_FED_PIXEL_BYTES };
    if (!conv->convert) {
        ulna_feed_pixels(&conv->feed, image->frame, image->first_pixel + first, pixels, to);
        return;
    }
    alignas(ULNA_ALIGNMENT) uint8_t chunk[CHUNK_BYTES + ULNA_SLACK];
    for (size_t done = 0, count; done < pixels; done += count) {
        count = ULNA_MIN(pixels - done, CHUNK_BYTES / (conv->channels * conv->input_size));
        ulna_feed_pixels(&conv->feed, image->frame, image->first_pixel + first + done, count, chunk);
        conv->convert(chunk, to + done * conv->channels * conv->family->input_size, count * conv->channels,
                      conv->input_flip);
    }
}

static uint8_t *stage_pixels(const ulna_gemm_conv *conv, uint8_t *to, const source *image, size_t first,
                             size_t pixels)
{
    const size_t count = pixels * conv->channels, at = first * conv->channels * conv->input_size;
    if (!image->pixels)
        stage_fed_pixels(conv, to, image, first, pixels);
    else if (conv->convert)
        conv->convert(image->pixels + at, to, count, conv->input_flip);
    else
        memcpy(to, image->pixels + at, count * conv->input_size);
    return to + count * conv->family->input_size;
}

static const uint8_t *stage(const ulna_gemm_conv *conv, const source *image, size_t first, size_t end,
                            uint8_t *scratch)
{
    const ptrdiff_t pixel = (ptrdiff_t)(conv->channels * conv->input_size), width = conv->x.input,
                    before = conv->x.before;
    const ptrdiff_t top = (ptrdiff_t)first * conv->y.stride - conv->y.before,
                    staged = (ptrdiff_t)conv->staged_width;
    const ptrdiff_t kept = conv->ring_rows ? (ptrdiff_t)conv->ring_rows : conv->y.input;
    if (!staged)
        return image->pixels + (top % kept * width - before) * pixel;

    const ptrdiff_t rows = (ptrdiff_t)staged_rows(conv, end - first), strip = (ptrdiff_t)conv->tap_rows;
    if (staged == width && !before && strip == conv->y.dilation && top >= 0 && top + rows <= kept) {
        stage_pixels(conv, scratch, image, (size_t)(top * width), (size_t)(rows * width));
        return scratch;
    }
    const ptrdiff_t left = ULNA_MIN(ULNA_MAX(before, 0), staged),
                    real = ULNA_MIN(before + width, staged) - left;
    uint8_t *to = scratch;
    size_t pending_padding = 0; /* padding before the next real pixel */
    for (ptrdiff_t row = 0; row < rows; row++) {
        const ptrdiff_t y = top + row / strip * conv->y.dilation + row % strip;
        if (y < 0 || y >= conv->y.input || real <= 0) {
            pending_padding += (size_t)staged;
            continue;
        }
        to = stage_padding(conv, to, pending_padding + (size_t)left);
        to = stage_pixels(conv, to, image, (size_t)(y % kept * width + left - before), (size_t)real);
        pending_padding = (size_t)(staged - left - real);
    }
    stage_padding(conv, to, pending_padding);
    return scratch;
}

const uint8_t *ulna_gemm_conv_stage_input(const ulna_gemm_conv *conv, const uint8_t *image, size_t first,
                                          size_t end, uint8_t *scratch)
{
    return stage(conv, &(source){image}, first, end, scratch);
}

const uint8_t *ulna_gemm_conv_stage_image(const ulna_gemm_conv *conv, const ulna_frame *frame,
                                          const ulna_tensor *input, size_t image, size_t first, size_t end,
                                          uint8_t *scratch)
{
    source from = {.frame = frame, .first_pixel = image * (size_t)conv->y.input * (size_t)conv->x.input};
    if (!conv->feed.layer)
        from.pixels =
            (const uint8_t *)ulna_data(frame, input) + from.first_pixel * conv->channels * conv->input_size;
    return stage(conv, &from, first, end, scratch);
}

void ulna_gemm_conv_run_panel(const ulna_gemm_conv *conv, const ulna_band *band, const ulna_panel *panel,
                              const void *next_weights, size_t group, size_t first_column)
{
    /* The kernel takes rows at one stride. Where the output's are not, it gets a call for each. */
    const size_t width = (size_t)conv->x.output;
    const size_t rows_per_call = conv->row_stride == width * conv->pixel_stride ? band->rows : 1;
    for (size_t y = 0; y < band->rows; y += rows_per_call) {
        const size_t at = y * conv->row_stride + first_column * conv->output_size;
        conv->family->run(&(ulna_gemm_args){
            .panel = panel,
            .next_weights = next_weights,
            .input = band->input,
            .row_offsets = conv->row_offsets + y * width,
            .tap_offsets = conv->tap_offsets + group * conv->taps,
            .rows = rows_per_call * width,
            .output = band->output + at,
            .output_stride = conv->pixel_stride,
            .addend = band->addend ? band->addend + at : NULL,
            .raw_sums = conv->raw_sums,
            .epilogue = &conv->epilogue,
        });
    }
}

void ulna_gemm_conv_run_panels(const ulna_gemm_conv *conv, const ulna_band *band, size_t first, size_t end)
{
    const ulna_panels *panels = conv->panels;
    size_t column = first ? ulna_panel_first_column(conv->family, &conv->layout, first) : 0;
    for (size_t i = first; i < end; i++) {
        const ulna_panel panel = ulna_panel_at(panels, i);
        ulna_gemm_conv_run_panel(conv, band, &panel, ulna_weights_after(panels, i), i / panels->per_group,
                                 column);
        column += panel.columns;
    }
}
