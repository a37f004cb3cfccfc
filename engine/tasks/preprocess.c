#include "engine/tasks/preprocess.h"

#include <math.h>
#include <string.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"
#include "engine/graph/element.h"
#include "engine/media/resize.h"

enum { LEVELS = 256, LETTERBOX_GREY = 114, WHITE = 255 };
enum { DEFAULT_MAX_INPUT_PIXELS = 2100000 }; /* 1920 x 1080 just fits */

/* How much an axis of this length looks like channels. */
static int likeness(int64_t length)
{
    return length == 3 ? 2 : length == 1;
}

/* Pictures are [H, W], or [H, W, C] or [C, H, W] after an optional batch axis, with 1 or 3 channels. */
static bool find_axes(ulna_preprocess *preprocess, ulna_picture_layout layout, bool planar_wins_ties)
{
    const int rank = preprocess->port->shape.rank;
    const int64_t *dims = preprocess->port->shape.dims;
    if (rank < 2 || rank > 4 || (rank == 4 && dims[0] != 1 && dims[0] != ULNA_FREE_AXIS))
        return false;
    preprocess->planar = true;
    preprocess->channels = 1;
    if (rank == 2 && (dims[0] < 2 || dims[1] < 2))
        return false;
    if (rank > 2) {
        const int64_t first = rank == 3 && dims[0] == ULNA_FREE_AXIS ? 1 : dims[rank - 3],
                      last = dims[rank - 1];
        preprocess->planar = layout == ULNA_PICTURE_AUTO ? likeness(first) + planar_wins_ties > likeness(last)
                                                         : layout == ULNA_PICTURE_NCHW;
        const int64_t channels = preprocess->planar ? first : last;
        if (!likeness(channels))
            return false;
        preprocess->channels = (size_t)channels;
    }
    preprocess->axes[ULNA_X] = rank - (preprocess->planar ? 1 : 2);
    preprocess->axes[ULNA_Y] = preprocess->axes[ULNA_X] - 1;
    return dims[preprocess->axes[ULNA_X]] && dims[preprocess->axes[ULNA_Y]];
}

/* A NULL `mean` gives the default for the input's type. */
static void fill_table(const ulna_preprocess *preprocess, const float *mean, const float *std, void *table)
{
    const ulna_tensor *port = preprocess->port;
    const bool holds_reals = ulna_types[port->type].is_float || ulna_is_quantized(port);
    for (size_t i = 0; i < preprocess->channels * LEVELS; i++) {
        const size_t channel = i / LEVELS,
                     colour = preprocess->bgr ? preprocess->channels - 1 - channel : channel;
        const int pixel = (int)(i % LEVELS);
        const float real = mean ? ((float)pixel - mean[colour]) / std[colour] : (float)pixel / 255;
        if (mean || (holds_reals && !ulna_is_byte_type(port->type)))
            ulna_set_real(port, table, i, holds_reals ? real : rintf(real));
        else
            ulna_set_integer(port->type, table, i, port->type == ULNA_INT8 ? pixel - 128 : pixel);
    }
}

ulna_status ulna_preprocess_create(const ulna_tensor *port, const ulna_metadata *metadata, bool is_first,
                                   const ulna_model_settings *settings, ulna_region *region,
                                   ulna_preprocess *preprocess, ulna_error *err)
{
    *preprocess = (ulna_preprocess){port, .bgr = settings->colors == ULNA_COLORS_BGR};
    preprocess->max_pixels =
        settings->max_input_pixels ? settings->max_input_pixels : DEFAULT_MAX_INPUT_PIXELS;
    for (size_t i = 0; i < ULNA_COUNT(preprocess->background); i++)
        preprocess->background[i] =
            settings->background.is_set ? (uint8_t)rintf(settings->background.at[i]) : WHITE;
    const bool is_onnx = metadata->format && strcmp(metadata->format, "onnx") == 0;
    if (port->type == ULNA_BOOL || port->type == ULNA_COMPLEX64 || port->quant.channels ||
        !find_axes(preprocess, settings->layout, is_onnx))
        return ULNA_OK;
    for (int axis = ULNA_X; axis <= ULNA_Y; axis++) {
        const int64_t length = port->shape.dims[preprocess->axes[axis]];
        preprocess->size[axis] = length != ULNA_FREE_AXIS ? (size_t)length
                                 : axis == ULNA_X         ? settings->width
                                                          : settings->height;
    }
    void *table = ulna_region_array(region, preprocess->channels * LEVELS, ulna_types[port->type].size);
    if (!table)
        return ulna_no_memory(err);
    /* TFLite's own tools give a uint8 input the pixels whatever its metadata says, and models count on that.
     */
    const bool heeds_metadata = is_first && metadata->has_normalization && port->type != ULNA_UINT8 &&
                                (ulna_types[port->type].is_float || ulna_is_quantized(port));
    static const float zeros[3] = {0}, ones[3] = {1, 1, 1};
    const float *mean = settings->mean.is_set ? settings->mean.at : heeds_metadata ? metadata->mean : zeros;
    const float *std = settings->std.is_set ? settings->std.at : heeds_metadata ? metadata->std : ones;
    fill_table(preprocess, mean == zeros && std == ones ? NULL : mean, std, table);
    preprocess->table = table;
    return ULNA_OK;
}

