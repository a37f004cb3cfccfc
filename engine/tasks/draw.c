#include "engine/tasks/draw.h"

#include <math.h>
#include <string.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"
#include "engine/graph/element.h"

enum { LEVELS = 256, LINES_AT_A_TIME = 32, LEAST_AREA_FOR_THREADS = 128 * 128 };

/* A line is a row of the input, or a column if the picture is stored on its side. Each thread has its own. */
typedef struct {
    const ulna_preprocess *preprocess;
    uint8_t *data, *preview;
    size_t area;                 /* of the input */
    size_t length;               /* of a line */
    size_t line_step, next_step; /* in pixels of the input: to the next line, and along one */
    size_t channels;             /* of a line */
    float *line, *scratch;
    uint32_t *levels; /* the line, rounded; narrowing them to bytes would cost more than all the rest */
} canvas;

/* Toolkits decode a picture whole, and decoding at a reduced size gives smoother pixels than theirs. That is
 * worth it only from the size of an HD frame, where decoding starts to rival the network. */
enum { LEAST_PIXELS_TO_REDUCE = 1280 * 720 };

static ulna_picture_need need_of(const ulna_preprocess *preprocess, const ulna_placement *placement)
{
    const ulna_extent *x = &placement->axes[ULNA_X], *y = &placement->axes[ULNA_Y];
    ulna_picture_need need = {
        .scale = fmax((double)x->length / (double)x->picture, (double)y->length / (double)y->picture),
        .grey = preprocess->channels == 1,
        .keeps_16_bits = !ulna_is_byte_type(preprocess->port->type)};
    if ((uint64_t)x->picture * y->picture < LEAST_PIXELS_TO_REDUCE)
        need.scale = 1;
    else if (preprocess->recipe.values.filter != ULNA_FILTER_BILINEAR)
        need.scale *= 2; /* leaves the filter enough of the shrinking to give its own pixels */
    memcpy(need.background, preprocess->background, sizeof need.background);
    return need;
}

uint64_t ulna_draw_memory(const ulna_preprocess *preprocess, const ulna_picture *picture,
                          const ulna_placement *placement)
{
    enum { BYTES_FOR_A_PIXEL_OF_A_SIDE = 48 }; /* a line's floats, and the widest filter's weights */
    const uint64_t sides = (uint64_t)picture->width + picture->height + placement->axes[ULNA_X].input +
                           placement->axes[ULNA_Y].input;
    return ulna_picture_memory(picture, need_of(preprocess, placement)) + sides * BYTES_FOR_A_PIXEL_OF_A_SIDE;
}

/* A bicubic filter overshoots at edges. */
static void clip_line(float *line, size_t count)
{
    for (size_t i = 0; i < count; i++)
        line[i] = ULNA_MIN(ULNA_MAX(line[i], 0), UINT8_MAX);
}

/* Half to even. Adding 2^23 leaves the rounded value in a float's lowest bits, which vectorizes where rintf
 * would not. */
static void round_line(const float *restrict line, size_t count, uint32_t *restrict levels)
{
    for (size_t i = 0; i < count; i++) {
        const float shifted = line[i] + 0x1p23F;
        uint32_t bits;
        memcpy(&bits, &shifted, sizeof bits);
        levels[i] = bits % LEVELS;
    }
}

/* BT.601, as JPEG itself has it, in sixteen bits. */
enum { RED_SHARE = 19595, GREEN_SHARE = 38470, BLUE_SHARE = 7471, WHOLE_SHARE = 1 << 16 };

static void to_grey(uint32_t *levels, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        const uint32_t *rgb = levels + 3 * i;
        levels[i] =
            (RED_SHARE * rgb[0] + GREEN_SHARE * rgb[1] + BLUE_SHARE * rgb[2] + WHOLE_SHARE / 2) / WHOLE_SHARE;
    }
}

/* Where one channel of a line goes, in elements. */
static size_t first_element(const canvas *to, size_t index, size_t channel)
{
    const size_t pixel = index * to->line_step;
    return to->preprocess->planar ? channel * to->area + pixel : pixel * to->preprocess->channels + channel;
}

