#include "engine/layers/compressed.h"

#include "backends/reference/kernel.h"
#include "backends/reference/walk.h"

/* One row of the weights, widened, and x as it is rounded. */
static uint64_t narrow_scratch(const ulna_layer *layer)
{
    const bool rounds = ((const ulna_narrow_params *)layer->params)->quantizes_input;
    return ((uint64_t)ulna_narrow_sizes_of(layer).depth +
            (rounds ? ulna_tensor_count(layer->inputs[0]) : 0)) *
           sizeof(float);
}

static void widen_row(const ulna_call *call, const ulna_narrow_sizes *sizes, size_t output, float *row)
{
    const size_t bits = (size_t)((const ulna_narrow_params *)call->layer->params)->bits, in_byte = 8 / bits;
    const uint8_t *bytes = (const uint8_t *)ulna_call_input(call, ULNA_NARROW_WEIGHTS).data +
                           output * sizes->blocks * sizes->block_bytes;
    const float *scales = ulna_call_input(call, ULNA_NARROW_SCALES).data,
                *zero_points = ulna_call_input(call, ULNA_NARROW_ZERO_POINTS).data;
    for (size_t i = 0; i < sizes->depth; i++) {
        const size_t block = output * sizes->blocks + i / sizes->block_length;
        const int stored = bytes[i / in_byte] >> (i % in_byte * bits) & ((1 << bits) - 1);
        row[i] =
            ((float)stored - (zero_points ? zero_points[block] : (float)(1 << (bits - 1)))) * scales[block];
    }
}

static const float *round_blocks(const float *x, const ulna_narrow_sizes *sizes, float *rounded)
{
    for (size_t block = 0; block < sizes->rows * sizes->blocks; block++) {
        const size_t row = block / sizes->blocks * sizes->depth,
                     first = row + block % sizes->blocks * sizes->block_length,
                     end = ULNA_MIN(first + sizes->block_length, row + sizes->depth);
        float largest = 0;
        for (size_t i = first; i < end; i++)
            largest = fabsf(x[i]) > largest || isnan(x[i]) ? fabsf(x[i]) : largest;
        for (size_t i = first; i < end; i++)
            rounded[i] = rintf(x[i] * ulna_block_factor(largest)) * (largest / INT8_MAX);
    }
    return rounded;
}

static ulna_status narrow_fully_connected(const ulna_call *call)
{
    const ulna_narrow_sizes sizes = ulna_narrow_sizes_of(call->layer);
    const float *x = ulna_call_input(call, 0).data, *bias = ulna_call_input(call, ULNA_NARROW_BIAS).data;
    float *y = ulna_call_output(call, 0).data, *weights = call->scratch;
    if (((const ulna_narrow_params *)call->layer->params)->quantizes_input)
        x = round_blocks(x, &sizes, weights + sizes.depth);
    for (size_t output = 0; output < sizes.outputs; output++) {
        widen_row(call, &sizes, output, weights);
        for (size_t row = 0; row < sizes.rows; row++) {
            double sum = bias ? bias[output] : 0;
            for (size_t i = 0; i < sizes.depth; i++)
                sum += (double)x[row * sizes.depth + i] * weights[i];
            y[row * sizes.outputs + output] = (float)sum;
        }
    }
    return ULNA_OK;
}

static ulna_quant quantize_to_fit(const float *x, size_t count, uint8_t *y)
{
    float min = 0, max = 0;
    for (size_t i = 0; i < count; i++) {
        min = x[i] < min || isnan(x[i]) ? x[i] : min;
        max = x[i] > max || isnan(x[i]) ? x[i] : max;
    }
    const ulna_quant quant = ulna_quant_to_fit(min, max);
    for (size_t i = 0; i < count; i++)
        y[i] = (uint8_t)ulna_round_steps(x[i] / quant.scale, (ulna_target){quant.zero_point, 0, UINT8_MAX});
    return quant;
}

