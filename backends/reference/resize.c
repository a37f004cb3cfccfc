#include "engine/layers/resize.h"

#include <string.h>

#include "backends/reference/values.h"
#include "backends/reference/walk.h"
#include "engine/layers/patterns.h"

/* Reads pixels of one image of x and writes pixels of y. */
typedef struct {
    ulna_tensor x, y;
    size_t channels, image;
    float multiplier;
    ulna_target target;
    double *sums; /* for each channel */
} sampler;

/* How one axis is weighed around a position. A `sharpness` below 1 widens the filter. */
typedef struct {
    ulna_resize_method method;
    float cubic_a, sharpness, position;
    ulna_pad_mode border;
} filter;

static uint64_t scratch(const ulna_layer *layer)
{
    return (uint64_t)layer->inputs[0]->shape.dims[3] * sizeof(double);
}

static sampler sampler_of(const ulna_call *call)
{
    sampler from = {.x = ulna_call_input(call, 0), .y = ulna_call_output(call, 0), .sums = call->scratch};
    from.channels = (size_t)from.x.shape.dims[3];
    from.multiplier = ulna_sum_multiplier(&from.x, 1, &from.y);
    from.target = ulna_target_of(&from.y, (ulna_clamp)ULNA_NO_CLAMP);
    return from;
}

static size_t pixel_at(const sampler *from, int64_t row, int64_t column)
{
    const int64_t *dims = from->x.shape.dims;
    return (size_t)(((int64_t)from->image * dims[1] + row) * dims[2] + column) * from->channels;
}

static void store(const sampler *from, size_t index, float steps)
{
    const ulna_tensor *y = &from->y;
    if (ulna_types[y->type].is_float)
        ulna_set_real(y, y->data, index, steps);
    else
        ulna_set_integer(y->type, y->data, index, ulna_round_steps(steps * from->multiplier, from->target));
}

static float blend(float p, float q, float weight)
{
    return p + (q - p) * weight;
}

static void interpolate(const sampler *from, ulna_resize_tap rows, ulna_resize_tap columns, size_t first)
{
    const size_t corners[] = {
        pixel_at(from, rows.first, columns.first), pixel_at(from, rows.first, columns.second),
        pixel_at(from, rows.second, columns.first), pixel_at(from, rows.second, columns.second)};
    for (size_t channel = 0; channel < from->channels; channel++) {
        float at[ULNA_COUNT(corners)];
        for (size_t i = 0; i < ULNA_COUNT(corners); i++)
            at[i] = (float)ulna_steps_at(&from->x, corners[i] + channel);
        store(from, first + channel,
              blend(blend(at[0], at[1], columns.weight), blend(at[2], at[3], columns.weight), rows.weight));
    }
}

static double weight_of(const filter *axis, int64_t cell)
{
    const double distance = fabs((double)cell - axis->position) * axis->sharpness, a = axis->cubic_a;
    if (axis->method != ULNA_RESIZE_CUBIC)
        return fmax(1 - distance, 0);
    if (distance <= 1)
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return distance < 2 ? ((distance - 5) * distance + 8) * distance * a - 4 * a : 0;
}

/* The first cell that the filter reaches, or with a `side` of 1 the last. */
static int64_t edge_of(const filter *axis, int side)
{
    const double edge =
        axis->position + (double)(side * (axis->method == ULNA_RESIZE_CUBIC ? 2 : 1)) / axis->sharpness;
    return (int64_t)(side > 0 ? floor(edge) : ceil(edge));
}

/* With `normalize` the weights of the cells that exist add up to 1. */
static void convolve(const sampler *from, const filter *rows, const filter *columns, bool normalize,
                     size_t first)
{
    double total = 0;
    memset(from->sums, 0, from->channels * sizeof *from->sums);
    for (int64_t i = edge_of(rows, -1), last_row = edge_of(rows, 1); i <= last_row; i++) {
        const int64_t row = ulna_border_cell(rows->border, i, from->x.shape.dims[1]);
        for (int64_t j = edge_of(columns, -1), last = edge_of(columns, 1); row >= 0 && j <= last; j++) {
            const int64_t column = ulna_border_cell(columns->border, j, from->x.shape.dims[2]);
            const double weight = column < 0 ? 0 : weight_of(rows, i) * weight_of(columns, j);
            total += weight;
            for (size_t channel = 0; weight != 0 && channel < from->channels; channel++)
                from->sums[channel] +=
                    weight * ulna_steps_at(&from->x, pixel_at(from, row, column) + channel);
        }
    }
    for (size_t channel = 0; channel < from->channels; channel++)
        store(from, first + channel, (float)(from->sums[channel] / (normalize && total != 0 ? total : 1)));
}

