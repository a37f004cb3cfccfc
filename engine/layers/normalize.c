#include "engine/layers/normalize.h"

#include "engine/layers/rules.h"

/* What all of these share: real values in and out, one shape, and an axis. */
static ulna_status begin(ulna_layer *layer, int32_t axis, ulna_error *err)
{
    ULNA_TRY(ulna_expect_through(layer, ULNA_REALS, err));
    for (size_t i = 1; i < layer->input_count; i++)
        ULNA_TRY(ulna_expect_kind(layer->inputs[i], ULNA_REALS | ULNA_PER_CHANNEL, err));
    layer->outputs[0]->shape = layer->inputs[0]->shape;
    return ulna_expect_axis(axis, layer->inputs[0]->shape.rank, err);
}

static ulna_status expect_amount(const char *name, float value, ulna_error *err)
{
    ULNA_REQUIRE(value >= 0 && isfinite(value), err,
                 "%s is %g, expected a finite number that is not negative", name, (double)value);
    return ULNA_OK;
}

static size_t channels_of(const ulna_layer *layer)
{
    const ulna_shape *x = &layer->inputs[0]->shape;
    return (size_t)x->dims[x->rank - 1];
}

void ulna_softmax_table(const ulna_layer *layer, uint32_t table[256])
{
    const ulna_softmax_params *params = layer->params;
    const double rate = (double)params->beta * ulna_scale_of(layer->inputs[0], 0);
    for (int i = 0; i < 256; i++)
        table[i] = (uint32_t)lrint(exp(-rate * i) * 0x1p22);
}

static ulna_status infer_softmax(ulna_layer *layer, ulna_error *err)
{
    const ulna_softmax_params *params = layer->params;
    ULNA_TRY(expect_amount("beta", params->beta, err));
    return begin(layer, params->axis, err);
}

const ulna_op ulna_op_softmax = {
    .name = "softmax",
    .summary = "exp(beta x), normalized along an axis; with `log`, its logarithm.",
    ULNA_INPUTS(1, 1),
    ULNA_DEFAULTS(ulna_softmax_params, .axis = -1, .beta = 1),
    ULNA_PARAMS(ULNA_FIELD(ulna_softmax_params, axis), ULNA_FIELD(ulna_softmax_params, beta),
                ULNA_FIELD(ulna_softmax_params, log)),
    .takes_fp64 = true,
    .infer = infer_softmax,
};

static ulna_status infer_layer_normalization(ulna_layer *layer, ulna_error *err)
{
    const ulna_layer_normalization_params *params = layer->params;
    ULNA_TRY(begin(layer, params->axis, err));
    ulna_shape shape = layer->inputs[0]->shape;
    for (size_t i = 1; i < layer->input_count; i++)
        if (layer->inputs[i])
            ULNA_TRY(ulna_broadcast(&shape, &layer->inputs[i]->shape, err));
    ULNA_REQUIRE(ulna_shape_equal(&shape, &layer->inputs[0]->shape), err,
                 "its scale or offset is larger than the input's shape %s",
                 ulna_shape_text(&layer->inputs[0]->shape).text);
    return expect_amount("epsilon", params->epsilon, err);
}

const ulna_op ulna_op_layer_normalization = {
    .name = "layer_normalization",
    .summary =
        "Zero mean and unit variance over `axis` and all axes after it. Inputs: x; an optional scale and "
        "offset, which broadcast against x.",
    ULNA_INPUTS(1, 3),
    ULNA_DEFAULTS(ulna_layer_normalization_params, .axis = -1, .epsilon = 1e-5F),
    ULNA_PARAMS(ULNA_FIELD(ulna_layer_normalization_params, axis),
                ULNA_FIELD(ulna_layer_normalization_params, epsilon)),
    .takes_fp64 = true,
    .infer = infer_layer_normalization,
};

static ulna_status infer_group_normalization(ulna_layer *layer, ulna_error *err)
{
    const ulna_group_normalization_params *params = layer->params;
    ULNA_TRY(ulna_expect_rank(layer->inputs[0], 2, ULNA_MAX_RANK, err));
    ULNA_TRY(begin(layer, -1, err));
    const size_t channels = channels_of(layer);
    ULNA_REQUIRE(params->groups == 0 || (params->groups > 0 && channels % (size_t)params->groups == 0), err,
                 "%zu channels do not divide into %d groups", channels, params->groups);
    for (size_t i = 1; i < layer->input_count; i++)
        if (layer->inputs[i] && ulna_tensor_count(layer->inputs[i]) != 1)
            ULNA_TRY(ulna_expect_count(layer->inputs[i], channels, channels, err));
    return expect_amount("epsilon", params->epsilon, err);
}

