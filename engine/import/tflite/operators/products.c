/* Fully connected layers, with each kind of weights, and matrix products. */
#include "engine/import/tflite/formulas.h"
#include "engine/layers/compressed.h"
#include "engine/layers/matmul.h"
#include "engine/layers/rules.h"
#include "engine/layers/unary.h"

static const ulna_tensor in_steps = {.type = ULNA_UINT8, .quant = {.scale = 1}};

/* Weights of four bits with a scale for each block of a row, as the narrow layer takes them. */
static ulna_status read_blocks(tflite_operator *op, ulna_tensor **weights, ulna_tensor **scales)
{
    tflite_model *model = op->scope->model;
    const tflite_tensor *stored = op->file_in[1];
    const ulna_shape *shape = &stored->described.shape;
    const int32_t size = flat_int(stored->blocks, BLOCKS_SIZE, 0);
    if (shape->rank != 2 || size < 2 || size % 2 || shape->dims[1] % size ||
        flat_int(stored->blocks, BLOCKS_ZERO_POINTS, 0) > 0 ||
        flat_last_field(stored->blocks) > BLOCKS_SIZE || op->out[0]->type != ULNA_FLOAT32)
        return tflite_unsupported(op, "with blocks that are not whole, symmetric, along rows and for floats");
    tflite_tensor *of_blocks;
    ULNA_TRY(tflite_numbered_tensor(op->scope, flat_int(stored->blocks, BLOCKS_SCALES, 0), &of_blocks));
    if (of_blocks->unsupported_kind)
        return tflite_unsupported(op, "with %s scales", of_blocks->unsupported_kind);
    ULNA_TRY(tflite_load(op->scope, of_blocks));
    *scales = tflite_cast(op, of_blocks->value, ULNA_FLOAT32);

    const ulna_shape packed = {3, {shape->dims[0], shape->dims[1] / size, size / 2}};
    const flat_vector bytes = tflite_buffer_bytes(model, (uint32_t)flat_int(stored->table, TENSOR_BUFFER, 0));
    *weights = tflite_temporary(op, TFLITE_PLAIN(ULNA_UINT8));
    ULNA_TRY(tflite_make_constant(model, *weights, &packed));
    const size_t count = ulna_tensor_count(*weights);
    ULNA_REQUIRE(bytes.count >= count, op->err, "its weights have %zu bytes of data, expected %zu",
                 bytes.count, count);
    for (size_t i = 0; i < count; i++)
        ((uint8_t *)(*weights)->data)[i] = bytes.items[i] ^ 0x88; /* from signed halves to unsigned ones */
    return ULNA_OK;
}

/* For the layers that have neither `keep_dims` nor a clamp. */
static ulna_tensor *input_as_rows(tflite_operator *op, const ulna_fully_connected_params *params)
{
    const int64_t depth = op->file_in[1]->described.shape.dims[1];
    return params->keep_dims ? op->in[0] : tflite_reshape(op, op->in[0], TFLITE_INTEGERS(op, -1, depth));
}

static ulna_status finish_with_clamp(tflite_operator *op, ulna_tensor *y, ulna_clamp clamp)
{
    return tflite_finish(op, &ulna_op_unary, &(ulna_unary_params){ULNA_UNARY_CLAMP, clamp.min, clamp.max}, &y,
                         1);
}

static ulna_status lower_blockwise(tflite_operator *op, const ulna_fully_connected_params *params)
{
    ulna_tensor *weights = NULL, *scales = NULL;
    ULNA_TRY(read_blocks(op, &weights, &scales));
    ulna_tensor *x = input_as_rows(op, params);
    ulna_tensor *y = tflite_step(op, &ulna_op_narrow_fully_connected, &(ulna_narrow_params){4},
                                 ULNA_TENSORS(x, weights, scales, NULL, tflite_as_float(op, 2)));
    return finish_with_clamp(op, y, params->clamp);
}

/* LiteRT quantizes each row of floats that meets 8-bit weights. With few weights that gains no time, and with
 * very long rows the sums would not fit 32 bits. */