static filter resize_filter(const ulna_layer *layer, int axis, int32_t index)
{
    const ulna_resize_params *params = layer->params;
    return (filter){.method = params->method,
                    .cubic_a = params->cubic_a,
                    .sharpness = params->antialias ? fminf(ulna_resize_ratio(layer, axis), 1) : 1,
                    .position = ulna_resize_position(layer, axis, index),
                    .border = params->exclude_outside ? ULNA_PAD_CONSTANT : ULNA_PAD_EDGE};
}

static void resize_pixel(const ulna_layer *layer, const sampler *from, int32_t row, int32_t column,
                         size_t first)
{
    const ulna_resize_params *params = layer->params;
    if (params->method == ULNA_RESIZE_CUBIC || (params->method == ULNA_RESIZE_LINEAR && params->antialias)) {
        const filter rows = resize_filter(layer, 0, row), columns = resize_filter(layer, 1, column);
        convolve(from, &rows, &columns, true, first);
        return;
    }
    const ulna_resize_tap rows = ulna_resize_tap_of(layer, 0, row),
                          columns = ulna_resize_tap_of(layer, 1, column);
    if (params->method == ULNA_RESIZE_NEAREST && ulna_same_encoding(&from->x, &from->y))
        memcpy(ulna_element(&from->y, first),
               ulna_element(&from->x, pixel_at(from, rows.first, columns.first)),
               from->channels * ulna_types[from->y.type].size);
    else
        interpolate(from, rows, columns, first);
}

static ulna_status resize(const ulna_call *call)
{
    sampler from = sampler_of(call);
    const int64_t *dims = from.y.shape.dims;
    for (size_t first = 0; from.image < (size_t)dims[0]; from.image++)
        for (int32_t row = 0; row < dims[1]; row++)
            for (int32_t column = 0; column < dims[2]; column++, first += from.channels)
                resize_pixel(call->layer, &from, row, column, first);
    return ULNA_OK;
}

static filter grid_filter(const ulna_grid_sample_params *params, float point, int64_t cells)
{
    const float length = (float)cells, far = 0x1p30F;
    const float exact =
        params->align_corners ? (point + 1) / 2 * (length - 1) : ((point + 1) * length - 1) / 2;
    const float position = fminf(fmaxf(exact, -far), far);
    ulna_pad_mode border = params->align_corners ? ULNA_PAD_REFLECT : ULNA_PAD_SYMMETRIC;
    if (params->outside == ULNA_OUTSIDE_ZEROS)
        border = ULNA_PAD_CONSTANT;
    else if (params->outside == ULNA_OUTSIDE_BORDER)
        border = ULNA_PAD_EDGE;
    return (filter){.method = params->method,
                    .cubic_a = -0.75F,
                    .sharpness = 1,
                    .position = params->method == ULNA_RESIZE_NEAREST ? rintf(position) : position,
                    .border = border};
}

static ulna_status grid_sample(const ulna_call *call)
{
    const ulna_tensor grid = ulna_call_input(call, 1);
    sampler from = sampler_of(call);
    for (size_t i = 0, count = ulna_tensor_count(&grid) / 2; i < count; i++) {
        const filter columns =
            grid_filter(call->layer->params, ulna_real_at(&grid, 2 * i), from.x.shape.dims[2]);
        const filter rows =
            grid_filter(call->layer->params, ulna_real_at(&grid, 2 * i + 1), from.x.shape.dims[1]);
        from.image = i / ulna_shape_span(&grid.shape, 1, 3);
        convolve(&from, &rows, &columns, false, i * from.channels);
    }
    return ULNA_OK;
}

const ulna_kernel ulna_reference_resize[] = {
    {&ulna_op_resize, resize, scratch},
    {&ulna_op_grid_sample, grid_sample, scratch},
    {0},
};
