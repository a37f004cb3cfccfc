#include "engine/layers/normalize.h"

#include "backends/reference/values.h"
#include "backends/reference/walk.h"

static void softmax_bytes(const ulna_layer *layer, const ulna_tensor *x, const ulna_tensor *y,
                          const ulna_lines *lines)
{
    const ulna_target target = ulna_target_of(y, (ulna_clamp)ULNA_NO_CLAMP);
    uint32_t table[256];
    ulna_softmax_table(layer, table);
    for (size_t line = 0; line < lines->count; line++) {
        const size_t first = ulna_line_at(lines, line, 0), end = first + lines->length * lines->stride;
        int64_t largest = ulna_integer_at(x, first), sum = 0;
        for (size_t i = first; i < end; i += lines->stride)
            largest = ULNA_MAX(largest, ulna_integer_at(x, i));
        for (size_t i = first; i < end; i += lines->stride)
            sum += table[largest - ulna_integer_at(x, i)];
        const float multiplier = ulna_inverse_scale(y) / (float)sum;
        for (size_t i = first; i < end; i += lines->stride)
            ulna_set_integer(y->type, y->data, i,
                             ulna_requantize(table[largest - ulna_integer_at(x, i)], multiplier, target));
    }
}

static ulna_status softmax(const ulna_call *call)
{
    const ulna_softmax_params *params = call->layer->params;
    const ulna_tensor x = ulna_call_input(call, 0), y = ulna_call_output(call, 0);
    const ulna_lines lines = ulna_lines_along(&x.shape, params->axis);
    if (ulna_is_byte_type(x.type) && !params->log) {
        softmax_bytes(call->layer, &x, &y, &lines);
        return ULNA_OK;
    }
    for (size_t line = 0; line < lines.count; line++) {
        const size_t first = ulna_line_at(&lines, line, 0), end = first + lines.length * lines.stride;
        double largest = -INFINITY, sum = 0;
        for (size_t i = first; i < end; i += lines.stride)
            largest = fmax(largest, ulna_double_at(&x, i));
        for (size_t i = first; i < end; i += lines.stride)
            sum += exp(params->beta * (ulna_double_at(&x, i) - largest));
        for (size_t i = first; i < end; i += lines.stride) {
            const double exponent = params->beta * (ulna_double_at(&x, i) - largest);
            ulna_set_double(&y, y.data, i, params->log ? exponent - log(sum) : exp(exponent) / sum);
        }
    }
    return ULNA_OK;
}

/* The mean of some values, and what divides them to unit variance. */
typedef struct {
    double mean, deviation;
} moments;

/* Of `runs` runs of `length` values, `stride` apart. */
static moments moments_of(const ulna_tensor *x, size_t first, size_t runs, size_t stride, size_t length,
                          float epsilon)
{
    const size_t count = runs * length;
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        sum += ulna_double_at(x, first + i / length * stride + i % length);
    const double mean = sum / (double)count;
    for (size_t i = 0; i < count; i++) {
        const double offset = ulna_double_at(x, first + i / length * stride + i % length) - mean;
        squares += offset * offset;
    }
    return (moments){mean, sqrt(squares / (double)count + epsilon)};
}

/* The tensors of a layer that standardizes x, then applies an optional scale and offset. */
typedef struct {
    ulna_tensor x, scale, offset, y;
} norm_tensors;

static norm_tensors norm_tensors_of(const ulna_call *call)
{
    return (norm_tensors){.x = ulna_call_input(call, 0),
                          .scale = ulna_call_input(call, 1),
                          .offset = ulna_call_input(call, 2),
                          .y = ulna_call_output(call, 0)};
}

static void standardize(const norm_tensors *tensors, moments stats, size_t index, size_t scale_index,
                        size_t offset_index)
{
    double value = (ulna_double_at(&tensors->x, index) - stats.mean) / stats.deviation;
    value *= tensors->scale.data ? ulna_double_at(&tensors->scale, scale_index) : 1;
    value += tensors->offset.data ? ulna_double_at(&tensors->offset, offset_index) : 0;
    ulna_set_double(&tensors->y, tensors->y.data, index, value);
}

static ulna_status layer_normalization(const ulna_call *call)
{
    const ulna_layer_normalization_params *params = call->layer->params;
    const norm_tensors tensors = norm_tensors_of(call);
    const ulna_shape *shape = &tensors.x.shape;
    const size_t length = ulna_shape_span(shape, ulna_axis(params->axis, shape->rank), shape->rank);
    ulna_cursor cursor = ulna_cursor_over(shape, &tensors.scale.shape, &tensors.offset.shape, NULL);
    for (size_t first = 0, count = ulna_tensor_count(&tensors.x); first < count; first += length) {
        const moments stats = moments_of(&tensors.x, first, 1, 0, length, params->epsilon);
        for (size_t i = first; i < first + length; i++, ulna_cursor_next(&cursor))
            standardize(&tensors, stats, i, cursor.at[0], cursor.at[1]);
    }
    return ULNA_OK;
}