static bool gains_from_bytes(const tflite_operator *op)
{
    enum { MIN_WEIGHTS = 16 << 10, MAX_DEPTH = 1 << 16 };
    const ulna_tensor *weights = op->in[1];
    if (op->in[0]->type != ULNA_FLOAT32 || op->out[0]->type != ULNA_FLOAT32 || !weights->data ||
        flat_byte(op->file_in[1]->table, TENSOR_TYPE, 0) != TYPE_INT8 || !ulna_is_quantized(weights) ||
        weights->shape.rank != 2 || ulna_tensor_count(weights) < MIN_WEIGHTS ||
        weights->shape.dims[1] > MAX_DEPTH)
        return false;
    return !weights->quant.channels ||
           (weights->quant.axis == 0 && weights->quant.channels == weights->shape.dims[0]);
}

/* In steps. */
static ulna_tensor *sum_each_row(tflite_operator *op, ulna_tensor *weights)
{
    ulna_tensor *ones =
        tflite_fill(op, tflite_scalar_like(op, &in_steps, 1), TFLITE_INTEGERS(op, weights->shape.dims[1]));
    return tflite_step_as(op, TFLITE_PLAIN(ULNA_INT32), &ulna_op_fully_connected,
                          &(ulna_fully_connected_params){true, ULNA_NO_CLAMP}, ULNA_TENSORS(ones, weights));
}

static ulna_status lower_dynamic_range(tflite_operator *op, const ulna_fully_connected_params *params)
{
    ulna_tensor *weights = op->in[1], *scales = tflite_temporary(op, TFLITE_PLAIN(ULNA_FLOAT32));
    ULNA_TRY(tflite_make_constant(op->scope->model, scales, &(ulna_shape){1, {weights->shape.dims[0]}}));
    for (int output = 0; output < weights->shape.dims[0]; output++)
        ((float *)scales->data)[output] = ulna_scale_of(weights, output);
    ulna_tensor *sums = sum_each_row(op, weights), *bias = tflite_as_float(op, 2);

    ulna_tensor *x = input_as_rows(op, params);
    ulna_tensor *bytes = tflite_temporary(op, &in_steps);
    ulna_tensor *scale = tflite_temporary(op, TFLITE_PLAIN(ULNA_FLOAT32));
    ulna_tensor *zero_point = tflite_temporary(op, TFLITE_PLAIN(ULNA_UINT8));
    ulna_graph_layer(op->graph, NULL, &ulna_op_dynamic_quantize,
                     &(ulna_dynamic_quantize_params){.by_row = true}, &x, 1,
                     ULNA_TENSORS(bytes, scale, zero_point));
    ulna_tensor *y = tflite_step_as(op, TFLITE_PLAIN(ULNA_FLOAT32), &ulna_op_dynamic_fully_connected, NULL,
                                    ULNA_TENSORS(bytes, weights, sums, scales, zero_point, scale, bias));
    return finish_with_clamp(op, y, params->clamp);
}

static ulna_status lower_fully_connected(tflite_operator *op)
{
    enum { ACTIVATION, WEIGHTS_FORMAT, KEEP_DIMS, QUANT_SPEC = 5 };
    ulna_fully_connected_params params = {.keep_dims = flat_byte(op->options, KEEP_DIMS, false)};
    if (flat_byte(op->options, WEIGHTS_FORMAT, 0))
        return tflite_unsupported(op, "with shuffled weights");
    if (flat_list(op->options, QUANT_SPEC, 1).count)
        return tflite_unsupported(op, "with the option quant_spec");
    ULNA_TRY(tflite_require_outputs(op, 1));
    ULNA_TRY(tflite_fused_clamp(op, ACTIVATION, &params.clamp));
    if (op->file_in[1]->blocks.buffer)
        return lower_blockwise(op, &params);
    if (gains_from_bytes(op))
        return lower_dynamic_range(op, &params);
    tflite_dequantize_weights(op, 0);
    return tflite_finish(op, &ulna_op_fully_connected, &params, op->in, 3);
}

static ulna_status lower_batch_matmul(tflite_operator *op)
{
    const ulna_batch_matmul_params params = {flat_byte(op->options, 0, false),
                                             flat_byte(op->options, 1, false)};
    tflite_dequantize_weights(op, 0);
    return tflite_finish(op, &ulna_op_batch_matmul, &params, op->in, 2);
}

const tflite_row tflite_product_rows[] = {
    {"FULLY_CONNECTED", lower_fully_connected, .inputs = {2, 3}, .outputs = ULNA_ANY_COUNT,
     .options = "FullyConnected", .takes_blocks = true},
    {"BATCH_MATMUL", lower_batch_matmul, .inputs = {2, 2}, .options = "BatchMatMul"},
    {NULL},
};