const ulna_op ulna_op_group_normalization = {
    .name = "group_normalization",
    .summary = "Zero mean and unit variance for each image and group of channels; 0 groups is one for each "
               "channel. Inputs: x; an optional scale and offset, for each channel or one for all.",
    ULNA_INPUTS(1, 3),
    .is_spatial = true,
    ULNA_DEFAULTS(ulna_group_normalization_params, .groups = 0, .epsilon = 1e-5F),
    ULNA_PARAMS(ULNA_FIELD(ulna_group_normalization_params, groups),
                ULNA_FIELD(ulna_group_normalization_params, epsilon)),
    .takes_fp64 = true,
    .infer = infer_group_normalization,
};

static ulna_status infer_batch_normalization(ulna_layer *layer, ulna_error *err)
{
    const ulna_batch_normalization_params *params = layer->params;
    ULNA_TRY(begin(layer, -1, err));
    for (size_t i = 1; i < layer->input_count; i++)
        ULNA_TRY(ulna_expect_count(layer->inputs[i], channels_of(layer), channels_of(layer), err));
    return expect_amount("epsilon", params->epsilon, err);
}

const ulna_op ulna_op_batch_normalization = {
    .name = "batch_normalization",
    .summary =
        "scale (x - mean) / sqrt(variance + epsilon) + offset. Inputs: x; then scale, offset, mean and "
        "variance, with a value for each channel.",
    ULNA_INPUTS(5, 5),
    .is_spatial = true,
    ULNA_DEFAULTS(ulna_batch_normalization_params, .epsilon = 1e-5F),
    ULNA_PARAMS(ULNA_FIELD(ulna_batch_normalization_params, epsilon)),
    .takes_fp64 = true,
    .infer = infer_batch_normalization,
};

static ulna_status infer_l2_normalization(ulna_layer *layer, ulna_error *err)
{
    const ulna_l2_normalization_params *params = layer->params;
    ULNA_TRY(expect_amount("epsilon", params->epsilon, err));
    return begin(layer, params->axis, err);
}

const ulna_op ulna_op_l2_normalization = {
    .name = "l2_normalization",
    .summary = "x over the larger of epsilon and its Euclidean length along an axis.",
    ULNA_INPUTS(1, 1),
    ULNA_DEFAULTS(ulna_l2_normalization_params, .axis = -1, .epsilon = 1e-6F),
    ULNA_PARAMS(ULNA_FIELD(ulna_l2_normalization_params, axis),
                ULNA_FIELD(ulna_l2_normalization_params, epsilon)),
    .takes_fp64 = true,
    .infer = infer_l2_normalization,
};

static ulna_status infer_local_normalization(ulna_layer *layer, ulna_error *err)
{
    const ulna_local_normalization_params *params = layer->params;
    const ulna_tensor *x = layer->inputs[0];
    const int64_t size = params->size, *dims = x->shape.dims;
    ULNA_TRY(begin(layer, -1, err));
    ULNA_REQUIRE(size >= 1, err, "size is %d, expected 1 or more", params->size);
    ULNA_TRY(ulna_expect_rank(params->within_channel ? x : NULL, 4, 4, err));
    const int64_t cells = params->within_channel ? ULNA_MIN(size, dims[1]) * ULNA_MIN(size, dims[2])
                                                 : ULNA_MIN(size, (int64_t)channels_of(layer));
    return ulna_expect_work((double)ulna_tensor_count(x) * (double)cells, err);
}

const ulna_op ulna_op_local_normalization = {
    .name = "local_normalization",
    .summary =
        "x / (k + alpha times the sum of squares in a window)^beta. The window reaches (size - 1) / 2 back "
        "and size / 2 forward, across channels or over a square within one.",
    ULNA_INPUTS(1, 1),
    .is_spatial = true,
    ULNA_DEFAULTS(ulna_local_normalization_params, .size = 5, .k = 1, .alpha = 1e-4F, .beta = 0.75F),
    ULNA_PARAMS(
        ULNA_FIELD(ulna_local_normalization_params, size), ULNA_FIELD(ulna_local_normalization_params, k),
        ULNA_FIELD(ulna_local_normalization_params, alpha), ULNA_FIELD(ulna_local_normalization_params, beta),
        ULNA_FIELD(ulna_local_normalization_params, within_channel)),
    .infer = infer_local_normalization,
};
