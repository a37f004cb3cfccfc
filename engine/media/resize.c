#include "engine/media/resize.h"

#include <math.h>
#include <string.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"

/* Red, green, blue, and a fourth lane that is not used. */
typedef float color __attribute__((vector_size(4 * sizeof(float))));

float ulna_filter_weight(ulna_filter filter, double distance)
{
    const double x = fabs(distance);
    if (filter != ULNA_FILTER_BICUBIC)
        return x < 1 ? (float)(1 - x) : 0;
    return (float)(x < 1   ? (1.5 * x - 2.5) * x * x + 1
                   : x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2
                           : 0); /* Catmull-Rom */
}

/* Weights that would fall outside the picture go to those inside it. */
static void weigh(ulna_filter filter, double position, double width, size_t start, size_t taps,
                  float *weights)
{
    double sum = 0;
    for (size_t i = 0; i < taps; i++) {
        weights[i] = ulna_filter_weight(filter, ((double)(start + i) - position) / width);
        sum += weights[i];
    }
    for (size_t i = 0; i < taps; i++)
        weights[i] = (float)(weights[i] / sum);
}

/* `extent` is upright, and `stored` is the count of pixels along the stored axis that it comes from. */
static bool plan_axis(const ulna_extent *extent, size_t stored, size_t reduction, bool is_mirrored,
                      ulna_filter filter, ulna_resize_axis *axis)
{
    const double step = (double)extent->picture / (double)reduction / (double)extent->length;
    const double width = filter == ULNA_FILTER_ANTIALIAS || filter == ULNA_FILTER_BICUBIC ? fmax(step, 1) : 1;
    const double reach = filter == ULNA_FILTER_BICUBIC ? 2 * width : width;
    axis->first = (size_t)ULNA_MAX(extent->start, 0);
    axis->end = (size_t)ULNA_MIN(extent->start + extent->length, (int64_t)extent->input);
    axis->taps = ULNA_MIN((size_t)ceil(2 * reach), stored);
    axis->starts = ulna_calloc(axis->end - axis->first, sizeof *axis->starts);
    axis->weights = ulna_calloc(axis->end - axis->first, axis->taps * sizeof *axis->weights);
    if (!axis->starts || !axis->weights)
        return false;
    for (size_t i = 0; i < axis->end - axis->first; i++) {
        const double center = (double)((int64_t)(axis->first + i) - extent->start) + 0.5;
        const double position = (is_mirrored ? (double)extent->length - center : center) * step - 0.5;
        axis->starts[i] = ULNA_MIN((size_t)fmax(floor(position - reach) + 1, 0), stored - axis->taps);
        weigh(filter, position, width, axis->starts[i], axis->taps, axis->weights + i * axis->taps);
    }
    return true;
}

ulna_status ulna_resizer_create(const ulna_pixels *pixels, const ulna_placement *placement,
                                ulna_filter filter, ulna_resizer *resizer, ulna_error *err)
{
    const ulna_orientation turn = placement->orientation;
    ulna_resize_axis *along = &resizer->along;
    *resizer = (ulna_resizer){.pixels = pixels};
    if (!plan_axis(&placement->axes[turn.swap ? ULNA_Y : ULNA_X], pixels->width, pixels->reduction,
                   turn.mirror_x, filter, along) ||
        !plan_axis(&placement->axes[turn.swap ? ULNA_X : ULNA_Y], pixels->height, pixels->reduction,
                   turn.mirror_y, filter, &resizer->across))
        return ulna_no_memory(err);
    const size_t one_end = along->starts[0], other_end = along->starts[along->end - along->first - 1];
    resizer->first_column = ULNA_MIN(one_end, other_end);
    resizer->columns = ULNA_MAX(one_end, other_end) + along->taps - resizer->first_column;
    resizer->scratch_floats = resizer->columns * pixels->channels + 1;
    return ULNA_OK;
}

void ulna_resizer_free(ulna_resizer *resizer)
{
    ulna_free(resizer->along.starts);
    ulna_free(resizer->along.weights);
    ulna_free(resizer->across.starts);
    ulna_free(resizer->across.weights);
}

static void blend_rows(const ulna_resizer *resizer, size_t index, float *restrict blended)
{
    const ulna_pixels *pixels = resizer->pixels;
    const ulna_resize_axis *axis = &resizer->across;
    const size_t count = resizer->columns * pixels->channels,
                 skipped = resizer->first_column * pixels->channels;
    if (axis->taps == 2 && !pixels->has_16_bits) { /* the usual case, in one pass */
        const uint8_t *first = pixels->data + axis->starts[index] * pixels->stride + skipped,
                      *second = first + pixels->stride;
        const float first_weight = axis->weights[2 * index], second_weight = axis->weights[2 * index + 1];
        for (size_t i = 0; i < count; i++)
            blended[i] = first_weight * (float)first[i] + second_weight * (float)second[i];
        return;
    }
    memset(blended, 0, count * sizeof *blended);
    for (size_t tap = 0; tap < axis->taps; tap++) {
        const uint8_t *row = pixels->data + (axis->starts[index] + tap) * pixels->stride;
        const float weight = axis->weights[index * axis->taps + tap];
        if (pixels->has_16_bits) {
            for (size_t i = 0; i < count; i++)
                blended[i] += weight * ((float)((const uint16_t *)row)[skipped + i] / ULNA_16_BIT_SCALE);
        } else if (weight != 0) {
            for (size_t i = 0; i < count; i++)
                blended[i] += weight * (float)row[skipped + i];
        }
    }
}

static inline color color_at(const float *values)
{
    color pixel;
    memcpy(&pixel, values, sizeof pixel);
    return pixel;
}

static inline void blend_colors(const ulna_resizer *resizer, size_t taps, const float *blended,
                                float *restrict line)
{
    const ulna_resize_axis *axis = &resizer->along;
    const size_t count = axis->end - axis->first, first_column = resizer->first_column,
                 *starts = axis->starts;
    const float *weights = axis->weights;
    for (size_t i = 0; i < count; i++) {
        const float *from = blended + (starts[i] - first_column) * 3;
        color sum = color_at(from) * weights[i * taps];
        for (size_t tap = 1; tap < taps; tap++)
            sum += color_at(from + 3 * tap) * weights[i * taps + tap];
        if (i + 1 < count) /* one store is quicker, and the next pixel replaces its fourth lane */
            memcpy(line + 3 * i, &sum, sizeof sum);
        else
            memcpy(line + 3 * i, &sum, 3 * sizeof(float));
    }
}

static void blend_greys(const ulna_resizer *resizer, const float *blended, float *restrict line)
{
    const ulna_resize_axis *axis = &resizer->along;
    for (size_t i = 0; i < axis->end - axis->first; i++) {
        const float *from = blended + (axis->starts[i] - resizer->first_column);
        line[i] = 0;
        for (size_t tap = 0; tap < axis->taps; tap++)
            line[i] += from[tap] * axis->weights[i * axis->taps + tap];
    }
}

void ulna_resize_line(const ulna_resizer *resizer, size_t index, float *scratch, float *line)
{
    blend_rows(resizer, index - resizer->across.first, scratch);
    line += resizer->along.first * resizer->pixels->channels;
    if (resizer->pixels->channels == 1)
        blend_greys(resizer, scratch, line);
    else if (resizer->along.taps == 2) /* the usual case, which a constant unrolls */
        blend_colors(resizer, 2, scratch, line);
    else
        blend_colors(resizer, resizer->along.taps, scratch, line);
}
