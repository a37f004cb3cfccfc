#include "engine/quantize/weights.h"

#include <float.h>

#include "engine/layers/convolution.h"
#include "engine/optimize/match.h"

/* Not -128, so that two products fit 16 bits on cores that add them in pairs. */
enum { LARGEST_WEIGHT = 127 };

/* The weights of one output channel. */
typedef struct {
    size_t first, step, count;
    size_t first_input, input_count; /* the channels that they meet, over and over */
} filter;

static filter filter_of(const ulna_layer *product, size_t channel, size_t input_channels)
{
    const ulna_tensor *weights = product->inputs[1];
    const size_t outputs = (size_t)weights->shape.dims[ulna_weights_axis(product)],
                 count = ulna_tensor_count(weights) / outputs,
                 depth = (size_t)weights->shape.dims[weights->shape.rank - 1];
    if (product->op == &ulna_op_depthwise_convolution2d)
        return (filter){channel, outputs, count, channel * input_channels / outputs, 1};
    return (filter){channel * count, 1, count, channel * (input_channels / depth) / outputs * depth, depth};
}

/* A nearly dead channel gets a coarser scale than its weights need, or its bias would not fit the sum. */
static float scale_for(const float *weights, const filter *part, float bias, float input_scale)
{
    float largest = 0;
    for (size_t i = 0; i < part->count; i++)
        largest = fmaxf(largest, fabsf(weights[part->first + i * part->step]));
    const float scale = fmaxf(largest / LARGEST_WEIGHT, fabsf(bias) / input_scale / 0x1p29F);
    return fminf(fmaxf(scale, 1e-12F), FLT_MAX);
}

/* Neighbouring pixels are alike. So each tap of a window makes up for most of what rounding did to the tap
 * before it, and the two errors largely cancel in the sum. */
static void round_filter(const float *weights, const filter *part, float scale, int8_t *stored)
{
    const float likeness = 0.7F;
    for (size_t channel = 0; channel < part->input_count; channel++) {
        float owed = 0;
        for (size_t i = channel; i < part->count; i += part->input_count) {
            const size_t at = part->first + i * part->step;
            const float wanted = weights[at] / scale + likeness * owed;
            stored[at] = (int8_t)ulna_round_steps(wanted, (ulna_target){0, -LARGEST_WEIGHT, LARGEST_WEIGHT});
            owed = wanted - (float)stored[at];
        }
    }
}

/* What the rounding adds to the channel's mean. */
static double shift_of_mean(const float *weights, const filter *part, float scale, const int8_t *stored,
                            const ulna_tensor_facts *input, const double *input_shifts)
{
    if (!input->count || part->first_input + part->input_count > input->channels)
        return 0;
    double shift = 0;
    for (size_t i = 0; i < part->count; i++) {
        const size_t at = part->first + i * part->step, channel = part->first_input + i % part->input_count;
        const double mean = input->channel_sums[channel] * (double)input->channels / (double)input->count;
        shift += (double)stored[at] * scale * (mean + (input_shifts ? input_shifts[channel] : 0)) -
                 weights[at] * mean;
    }
    return shift;
}

void ulna_quantize_weights(ulna_graph *graph, const ulna_product *product, const ulna_tensor_facts *input,
                           float input_scale, ulna_tensor **weights, ulna_tensor **bias)
{
    const ulna_layer *layer = product->layer;
    const ulna_tensor *old = layer->inputs[1], *old_bias = ulna_layer_input(layer, 2);
    const int axis = ulna_weights_axis(layer);
    const size_t outputs = (size_t)old->shape.dims[axis];
    float *scales = ulna_graph_array(graph, outputs, sizeof *scales);
    const int32_t *zero_points = ulna_graph_array(graph, outputs, sizeof *zero_points);
    *weights = ulna_graph_constant(graph, old->name, ULNA_INT8, &old->shape, NULL);
    *bias = ulna_graph_constant(graph, old_bias ? old_bias->name : "bias", ULNA_INT32,
                                &(ulna_shape){1, {(int64_t)outputs}}, NULL);
    if (!scales || !zero_points || !*weights || !*bias)
        return;
    /* In a transposed convolution, each output meets only some of the weights. */
    const bool corrects = layer->op != &ulna_op_transpose_convolution2d;
    for (size_t c = 0; c < outputs; c++) {
        const filter part = filter_of(layer, c, input->channels);
        const float real_bias = old_bias ? ((const float *)old_bias->data)[c] : 0;
        scales[c] = scale_for(old->data, &part, real_bias, input_scale);
        round_filter(old->data, &part, scales[c], (*weights)->data);
        const double shift = corrects ? shift_of_mean(old->data, &part, scales[c], (*weights)->data, input,
                                                      product->input_shifts)
                                      : 0;
        const double steps = (real_bias - shift) / ((double)input_scale * scales[c]);
        ((int32_t *)(*bias)->data)[c] = (int32_t)lrint(fmax(-0x1p30, fmin(steps, 0x1p30)));
    }
    (*weights)->quant = (ulna_quant){scales[0], 0, axis, (int)outputs, scales, zero_points};
}
