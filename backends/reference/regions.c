#include "engine/layers/regions.h"

#include <string.h>

#include "backends/reference/values.h"
#include "engine/layers/indexing.h"

/* How many times its image's side a box may be when its size decides the number of samples. */
enum { MAX_OVERREACH = 16 };

/* A box along one axis of its image, in pixels. */
typedef struct {
    float start, bin;
    int64_t samples, length;
} box_axis;

static ulna_status axis_of(const ulna_call *call, const float *box, int axis, box_axis *out)
{
    const ulna_roi_align_params *params = call->layer->params;
    const float shift = params->half_pixel ? 0.5F : 0, start = box[1 - axis] * params->scale - shift,
                given = box[3 - axis] * params->scale - shift - start;
    const float size = params->half_pixel || isnan(given) ? given : fmaxf(given, 1);
    const int64_t length = call->layer->inputs[0]->shape.dims[1 + axis];
    ULNA_REQUIRE(isfinite(size) && (params->samples || size <= (float)(MAX_OVERREACH * length)), call->err,
                 "a box spans %g pixels, expected a number that is at most %d times the image's side",
                 (double)size, MAX_OVERREACH);
    const float bin = size / (float)(axis ? params->columns : params->rows);
    *out = (box_axis){start, bin, params->samples ? params->samples : (int64_t)ceilf(fmaxf(bin, 0)), length};
    return ULNA_OK;
}

/* The two pixels around a sample, and their weights. Those are 0 for a sample that is over a pixel outside.
 */
typedef struct {
    int64_t pixels[2];
    float weights[2];
} neighbours;

static neighbours neighbours_of(const box_axis *axis, int32_t bin, int64_t sample)
{
    const float at =
        axis->start + (float)bin * axis->bin + ((float)sample + 0.5F) * axis->bin / (float)axis->samples;
    if (!(at >= -1 && at <= (float)axis->length))
        return (neighbours){0};
    const int64_t low = ULNA_MIN((int64_t)fmaxf(at, 0), axis->length - 1),
                  high = ULNA_MIN(low + 1, axis->length - 1);
    const float weight = low == high ? 0 : fmaxf(at, 0) - (float)low;
    return (neighbours){{low, high}, {1 - weight, weight}};
}

static void average_bin(const float *image, size_t channels, const box_axis axes[2], int32_t row,
                        int32_t column, float *y)
{
    memset(y, 0, channels * sizeof *y);
    const float share = 1 / ((float)axes[0].samples * (float)axes[1].samples);
    for (int64_t i = 0; i < axes[0].samples; i++) {
        const neighbours down = neighbours_of(&axes[0], row, i);
        for (int64_t j = 0; j < axes[1].samples; j++) {
            const neighbours across = neighbours_of(&axes[1], column, j);
            for (int corner = 0; corner < 4; corner++) {
                const float weight = down.weights[corner / 2] * across.weights[corner % 2] * share;
                const float *pixel =
                    image +
                    (size_t)(down.pixels[corner / 2] * axes[1].length + across.pixels[corner % 2]) * channels;
                for (size_t channel = 0; weight != 0 && channel < channels; channel++)
                    y[channel] += weight * pixel[channel];
            }
        }
    }
}

static ulna_status roi_align(const ulna_call *call)
{
    const ulna_roi_align_params *params = call->layer->params;
    const ulna_tensor x = ulna_call_input(call, 0), images = ulna_call_input(call, 2);
    const size_t channels = (size_t)x.shape.dims[3];
    float *y = ulna_call_output(call, 0).data;
    for (size_t region = 0; region < ulna_tensor_count(&images); region++) {
        int64_t image = ulna_integer_at(&images, region);
        ULNA_TRY(ulna_resolve_index(&image, x.shape.dims[0], call->err));
        box_axis axes[2] = {0};
        for (int axis = 0; axis < 2; axis++)
            ULNA_TRY(
                axis_of(call, (const float *)ulna_call_input(call, 1).data + 4 * region, axis, &axes[axis]));
        const float *pixels = (const float *)x.data + (size_t)image * ulna_shape_span(&x.shape, 1, 4);
        for (int32_t row = 0; row < params->rows; row++)
            for (int32_t column = 0; column < params->columns; column++, y += channels)
                average_bin(pixels, channels, axes, row, column, y);
    }
    return ULNA_OK;
}

const ulna_kernel ulna_reference_regions[] = {
    {&ulna_op_roi_align, roi_align},
    {0},
};