static size_t element_step(const canvas *to)
{
    return to->preprocess->planar ? to->next_step : to->next_step * to->preprocess->channels;
}

/* Which of a line's channels one of the input's gets. */
static size_t color_of(const ulna_preprocess *preprocess, size_t channel, size_t line_channels)
{
    return line_channels == 1                                    ? 0
           : preprocess->recipe.values.colors == ULNA_COLORS_BGR ? 2 - channel
                                                                 : channel;
}

/* `size` is that of an element, and `channels` the input's. */
static inline void look_up(const canvas *to, size_t index, size_t line_channels, size_t channels, size_t size)
{
    const uint32_t *from[3];
    const uint8_t *table = to->preprocess->table;
    uint8_t *into[3];
    for (size_t channel = 0; channel < channels; channel++) {
        from[channel] = to->levels + color_of(to->preprocess, channel, line_channels);
        into[channel] = to->data + first_element(to, index, channel) * size;
    }
    const size_t count = to->length, step = element_step(to) * size;
    for (size_t x = 0; x < count; x++)
        for (size_t channel = 0; channel < channels; channel++)
            memcpy(into[channel] + x * step,
                   table + (channel * LEVELS + from[channel][x * line_channels]) * size, size);
}

/* Constants make each copy one move. */
static void store_levels(const canvas *to, size_t index, size_t line_channels)
{
    const size_t size = ulna_types[to->preprocess->port->type].size, channels = to->preprocess->channels;
    if (channels == 3 && size == 1)
        look_up(to, index, line_channels, 3, 1);
    else if (channels == 3 && size == sizeof(float))
        look_up(to, index, line_channels, 3, sizeof(float));
    else if (size == 1)
        look_up(to, index, line_channels, 1, 1);
    else if (channels == 3)
        look_up(to, index, line_channels, 3, size);
    else
        look_up(to, index, line_channels, 1, size);
}

/* For lines that are rows. */
static void repeat_previous_line(const canvas *to, size_t index)
{
    const ulna_preprocess *preprocess = to->preprocess;
    const size_t size = ulna_types[preprocess->port->type].size,
                 planes = preprocess->planar ? preprocess->channels : 1,
                 bytes = to->length * element_step(to) * size;
    for (size_t plane = 0; plane < planes; plane++) {
        uint8_t *row = to->data + first_element(to, index, plane) * size;
        memcpy(row, row - bytes, bytes);
    }
}

/* Samples of 16 bits are not rounded to 8. An input of plain integers gets them as the file has them. */
static void store_deep_line(const canvas *to, size_t index)
{
    const ulna_preprocess *preprocess = to->preprocess;
    const float scale = ulna_takes_plain_pixels(preprocess) ? ULNA_16_BIT_SCALE : 1;
    for (size_t channel = 0; channel < preprocess->channels; channel++) {
        for (size_t i = 0; i < to->length; i++) {
            const float *pixel = to->line + i * to->channels;
            const float value =
                to->channels > preprocess->channels
                    ? (RED_SHARE * pixel[0] + GREEN_SHARE * pixel[1] + BLUE_SHARE * pixel[2]) / WHOLE_SHARE
                    : pixel[color_of(preprocess, channel, to->channels)];
            ulna_store_pixel(preprocess, channel, fminf(fmaxf(value, 0), UINT8_MAX) * scale, to->data,
                             first_element(to, index, channel) + i * element_step(to));
        }
    }
}

static void store_line(const canvas *to, size_t index, bool has_16_bits)
{
    const size_t channels = ULNA_MIN(to->channels, to->preprocess->channels);
    if (to->preprocess->recipe.values.filter == ULNA_FILTER_BICUBIC)
        clip_line(to->line, to->length * to->channels);
    round_line(to->line, to->length * to->channels, to->levels);
    if (to->channels > channels)
        to_grey(to->levels, to->length);
    if (has_16_bits)
        store_deep_line(to, index);
    else
        store_levels(to, index, channels);
    for (size_t i = 0; to->preview && i < to->length; i++)
        for (size_t color = 0; color < 3; color++)
            to->preview[3 * (index * to->line_step + i * to->next_step) + color] =
                (uint8_t)to->levels[i * channels + color % channels];
}

