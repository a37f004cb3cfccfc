#include "engine/layers/pooling.h"

#include "backends/reference/values.h"
#include "backends/reference/walk.h"

/* The real cells of one window: along each axis, `count` of them from `first`, a dilation apart. */
typedef struct {
    int32_t first[3], count[3];
    size_t image, divisor;
} window;

/* What the cells of one channel come to, less their zero point. */
typedef struct {
    double sum, squares, largest;
    int32_t largest_cell; /* -1 when there is none */
} summary;

/* How many taps of a window that starts at `start` lie before `limit`. */
static int32_t taps_before(const ulna_window_axis *axis, int32_t start, int32_t limit)
{
    return limit <= start ? 0 : ULNA_MIN((limit - start - 1) / axis->dilation + 1, axis->size);
}

static window window_at(const ulna_volume *volume, size_t output, bool count_padding)
{
    window cells = {.image = output / volume->output_cells * volume->input_cells, .divisor = 1};
    int32_t place[3];
    ulna_volume_place(volume, output, place);
    for (int i = 0; i < 3; i++) {
        const ulna_window_axis *axis = &volume->axes[i];
        const int32_t start = place[i] * axis->stride - axis->before, skipped = taps_before(axis, start, 0);
        cells.first[i] = start + skipped * axis->dilation;
        cells.count[i] = taps_before(axis, start, axis->input) - skipped;
        cells.divisor *=
            (size_t)(count_padding ? taps_before(axis, start, axis->input + axis->after) : cells.count[i]);
    }
    return cells;
}

static summary summarize(const ulna_tensor *x, const ulna_window_axis *axes, const window *cells,
                         size_t channel)
{
    const size_t channels = (size_t)x->shape.dims[x->shape.rank - 1];
    summary all = {.largest_cell = -1};
    for (int32_t i = 0; i < cells->count[0]; i++) {
        const int32_t plane = cells->first[0] + i * axes[0].dilation;
        for (int32_t j = 0; j < cells->count[1]; j++) {
            const int32_t row = plane * axes[1].input + (cells->first[1] + j * axes[1].dilation);
            for (int32_t k = 0; k < cells->count[2]; k++) {
                const int32_t cell = row * axes[2].input + (cells->first[2] + k * axes[2].dilation);
                const double value = ulna_steps_at(x, (cells->image + (size_t)cell) * channels + channel);
                all.sum += value;
                all.squares += value * value;
                if (all.largest_cell < 0 || value > all.largest || isnan(value)) {
                    all.largest = value;
                    all.largest_cell = cell;
                }
            }
        }
    }
    return all;
}

static ulna_status pool(const ulna_call *call)
{
    const ulna_pooling_params *params = call->layer->params;
    const ulna_tensor x = ulna_call_input(call, 0), y = ulna_call_output(call, 0);
    const ulna_volume volume = ulna_volume_of(call->layer, ulna_pooling_axis);
    const ulna_target target = ulna_target_of(&y, params->clamp);
    const size_t channels = (size_t)y.shape.dims[y.shape.rank - 1];
    const bool averages = params->algorithm == ULNA_POOL_AVERAGE;
    for (size_t output = 0, count = ulna_tensor_count(&y) / channels; output < count; output++) {
        const window cells = window_at(&volume, output, params->count_padding);
        const double divisor = (double)ULNA_MAX(cells.divisor, 1);
        const float multiplier = ulna_sum_multiplier(&x, averages ? cells.divisor : 1, &y);
        for (size_t channel = 0, index = output * channels; channel < channels; channel++, index++) {
            const summary all = summarize(&x, volume.axes, &cells, channel);
            double value = all.sum;
            if (params->algorithm == ULNA_POOL_MAX)
                value = all.largest;
            else if (params->algorithm == ULNA_POOL_L2)
                value = sqrt(all.squares / divisor);
            if (y.type == ULNA_INT64) /* the output of arg-max pooling */
                ulna_set_integer(y.type, y.data, index, all.largest_cell);
            else if (ulna_types[y.type].is_float)
                ulna_set_double(&y, y.data, index,
                                ulna_clamped(averages ? value / divisor : value, params->clamp));
            else if (params->algorithm == ULNA_POOL_MAX && ulna_holds(&x, ULNA_INTEGERS) &&
                     ulna_holds(&y, ULNA_INTEGERS))
                ulna_store_integer(&y, index, (uint64_t)(int64_t)value, params->clamp);
            else
                ulna_set_integer(y.type, y.data, index, ulna_round_steps((float)value * multiplier, target));
        }
    }
    return ULNA_OK;
}

const ulna_kernel ulna_reference_pooling[] = {
    {&ulna_op_pooling2d, pool},
    {&ulna_op_pooling3d, pool},
    {&ulna_op_arg_max_pooling2d, pool},
    {&ulna_op_arg_max_pooling3d, pool},
    {0},
};
