#include "engine/media/cut.h"

#include <math.h>

#include "engine/base/util.h"

ulna_box ulna_box_as_stored(const ulna_box *upright, const size_t size[2], ulna_orientation orientation)
{
    ulna_box box;
    for (int axis = ULNA_X; axis <= ULNA_Y; axis++) {
        const int stored = orientation.swap ? !axis : axis;
        const bool is_mirrored = stored == ULNA_X ? orientation.mirror_x : orientation.mirror_y;
        box.low[stored] = is_mirrored ? (int64_t)size[axis] - upright->high[axis] : upright->low[axis];
        box.high[stored] = is_mirrored ? (int64_t)size[axis] - upright->low[axis] : upright->high[axis];
    }
    return box;
}

static size_t pixel_bytes(const ulna_pixels *pixels)
{
    return pixels->channels * (pixels->has_16_bits ? 2 : 1);
}

ulna_status ulna_cut_box(const ulna_pixels *pixels, ulna_orientation orientation, const ulna_box *box,
                         ulna_picture *cut, ulna_error *err)
{
    const size_t size[2] = {orientation.swap ? pixels->height : pixels->width,
                            orientation.swap ? pixels->width : pixels->height};
    const ulna_box stored = ulna_box_as_stored(box, size, orientation);
    ulna_pixels part = *pixels;
    part.data +=
        (size_t)stored.low[ULNA_Y] * pixels->stride + (size_t)stored.low[ULNA_X] * pixel_bytes(pixels);
    part.width = (size_t)(stored.high[ULNA_X] - stored.low[ULNA_X]);
    part.height = (size_t)(stored.high[ULNA_Y] - stored.low[ULNA_Y]);
    ULNA_TRY(ulna_picture_wrap(&part, cut, err));
    cut->orientation = orientation;
    return ULNA_OK;
}

enum { MAX_TAPS = 4 };

typedef struct {
    size_t places[MAX_TAPS];
    float weights[MAX_TAPS];
} taps;

/* `position` is along a stored axis of `length` pixels, whose edges are at whole numbers. */
static taps taps_at(float position, size_t length, bool is_mirrored, ulna_filter filter, int count)
{
    const double center =
        fmin(fmax((is_mirrored ? (double)length - position : position) - 0.5, 0), (double)length - 1);
    const int64_t first = (int64_t)center + 1 - count / 2;
    taps found;
    for (int i = 0; i < count; i++) {
        found.places[i] = (size_t)ULNA_MIN(ULNA_MAX(first + i, 0), (int64_t)length - 1);
        found.weights[i] = ulna_filter_weight(filter, (double)(first + i) - center);
    }
    return found;
}

static void sample(const ulna_pixels *pixels, ulna_orientation orientation, ulna_point at, ulna_filter filter,
                   uint8_t *pixel)
{
    const int count = filter == ULNA_FILTER_BICUBIC ? 4 : 2;
    const taps columns = taps_at(orientation.swap ? at.y : at.x, pixels->width, orientation.mirror_x, filter,
                                 count),
               rows = taps_at(orientation.swap ? at.x : at.y, pixels->height, orientation.mirror_y, filter,
                              count);
    for (size_t channel = 0; channel < pixels->channels; channel++) {
        float sum = 0.5F;
        for (int y = 0; y < count; y++) {
            const uint8_t *row = pixels->data + rows.places[y] * pixels->stride;
            for (int x = 0; x < count; x++) {
                const size_t place = columns.places[x] * pixels->channels + channel;
                const unsigned value = pixels->has_16_bits ? ((const uint16_t *)row)[place] : row[place];
                sum += rows.weights[y] * columns.weights[x] * (float)value;
            }
        }
        if (pixels->has_16_bits)
            ((uint16_t *)pixel)[channel] = (uint16_t)ULNA_MIN(ULNA_MAX(sum, 0), UINT16_MAX);
        else
            pixel[channel] = (uint8_t)ULNA_MIN(ULNA_MAX(sum, 0), UINT8_MAX);
    }
}

ulna_status ulna_cut_quad(const ulna_pixels *pixels, ulna_orientation orientation, const ulna_quad *quad,
                          const size_t size[2], ulna_filter filter, ulna_region *region, ulna_picture *cut,
                          ulna_error *err)
{
    ulna_pixels straight = *pixels;
    straight.width = size[ULNA_X];
    straight.height = size[ULNA_Y];
    straight.stride = straight.width * pixel_bytes(pixels);
    straight.data = ulna_region_array(region, straight.height, straight.stride);
    if (!straight.data)
        return ulna_no_memory(err);
    for (size_t y = 0; y < straight.height; y++) {
        for (size_t x = 0; x < straight.width; x++) {
            const ulna_point at = ulna_point_in(quad, ((float)x + 0.5F) / (float)straight.width,
                                                ((float)y + 0.5F) / (float)straight.height);
            sample(pixels, orientation, at, filter,
                   straight.data + y * straight.stride + x * pixel_bytes(pixels));
        }
    }
    return ulna_picture_wrap(&straight, cut, err);
}
