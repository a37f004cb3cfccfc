#include "engine/layers/compressed.h"

#include "engine/layers/rules.h"

ulna_narrow_sizes ulna_narrow_sizes_of(const ulna_layer *layer)
{
    const ulna_narrow_params *params = layer->params;
    const ulna_shape *x = &layer->inputs[0]->shape;
    const int64_t *weights = layer->inputs[ULNA_NARROW_WEIGHTS]->shape.dims;
    return (ulna_narrow_sizes){.rows = ulna_shape_span(x, 0, x->rank - 1),
                               .depth = (size_t)x->dims[x->rank - 1],
                               .outputs = (size_t)weights[0],
                               .blocks = (size_t)weights[1],
                               .block_bytes = (size_t)weights[2],
                               .block_length = (size_t)weights[2] * (size_t)(8 / params->bits)};
}

static ulna_status infer_narrow_fully_connected(ulna_layer *layer, ulna_error *err)
{
    enum { MAX_BLOCK_BYTES = 1 << 24 };
    const int32_t bits = ((const ulna_narrow_params *)layer->params)->bits;
    const ulna_tensor *x = layer->inputs[0], *weights = layer->inputs[ULNA_NARROW_WEIGHTS];
    ULNA_REQUIRE(bits == 2 || bits == 4 || bits == 8, err, "bits is %d, expected 2, 4 or 8", bits);
    for (size_t i = 0; i < layer->input_count; i++)
        ULNA_TRY(
            ulna_expect_type(layer->inputs[i], i == ULNA_NARROW_WEIGHTS ? ULNA_UINT8 : ULNA_FLOAT32, err));
    ULNA_TRY(ulna_expect_rank(x, 1, ULNA_MAX_RANK, err));
    ULNA_TRY(ulna_expect_rank(weights, 3, 3, err));

    const ulna_narrow_sizes sizes = ulna_narrow_sizes_of(layer);
    ULNA_REQUIRE(sizes.depth && sizes.block_bytes && sizes.block_bytes <= MAX_BLOCK_BYTES &&
                     ulna_divide_up(sizes.depth, sizes.block_length) == sizes.blocks,
                 err, "the input has shape %s, which %d-bit weights of shape %s do not fit",
                 ulna_shape_text(&x->shape).text, bits, ulna_shape_text(&weights->shape).text);
    const size_t blocks = sizes.outputs * sizes.blocks;
    ULNA_TRY(ulna_expect_count(layer->inputs[ULNA_NARROW_SCALES], blocks, blocks, err));
    ULNA_TRY(ulna_expect_count(ulna_layer_input(layer, ULNA_NARROW_ZERO_POINTS), blocks, blocks, err));
    ULNA_TRY(ulna_expect_count(ulna_layer_input(layer, ULNA_NARROW_BIAS), sizes.outputs, sizes.outputs, err));
    ulna_shape shape = x->shape;
    shape.dims[shape.rank - 1] = weights->shape.dims[0];
    ULNA_TRY(ulna_keep_type(layer, &shape, err));
    return ulna_expect_work((double)ulna_tensor_count(x) * (double)sizes.outputs, err);
}

static uint64_t narrow_macs(const ulna_layer *layer)
{
    return (uint64_t)ulna_tensor_count(layer->inputs[0]) * ulna_narrow_sizes_of(layer).outputs;
}

const ulna_op ulna_op_narrow_fully_connected = {
    .name = "narrow_fully_connected",
    .summary =
        "Rows of x times weights of 2, 4 or 8 bits, which stand for (stored - zero point) scale. Inputs: x "
        "[..., depth]; weights, UINT8 [outputs, blocks, bytes], with the earlier weight in the lower "
        "bits; scales and optional zero points [outputs, blocks]; an optional bias. All but the weights "
        "are FP32. Without zero points they are half the range. With `quantizes_input`, each block of x is "
        "first rounded to 127 steps of its largest magnitude.",
    ULNA_INPUTS(3, 5),
    ULNA_DEFAULTS(ulna_narrow_params, .bits = 4),
    ULNA_PARAMS(ULNA_FIELD(ulna_narrow_params, bits), ULNA_FIELD(ulna_narrow_params, quantizes_input)),
    .infer = infer_narrow_fully_connected,
    .macs = narrow_macs,
};

ulna_quant ulna_quant_to_fit(float min, float max)
{
    const float low = min > 0 ? 0 : min, high = max < 0 ? 0 : max, step = (high - low) / UINT8_MAX;
    const float scale = step == 0 ? 1 : step;
    return (ulna_quant){scale, ulna_round_steps(-low / scale, (ulna_target){0, 0, UINT8_MAX})};
}