static int64_t scaled(size_t length, double scale)
{
    return (int64_t)fmin(fmax(rint((double)length * scale), 1), INT32_MAX);
}

/* Many networks need a multiple of their stride, so a long side stays one of any stride that it was. */
static size_t keep_stride(size_t length, size_t original)
{
    enum { LARGEST_STRIDE = 64, LONG_SIDE = 512 };
    size_t stride = LARGEST_STRIDE;
    while (original % stride)
        stride /= 2;
    return length < LONG_SIDE ? length : length / stride * stride;
}

/* The picture's own size, or the largest of its proportions that has at most `max_pixels`. */
static void choose_free_size(const size_t upright[2], size_t max_pixels, size_t input[2])
{
    const double scale =
        fmin(sqrt((double)max_pixels / (double)upright[ULNA_X] / (double)upright[ULNA_Y]), 1);
    const int longer = upright[ULNA_Y] > upright[ULNA_X] ? ULNA_Y : ULNA_X, shorter = !longer;
    input[shorter] = (size_t)scaled(upright[shorter], scale);
    input[longer] = ULNA_MIN((size_t)scaled(upright[longer], scale), max_pixels / input[shorter]);
    for (int axis = ULNA_X; axis <= ULNA_Y; axis++)
        input[axis] = keep_stride(input[axis], upright[axis]);
}

/* Gives the input's size, and how the picture is fitted to it. */
static ulna_picture_fit choose_size(const ulna_preprocess *preprocess, const size_t upright[2],
                                    size_t input[2])
{
    memcpy(input, preprocess->size, sizeof preprocess->size);
    if (input[ULNA_X] && input[ULNA_Y])
        return preprocess->resize;
    if (!input[ULNA_X] && !input[ULNA_Y]) {
        choose_free_size(upright, preprocess->max_pixels, input);
        return ULNA_FIT_STRETCH;
    }
    const int given = input[ULNA_X] ? ULNA_X : ULNA_Y, other = !given;
    const size_t proportional = (size_t)scaled(upright[other], (double)input[given] / (double)upright[given]);
    const size_t longest = ULNA_MAX(preprocess->max_pixels / input[given], 1);
    input[other] = ULNA_MIN(proportional, longest);
    if (proportional <= longest)
        return ULNA_FIT_STRETCH;
    /* The given length cannot shrink with the other, and stretching would lose the proportions. */
    return preprocess->resize == ULNA_FIT_AUTO ? ULNA_FIT_LETTERBOX : preprocess->resize;
}

static ulna_placement place(const ulna_preprocess *preprocess, const ulna_picture *picture)
{
    const bool swap = picture->orientation.swap;
    const size_t upright[2] = {swap ? picture->height : picture->width,
                               swap ? picture->width : picture->height};
    size_t input[2];
    const ulna_picture_fit fit = choose_size(preprocess, upright, input);
    const bool keeps_proportions = fit == ULNA_FIT_CROP || fit == ULNA_FIT_LETTERBOX;
    const double scale = (fit == ULNA_FIT_CROP ? fmax : fmin)(
        (double)input[ULNA_X] / (double)upright[ULNA_X], (double)input[ULNA_Y] / (double)upright[ULNA_Y]);
    ulna_placement placement = {.orientation = picture->orientation};
    for (int axis = ULNA_X; axis <= ULNA_Y; axis++) {
        const int64_t size = (int64_t)input[axis];
        const int64_t length = keeps_proportions ? scaled(upright[axis], scale) : size;
        placement.axes[axis] = (ulna_extent){upright[axis], input[axis], (size - length) / 2, length};
    }
    return placement;
}

ulna_placement ulna_preprocess_identity(const ulna_preprocess *preprocess, const ulna_tensor *tensor)
{
    ulna_placement placement = {0};
    for (int axis = ULNA_X; axis <= ULNA_Y; axis++) {
        const int64_t length =
            preprocess->table ? ULNA_MAX(tensor->shape.dims[preprocess->axes[axis]], 1) : 1;
        placement.axes[axis] = (ulna_extent){(size_t)length, (size_t)length, 0, length};
    }
    return placement;
}

static ulna_picture_need need_of(const ulna_preprocess *preprocess, const ulna_placement *placement)
{
    const ulna_extent *x = &placement->axes[ULNA_X], *y = &placement->axes[ULNA_Y];
    ulna_picture_need need = {
        .scale = fmax((double)x->length / (double)x->picture, (double)y->length / (double)y->picture),
        .grey = preprocess->channels == 1};
    memcpy(need.background, preprocess->background, sizeof need.background);
    return need;
}

