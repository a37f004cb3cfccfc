#include "engine/media/resize.h"

#include "engine/base/memory.h"
#include "engine/base/util.h"

enum { WEIGHT_BITS = 23 }; /* the most that leaves a blend along one axis within 32 bits */

/* `axis` is upright; the taps are along the stored axis that it comes from. */
static void place_taps(ulna_resizer *resizer, const ulna_placement *placement, int axis)
{
    const ulna_pixels *pixels = resizer->pixels;
    const ulna_extent *extent = &placement->axes[axis];
    const bool is_stored_x = (axis == ULNA_X) != placement->orientation.swap;
    const bool mirrored = is_stored_x ? placement->orientation.mirror_x : placement->orientation.mirror_y;
    const size_t last = (is_stored_x ? pixels->width : pixels->height) - 1;
    const size_t stride = is_stored_x ? pixels->channels : pixels->stride;
    const double step = (double)extent->picture / (double)pixels->reduction / (double)extent->length;

    resizer->first[axis] = (size_t)ULNA_MAX(extent->start, 0);
    resizer->end[axis] = (size_t)ULNA_MIN(extent->start + extent->length, (int64_t)extent->input);
    for (size_t i = resizer->first[axis]; i < resizer->end[axis]; i++) {
        const double centre = (double)((int64_t)i - extent->start) + 0.5;
        const double position =
            ULNA_MAX((mirrored ? (double)extent->length - centre : centre) * step - 0.5, 0);
        const size_t first = ULNA_MIN((size_t)position, last);
        resizer->taps[axis][i] =
            (ulna_tap){(uint32_t)(first * stride), (uint32_t)(ULNA_MIN(first + 1, last) * stride),
                       (int32_t)((position - (double)first) * (1 << WEIGHT_BITS) + 0.5)};
    }
}

ulna_status ulna_resizer_create(const ulna_pixels *pixels, const ulna_placement *placement,
                                ulna_resizer *resizer, ulna_error *err)
{
    const size_t width = placement->axes[ULNA_X].input, height = placement->axes[ULNA_Y].input;
    ulna_tap *taps = ulna_calloc(width + height, sizeof *taps);
    if (!taps)
        return ulna_no_memory(err);
    *resizer = (ulna_resizer){pixels, {taps, taps + width}};
    place_taps(resizer, placement, ULNA_X);
    place_taps(resizer, placement, ULNA_Y);
    return ULNA_OK;
}

void ulna_resizer_free(ulna_resizer *resizer)
{
    ulna_free(resizer->taps[ULNA_X]);
}

static inline uint8_t blend(const uint8_t *upper, const uint8_t *lower, ulna_tap x, int32_t y_weight)
{
    const int32_t top = (upper[x.first] << WEIGHT_BITS) + (upper[x.second] - upper[x.first]) * x.weight;
    const int32_t bottom = (lower[x.first] << WEIGHT_BITS) + (lower[x.second] - lower[x.first]) * x.weight;
    const int64_t sum = ((int64_t)top << WEIGHT_BITS) + (bottom - top) * (int64_t)y_weight;
    const int64_t almost_half = (INT64_C(1) << (2 * WEIGHT_BITS - 1)) - 1,
                  is_odd = sum >> 2 * WEIGHT_BITS & 1;
    return (uint8_t)((sum + almost_half + is_odd) >> 2 * WEIGHT_BITS);
}

void ulna_resize_row(const ulna_resizer *resizer, size_t y, uint8_t *restrict row)
{
    const ulna_tap across = resizer->taps[ULNA_Y][y], *taps = resizer->taps[ULNA_X];
    const uint8_t *upper = resizer->pixels->data + across.first,
                  *lower = resizer->pixels->data + across.second;
    const size_t first = resizer->first[ULNA_X], end = resizer->end[ULNA_X];
    if (resizer->pixels->channels == 1) {
        for (size_t x = first; x < end; x++)
            row[x] = blend(upper, lower, taps[x], across.weight);
        return;
    }
    for (size_t x = first; x < end; x++) {
        row[3 * x] = blend(upper, lower, taps[x], across.weight);
        row[3 * x + 1] = blend(upper + 1, lower + 1, taps[x], across.weight);
        row[3 * x + 2] = blend(upper + 2, lower + 2, taps[x], across.weight);
    }
}