static ulna_status infer_dynamic_quantize(ulna_layer *layer, ulna_error *err)
{
    ULNA_TRY(ulna_expect_type(layer->inputs[0], ULNA_FLOAT32, err));
    ulna_shape of_ranges = {0};
    if (((const ulna_dynamic_quantize_params *)layer->params)->by_row) {
        ULNA_TRY(ulna_expect_rank(layer->inputs[0], 1, ULNA_MAX_RANK, err));
        of_ranges = layer->inputs[0]->shape;
        of_ranges.dims[of_ranges.rank - 1] = 1;
    }
    for (size_t i = 0; i < layer->output_count; i++) {
        ULNA_TRY(ulna_expect_type(layer->outputs[i], i == 1 ? ULNA_FLOAT32 : ULNA_UINT8, err));
        layer->outputs[i]->shape = i ? of_ranges : layer->inputs[0]->shape;
    }
    return ULNA_OK;
}

const ulna_op ulna_op_dynamic_quantize = {
    .name = "dynamic_quantize",
    .summary =
        "Spreads the range of FP32 values, widened to hold 0, over UINT8. Outputs: the stored values, "
        "their FP32 scale, their UINT8 zero point. With `by_row`, each run of the last axis has its own.",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 3,
    .max_outputs = 3,
    ULNA_DEFAULTS(ulna_dynamic_quantize_params, .by_row = false),
    ULNA_PARAMS(ULNA_FIELD(ulna_dynamic_quantize_params, by_row)),
    .infer = infer_dynamic_quantize,
};

static ulna_status infer_dequantize_sums(ulna_layer *layer, ulna_error *err)
{
    ulna_shape shape = {0};
    for (size_t i = 0; i < layer->input_count; i++) {
        ULNA_TRY(ulna_expect_type(layer->inputs[i], i < 2 ? ULNA_INT32 : ULNA_FLOAT32, err));
        if (layer->inputs[i])
            ULNA_TRY(ulna_broadcast(&shape, &layer->inputs[i]->shape, err));
    }
    layer->outputs[0]->shape = shape;
    return ulna_expect_type(layer->outputs[0], ULNA_FLOAT32, err);
}

const ulna_op ulna_op_dequantize_sums = {
    .name = "dequantize_sums",
    .summary =
        "(sums - offsets) scales + bias, broadcast: the real values of a dynamically quantized product. "
        "Inputs: INT32 sums and offsets, FP32 scales, an optional FP32 bias.",
    ULNA_INPUTS(3, 4),
    .infer = infer_dequantize_sums,
};

static ulna_status infer_dynamic_fully_connected(ulna_layer *layer, ulna_error *err)
{
    static const ulna_type types[] = {
        [ULNA_DYNAMIC_OFFSETS] = ULNA_INT32, ULNA_FLOAT32, ULNA_UINT8, ULNA_FLOAT32, ULNA_FLOAT32};
    const ulna_tensor *x = layer->inputs[0], *weights = layer->inputs[1];
    ULNA_TRY(ulna_expect_type(x, ULNA_UINT8, err));
    ULNA_TRY(ulna_expect_rank(x, 1, ULNA_MAX_RANK, err));
    ULNA_TRY(ulna_expect_rank(weights, 2, 2, err));
    ULNA_REQUIRE(ulna_is_byte_type(weights->type) && (!weights->quant.channels || weights->quant.axis == 0) &&
                     !x->quant.channels && weights->shape.dims[1] == x->shape.dims[x->shape.rank - 1],
                 err, "'%s' is no matrix of bytes that fits the input", weights->name);
    const size_t ranges = ulna_tensor_count(layer->inputs[ULNA_DYNAMIC_SCALE]) == 1
                              ? 1
                              : ulna_shape_span(&x->shape, 0, x->shape.rank - 1);
    for (size_t i = ULNA_DYNAMIC_OFFSETS; i < layer->input_count; i++) {
        const size_t count =
            i == ULNA_DYNAMIC_ZERO_POINT || i == ULNA_DYNAMIC_SCALE ? ranges : (size_t)weights->shape.dims[0];
        ULNA_TRY(ulna_expect_type(layer->inputs[i], types[i], err));
        ULNA_TRY(ulna_expect_count(layer->inputs[i], count, count, err));
    }
    ulna_tensor *y = layer->outputs[0];
    y->shape = x->shape;
    y->shape.dims[y->shape.rank - 1] = weights->shape.dims[0];
    ULNA_TRY(ulna_expect_type(y, ULNA_FLOAT32, err));
    return ulna_expect_work((double)ulna_tensor_count(x) * (double)weights->shape.dims[0], err);
}

static uint64_t dynamic_macs(const ulna_layer *layer)
{
    return (uint64_t)ulna_tensor_count(layer->inputs[0]) * (uint64_t)layer->inputs[1]->shape.dims[0];
}

const ulna_op ulna_op_dynamic_fully_connected = {
    .name = "dynamic_fully_connected",
    .summary = "(x weights - offsets zero point) (scales scale) + bias, with exact sums. Inputs: x, UINT8 "
               "[..., depth]; 8-bit weights [outputs, depth]; INT32 offsets and FP32 scales [outputs]; the "
               "zero point and the scale from dynamic_quantize, for all rows or for each; an optional bias.",
    ULNA_INPUTS(6, 7),
    .infer = infer_dynamic_fully_connected,
    .macs = dynamic_macs,
};