static ulna_status dynamic_quantize(const ulna_call *call)
{
    const ulna_tensor x = ulna_call_input(call, 0), scales = ulna_call_output(call, 1);
    uint8_t *y = ulna_call_output(call, 0).data, *zero_points = ulna_call_output(call, 2).data;
    for (size_t i = 0, ranges = ulna_tensor_count(&scales); i < ranges; i++) {
        const size_t length = ulna_tensor_count(&x) / ranges;
        const ulna_quant quant = quantize_to_fit((const float *)x.data + i * length, length, y + i * length);
        ((float *)scales.data)[i] = quant.scale;
        zero_points[i] = (uint8_t)quant.zero_point;
    }
    return ULNA_OK;
}

static ulna_status dequantize_sums(const ulna_call *call)
{
    const ulna_tensor sums = ulna_call_input(call, 0), offsets = ulna_call_input(call, 1),
                      scales = ulna_call_input(call, 2), bias = ulna_call_input(call, 3),
                      y = ulna_call_output(call, 0);
    ulna_cursor cursor = ulna_cursor_over(&y.shape, &sums.shape, &offsets.shape, &scales.shape),
                in_bias = ulna_cursor_over(&y.shape, &bias.shape, NULL, NULL);
    for (size_t i = 0, count = ulna_tensor_count(&y); i < count; i++) {
        const uint32_t steps =
            ((const uint32_t *)sums.data)[cursor.at[0]] - ((const uint32_t *)offsets.data)[cursor.at[1]];
        const float real = (float)(int32_t)steps * ((const float *)scales.data)[cursor.at[2]];
        ((float *)y.data)[i] = bias.data ? real + ((const float *)bias.data)[in_bias.at[0]] : real;
        ulna_cursor_next(&cursor);
        ulna_cursor_next(&in_bias);
    }
    return ULNA_OK;
}

static ulna_status dynamic_fully_connected(const ulna_call *call)
{
    const ulna_tensor x = ulna_call_input(call, 0), weights = ulna_call_input(call, 1),
                      y = ulna_call_output(call, 0);
    const uint32_t *offsets = ulna_call_input(call, ULNA_DYNAMIC_OFFSETS).data;
    const float *scales = ulna_call_input(call, ULNA_DYNAMIC_SCALES).data,
                *bias = ulna_call_input(call, ULNA_DYNAMIC_BIAS).data;
    const uint8_t *zero_points = ulna_call_input(call, ULNA_DYNAMIC_ZERO_POINT).data;
    const ulna_tensor of_x = ulna_call_input(call, ULNA_DYNAMIC_SCALE);
    const size_t outputs = (size_t)weights.shape.dims[0], depth = (size_t)weights.shape.dims[1];
    for (size_t i = 0, count = ulna_tensor_count(&y); i < count; i++) {
        const size_t output = i % outputs, range = ulna_tensor_count(&of_x) == 1 ? 0 : i / outputs;
        const uint8_t *row = (const uint8_t *)x.data + i / outputs * depth,
                      *of_output = (const uint8_t *)weights.data + output * depth;
        const uint32_t weight_zero = (uint32_t)ulna_zero_point_of(&weights, (int)output);
        uint32_t sum = 0;
        for (size_t k = 0; k < depth; k++) {
            const int32_t weight = weights.type == ULNA_INT8 ? (int8_t)of_output[k] : of_output[k];
            sum += (row[k] - (uint32_t)x.quant.zero_point) * ((uint32_t)weight - weight_zero);
        }
        const float real = (float)(int32_t)(sum - offsets[output] * zero_points[range]) *
                           (scales[output] * ((const float *)of_x.data)[range]);
        ((float *)y.data)[i] = bias ? real + bias[output] : real;
    }
    return ULNA_OK;
}

const ulna_kernel ulna_reference_compressed[] = {
    {&ulna_op_dynamic_fully_connected, dynamic_fully_connected},
    {&ulna_op_narrow_fully_connected, narrow_fully_connected, narrow_scratch},
    {&ulna_op_dynamic_quantize, dynamic_quantize},
    {&ulna_op_dequantize_sums, dequantize_sums},
    {0},
};