typedef struct {
    const canvas *canvases;
    const ulna_resizer *resizer;
    size_t line_count;
} drawing;

static void fill_with_padding(const canvas *to)
{
    const ulna_triple *padding = &to->preprocess->recipe.values.padding;
    for (size_t channel = 0; channel < to->channels; channel++)
        for (size_t i = 0; i < to->length; i++)
            to->line[i * to->channels + channel] = padding->at[channel];
}

static void draw_lines(const void *context, size_t item, size_t thread)
{
    const drawing *work = context;
    const canvas *to = &work->canvases[thread];
    const ulna_resizer *resizer = work->resizer;
    const bool can_repeat = !to->preview && to->next_step == 1 && to->line_step == to->length;
    const size_t first = item * LINES_AT_A_TIME;
    for (size_t index = first; index < ULNA_MIN(first + LINES_AT_A_TIME, work->line_count); index++) {
        const bool is_fresh = index == first || index == resizer->across.end,
                   has_picture = index >= resizer->across.first && index < resizer->across.end;
        if (is_fresh)
            fill_with_padding(to);
        if (has_picture)
            ulna_resize_line(resizer, index, to->scratch, to->line);
        if (has_picture || is_fresh || !can_repeat)
            store_line(to, index, resizer->pixels->has_16_bits);
        else
            repeat_previous_line(to, index);
    }
}

static ulna_status draw_with(canvas model, const ulna_resizer *resizer, ulna_thread_pool *threads,
                             ulna_region *region, ulna_error *err)
{
    const size_t count = ulna_thread_pool_size(threads), lines = model.area / model.length;
    canvas *canvases = ulna_region_new(region, canvas, count);
    for (size_t i = 0; i < count; i++) {
        model.line = ulna_region_new(region, float, model.length *model.channels);
        model.scratch = ulna_region_new(region, float, resizer->scratch_floats);
        model.levels = ulna_region_new(region, uint32_t, model.length * model.channels);
        if (!canvases || !model.line || !model.scratch || !model.levels)
            return ulna_no_memory(err);
        canvases[i] = model;
    }
    ulna_parallel(threads, ulna_divide_up(lines, LINES_AT_A_TIME), draw_lines,
                  &(drawing){canvases, resizer, lines});
    return ULNA_OK;
}

static ulna_status draw_pixels(canvas to, const ulna_pixels *pixels, const ulna_placement *placement,
                               ulna_thread_pool *threads, ulna_error *err)
{
    const size_t width = placement->axes[ULNA_X].input, height = placement->axes[ULNA_Y].input;
    const bool is_on_side = placement->orientation.swap;
    to.area = width * height;
    to.length = is_on_side ? height : width;
    to.line_step = is_on_side ? 1 : width;
    to.next_step = is_on_side ? width : 1;
    to.channels = pixels->channels;
    ulna_resizer resizer;
    ulna_region region = {0};
    ulna_status status =
        ulna_resizer_create(pixels, placement, to.preprocess->recipe.values.filter, &resizer, err);
    if (status == ULNA_OK)
        status = draw_with(to, &resizer, to.area < LEAST_AREA_FOR_THREADS ? NULL : threads, &region, err);
    ulna_region_free(&region);
    ulna_resizer_free(&resizer);
    return status;
}

ulna_status ulna_draw(const ulna_preprocess *preprocess, const ulna_picture *picture,
                      const ulna_placement *placement, ulna_thread_pool *threads, void *data,
                      uint8_t *preview, ulna_error *err)
{
    ulna_pixels pixels;
    ulna_picture_need need = need_of(preprocess, placement);
    need.threads = threads;
    ULNA_TRY(ulna_picture_decode(picture, need, &pixels, err));
    canvas to = {.preprocess = preprocess, .data = data};
    to.preview = preview;
    const ulna_status status = draw_pixels(to, &pixels, placement, threads, err);
    if (!pixels.is_borrowed)
        ulna_free(pixels.data);
    return status;
}