static ulna_status group_normalization(const ulna_call *call)
{
    const ulna_group_normalization_params *params = call->layer->params;
    const norm_tensors tensors = norm_tensors_of(call);
    const ulna_shape *shape = &tensors.x.shape;
    const size_t channels = (size_t)shape->dims[shape->rank - 1],
                 cells = ulna_shape_span(shape, 1, shape->rank - 1);
    const size_t group_channels = params->groups ? channels / (size_t)params->groups : 1;
    const size_t scales = ulna_tensor_count(&tensors.scale), offsets = ulna_tensor_count(&tensors.offset);
    for (size_t image = 0; image < (size_t)shape->dims[0]; image++) {
        for (size_t group = 0; group < channels; group += group_channels) {
            const size_t first = image * cells * channels + group;
            const moments stats =
                moments_of(&tensors.x, first, cells, channels, group_channels, params->epsilon);
            for (size_t i = 0; i < cells * group_channels; i++) {
                const size_t channel = group + i % group_channels;
                standardize(&tensors, stats, first + i / group_channels * channels + i % group_channels,
                            channel % scales, channel % offsets);
            }
        }
    }
    return ULNA_OK;
}

static ulna_status batch_normalization(const ulna_call *call)
{
    const ulna_batch_normalization_params *params = call->layer->params;
    const norm_tensors tensors = norm_tensors_of(call);
    const ulna_tensor mean = ulna_call_input(call, 3), variance = ulna_call_input(call, 4);
    const size_t channels = ulna_tensor_count(&mean);
    for (size_t i = 0, count = ulna_tensor_count(&tensors.x); i < count; i++) {
        const size_t channel = i % channels;
        const moments stats = {ulna_double_at(&mean, channel),
                               sqrt(ulna_double_at(&variance, channel) + params->epsilon)};
        standardize(&tensors, stats, i, channel, channel);
    }
    return ULNA_OK;
}

static double sum_of_squares(const ulna_tensor *x, size_t first, size_t count, size_t stride)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        const double value = ulna_double_at(x, first + i * stride);
        sum += value * value;
    }
    return sum;
}

static ulna_status l2_normalization(const ulna_call *call)
{
    const ulna_l2_normalization_params *params = call->layer->params;
    const ulna_tensor x = ulna_call_input(call, 0), y = ulna_call_output(call, 0);
    const ulna_lines lines = ulna_lines_along(&x.shape, params->axis);
    for (size_t line = 0; line < lines.count; line++) {
        const size_t first = ulna_line_at(&lines, line, 0), end = first + lines.length * lines.stride;
        const double length = sqrt(sum_of_squares(&x, first, lines.length, lines.stride));
        const double divisor = length < params->epsilon ? params->epsilon : length;
        for (size_t i = first; i < end; i += lines.stride)
            ulna_set_double(&y, y.data, i, divisor == 0 ? 0 : ulna_double_at(&x, i) / divisor);
    }
    return ULNA_OK;
}

/* The part of a window that lies within an axis: it starts `back` before its centre. */
typedef struct {
    size_t back, count;
} reach;

static reach reach_of(const ulna_cursor *cursor, int axis, int32_t size)
{
    const int64_t back = ULNA_MIN((size - 1) / 2, cursor->index[axis]);
    const int64_t forward = ULNA_MIN(size / 2, cursor->shape.dims[axis] - 1 - cursor->index[axis]);
    return (reach){(size_t)back, (size_t)(back + 1 + forward)};
}

static ulna_status local_normalization(const ulna_call *call)
{
    const ulna_local_normalization_params *params = call->layer->params;
    const ulna_tensor x = ulna_call_input(call, 0), y = ulna_call_output(call, 0);
    const int axis = params->within_channel ? 2 : x.shape.rank - 1;
    const size_t stride = ulna_shape_span(&x.shape, axis + 1, x.shape.rank),
                 row = stride * (size_t)x.shape.dims[axis];
    ulna_cursor cursor = {x.shape};
    for (size_t i = 0, count = ulna_tensor_count(&x); i < count; i++, ulna_cursor_next(&cursor)) {
        const reach along = reach_of(&cursor, axis, params->size);
        const reach rows = params->within_channel ? reach_of(&cursor, 1, params->size) : (reach){0, 1};
        const size_t first = i - rows.back * row - along.back * stride;
        double sum = 0;
        for (size_t j = 0; j < rows.count; j++)
            sum += sum_of_squares(&x, first + j * row, along.count, stride);
        ulna_set_real(&y, y.data, i,
                      ulna_real_at(&x, i) * powf((float)(params->k + params->alpha * sum), -params->beta));
    }
    return ULNA_OK;
}

const ulna_kernel ulna_reference_normalize[] = {
    {&ulna_op_softmax, softmax},
    {&ulna_op_layer_normalization, layer_normalization},
    {&ulna_op_group_normalization, group_normalization},
    {&ulna_op_batch_normalization, batch_normalization},
    {&ulna_op_l2_normalization, l2_normalization},
    {&ulna_op_local_normalization, local_normalization},
    {0},
};
