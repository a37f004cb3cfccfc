#include "engine/layers/attention.h"

#include "backends/reference/kernel.h"

static uint64_t attention_scratch(const ulna_layer *layer)
{
    return (uint64_t)ulna_attention_sizes_of(layer).keys * sizeof(double);
}

static void score_row(const ulna_call *call, const ulna_attention_sizes *sizes, size_t row, double *scores)
{
    const ulna_attention_params *params = call->layer->params;
    const ulna_tensor bias = ulna_call_input(call, ULNA_SCORE_BIAS);
    const float *query = (const float *)ulna_call_input(call, ULNA_QUERIES).data + row * sizes->depth;
    const float *keys =
        (const float *)ulna_call_input(call, ULNA_KEYS).data + row / sizes->rows * sizes->keys * sizes->depth;
    const size_t key_step = params->keys_last ? 1 : sizes->depth,
                 depth_step = params->keys_last ? sizes->keys : 1;
    const float *biases =
        bias.data ? (const float *)bias.data + ulna_attention_bias_at(call->layer, row) : NULL;
    const size_t bias_step = bias.shape.rank && bias.shape.dims[bias.shape.rank - 1] > 1 ? 1 : 0;
    for (size_t key = 0; key < sizes->keys; key++) {
        double sum = 0;
        for (size_t i = 0; i < sizes->depth; i++)
            sum += (double)query[i] * keys[key * key_step + i * depth_step];
        /* In FP32 a mask of the lowest number swallows the score, which models rely on. */
        scores[key] = (float)(sum * params->scale + (biases ? biases[key * bias_step] : 0));
    }
}

static void softmax_row(double *scores, size_t count, bool nan_to_zero)
{
    double largest = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, scores[i]);
    for (size_t i = 0; i < count; i++) {
        scores[i] = exp(scores[i] - largest);
        sum += scores[i];
    }
    for (size_t i = 0; i < count; i++)
        scores[i] = nan_to_zero && isnan(sum) ? 0 : scores[i] / sum;
}

static ulna_status attention(const ulna_call *call)
{
    const ulna_attention_params *params = call->layer->params;
    const ulna_attention_sizes sizes = ulna_attention_sizes_of(call->layer);
    const float *all_values = ulna_call_input(call, ULNA_VALUES).data;
    float *y = ulna_call_output(call, 0).data;
    double *weights = call->scratch;
    for (size_t row = 0; row < sizes.matrices * sizes.rows; row++) {
        score_row(call, &sizes, row, weights);
        softmax_row(weights, sizes.keys, params->nan_to_zero);
        const float *values = all_values + row / sizes.rows * sizes.keys * sizes.width;
        for (size_t column = 0; column < sizes.width; column++) {
            double sum = 0;
            for (size_t key = 0; key < sizes.keys; key++)
                sum += weights[key] * values[key * sizes.width + column];
            *y++ = (float)sum;
        }
    }
    return ULNA_OK;
}

const ulna_kernel ulna_reference_attention[] = {
    {&ulna_op_attention, attention, attention_scratch},
    {0},
};