uint64_t ulna_preprocess_memory(const ulna_preprocess *preprocess, const ulna_picture *picture)
{
    if (!preprocess->table)
        return 0;
    const ulna_placement placement = place(preprocess, picture);
    const uint64_t width = placement.axes[ULNA_X].input, height = placement.axes[ULNA_Y].input;
    const uint64_t pixels = ULNA_MIN(width * height, ULNA_MAX_TENSOR_BYTES);
    return ulna_picture_memory(picture, need_of(preprocess, &placement)) +
           (width + height) * (sizeof(ulna_tap) + 3) +
           pixels * preprocess->channels * ulna_types[preprocess->port->type].size;
}

/* BT.601, as JPEG itself has it. */
static void to_grey(uint8_t *row, size_t width)
{
    for (size_t x = 0; x < width; x++)
        row[x] =
            (uint8_t)((19595 * row[3 * x] + 38470 * row[3 * x + 1] + 7471 * row[3 * x + 2] + 32768) >> 16);
}

/* One channel of one row. Steps are in bytes. */
typedef struct {
    const uint8_t *from, *table;
    uint8_t *to;
    size_t count, from_step, to_step;
} strand;

static inline void look_up(strand at, size_t size)
{
    for (size_t x = 0; x < at.count; x++)
        memcpy(at.to + x * at.to_step, at.table + at.from[x * at.from_step] * size, size);
}

static void store_row(const ulna_preprocess *preprocess, const uint8_t *row, size_t row_channels, size_t y,
                      const ulna_tensor *tensor)
{
    const size_t width = (size_t)tensor->shape.dims[preprocess->axes[ULNA_X]];
    const size_t height = (size_t)tensor->shape.dims[preprocess->axes[ULNA_Y]];
    const size_t channels = preprocess->channels, size = ulna_types[tensor->type].size;
    for (size_t channel = 0; channel < channels; channel++) {
        const size_t first =
            preprocess->planar ? (channel * height + y) * width : y * width * channels + channel;
        const strand at = {row + (row_channels == 1 ? 0
                                  : preprocess->bgr ? 2 - channel
                                                    : channel),
                           preprocess->table + channel * LEVELS * size,
                           (uint8_t *)tensor->data + first * size,
                           width,
                           row_channels,
                           preprocess->planar ? size : channels * size};
        if (size == 1) /* a constant size makes each copy one move */
            look_up(at, 1);
        else if (size == sizeof(float))
            look_up(at, sizeof(float));
        else
            look_up(at, size);
    }
}

static ulna_status draw(const ulna_preprocess *preprocess, const ulna_pixels *pixels,
                        const ulna_placement *placement, const ulna_tensor *tensor, ulna_error *err)
{
    const size_t width = placement->axes[ULNA_X].input;
    ulna_resizer resizer;
    ULNA_TRY(ulna_resizer_create(pixels, placement, &resizer, err));
    uint8_t *row = ulna_calloc(width, pixels->channels);
    const ulna_status status = row ? ULNA_OK : ulna_no_memory(err);
    for (size_t y = 0; row && y < placement->axes[ULNA_Y].input; y++) {
        memset(row, LETTERBOX_GREY, width * pixels->channels);
        if (y >= resizer.first[ULNA_Y] && y < resizer.end[ULNA_Y])
            ulna_resize_row(&resizer, y, row);
        if (pixels->channels > preprocess->channels)
            to_grey(row, width);
        store_row(preprocess, row, ULNA_MIN(pixels->channels, preprocess->channels), y, tensor);
    }
    ulna_free(row);
    ulna_resizer_free(&resizer);
    return status;
}

ulna_status ulna_preprocess_fill(const ulna_preprocess *preprocess, const ulna_picture *picture,
                                 ulna_tensor *tensor, ulna_placement *placement, ulna_error *err)
{
    const ulna_tensor *port = preprocess->port;
    if (!preprocess->table)
        return ulna_fail(err, ULNA_INVALID, "a picture came, expected %s %s, which has no place for one",
                         ulna_types[port->type].name, ulna_shape_text(&port->shape).text);
    *placement = place(preprocess, picture);
    tensor->shape = port->shape;
    tensor->shape.dims[0] = port->shape.dims[0] == ULNA_FREE_AXIS ? 1 : port->shape.dims[0];
    for (int axis = ULNA_X; axis <= ULNA_Y; axis++)
        tensor->shape.dims[preprocess->axes[axis]] = (int64_t)placement->axes[axis].input;
    ULNA_TRY(ulna_tensor_allocate(tensor, err));

    ulna_pixels pixels;
    ULNA_TRY(ulna_picture_decode(picture, need_of(preprocess, placement), &pixels, err));
    const ulna_status status = draw(preprocess, &pixels, placement, tensor, err);
    if (!pixels.is_borrowed)
        ulna_free(pixels.data);
    return status;
}
