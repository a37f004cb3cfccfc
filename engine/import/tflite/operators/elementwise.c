/* Operators that work element by element. */
#include "engine/import/tflite/operator.h"
#include "engine/layers/binary.h"
#include "engine/layers/shape.h"
#include "engine/layers/signal.h"
#include "engine/layers/unary.h"

/* Those that have options have a fused activation. */
static ulna_status lower_binary(tflite_operator *op)
{
    ulna_binary_params params = {op->row->variant};
    if (!tflite_fused_clamp(op, 0, &params.clamp))
        return ULNA_OK;
    return tflite_finish(op, &ulna_op_binary, &params, op->in, 2);
}

static ulna_status lower_add_n(tflite_operator *op)
{
    ulna_tensor *sum = op->in[0];
    for (size_t i = 1; i + 1 < op->input_count; i++)
        sum = tflite_combine(op, ULNA_BINARY_ADD, sum, op->in[i]);
    return tflite_finish(op, &ulna_op_binary, &(ulna_binary_params){ULNA_BINARY_ADD, ULNA_NO_CLAMP},
                         ULNA_TENSORS(sum, op->in[op->input_count - 1]));
}

static ulna_status finish_unary(tflite_operator *op, ulna_unary_params params)
{
    return tflite_finish(op, &ulna_op_unary, &params, op->in, 1);
}

static ulna_status lower_unary(tflite_operator *op)
{
    return finish_unary(op, (ulna_unary_params){op->row->variant, .a = op->row->variant == ULNA_UNARY_ELU});
}

static ulna_status lower_relu(tflite_operator *op)
{
    static const ulna_clamp clamps[] = {{0, INFINITY}, {0, 6}, {-1, 1}, {0, 1}};
    const ulna_clamp clamp = clamps[op->row->variant];
    return finish_unary(op, (ulna_unary_params){ULNA_UNARY_CLAMP, clamp.min, clamp.max});
}

static ulna_status lower_leaky_relu(tflite_operator *op)
{
    return finish_unary(op, (ulna_unary_params){ULNA_UNARY_LEAKY_RELU, flat_float(op->options, 0)});
}

static ulna_status lower_gelu(tflite_operator *op)
{
    const bool approximate = flat_byte(op->options, 0, false);
    return finish_unary(op, (ulna_unary_params){approximate ? ULNA_UNARY_GELU_TANH : ULNA_UNARY_GELU});
}

/* Unlike other wide integers, those that QUANTIZE makes keep their scale. */
static ulna_status lower_quantize(tflite_operator *op)
{
    const ulna_tensor *described = &op->to[0]->described;
    if (described->type == ULNA_INT32)
        op->out[0]->quant = (ulna_quant){described->quant.scale, described->quant.zero_point};
    return tflite_lower_directly(op);
}

static ulna_status lower_fake_quant(tflite_operator *op)
{
    const ulna_fake_quantize_params params = {.min = flat_float(op->options, 0),
                                              .max = flat_float(op->options, 1),
                                              .bits = flat_int(op->options, 2, 0),
                                              .narrow_range = flat_byte(op->options, 3, false)};
    return tflite_finish(op, &ulna_op_fake_quantize, &params, op->in, 1);
}

/* In the old form a vector of conditions chooses whole rows. */
static ulna_status lower_select(tflite_operator *op)
{
    static const int64_t later_axes[ULNA_MAX_RANK] = {1, 2, 3, 4, 5, 6, 7};
    if (tflite_rank(op, 0) == 1 && tflite_rank(op, 1) > 1) {
        ulna_tensor *axes = ulna_graph_integers(op->graph, later_axes, (size_t)tflite_rank(op, 1) - 1);
        op->in[0] = tflite_step(op, &ulna_op_unsqueeze, NULL, ULNA_TENSORS(op->in[0], axes));
    }
    return tflite_lower_directly(op);
}

static ulna_status lower_complex_part(tflite_operator *op)
{
    return tflite_finish(op, &ulna_op_complex_part, &(ulna_complex_part_params){op->row->variant}, op->in, 1);
}

#define BINARY(name, function, options_type)                                    \
    {                                                                           \
        name, lower_binary, 2, 2, 1, options_type, NULL, ULNA_BINARY_##function \
    }
#define UNARY(name, function)                                      \
    {                                                              \
        name, lower_unary, 1, 1, 1, 0, NULL, ULNA_UNARY_##function \
    }

const tflite_row tflite_elementwise_rows[] = {
    BINARY("ADD", ADD, 11),
    BINARY("SUB", SUB, 28),
    BINARY("MUL", MUL, 21),
    BINARY("DIV", DIV, 29),
    BINARY("MAXIMUM", MAX, 0),
    BINARY("MINIMUM", MIN, 0),
    BINARY("SQUARED_DIFFERENCE", SQUARED_DIFFERENCE, 0),
    BINARY("PRELU", PRELU, 0),
    BINARY("POW", POW, 0),
    BINARY("FLOOR_DIV", FLOOR_DIV, 0),
    BINARY("FLOOR_MOD", FLOOR_MOD, 0),
    BINARY("EQUAL", EQUAL, 0),
    BINARY("NOT_EQUAL", NOT_EQUAL, 0),
    BINARY("LESS", LESS, 0),
    BINARY("LESS_EQUAL", LESS_EQUAL, 0),
    BINARY("GREATER", GREATER, 0),
    BINARY("GREATER_EQUAL", GREATER_EQUAL, 0),
    BINARY("LOGICAL_AND", AND, 0),
    BINARY("LOGICAL_OR", OR, 0),
    {"ADD_N", lower_add_n, 2, ULNA_ANY_COUNT, 1},
    UNARY("ABS", ABS),
    UNARY("NEG", NEG),
    UNARY("SIGN", SIGN),
    UNARY("FLOOR", FLOOR),
    UNARY("CEIL", CEIL),
    UNARY("ROUND", ROUND),
    UNARY("SQUARE", SQUARE),
    UNARY("SQRT", SQRT),
    UNARY("RSQRT", RSQRT),
    UNARY("EXP", EXP),
    UNARY("LOG", LOG),
    UNARY("SIN", SIN),
    UNARY("COS", COS),
    UNARY("LOGISTIC", SIGMOID),
    UNARY("TANH", TANH),
    UNARY("ELU", ELU),
    UNARY("HARD_SWISH", HARD_SWISH),
    UNARY("LOGICAL_NOT", NOT),
    {"RELU", lower_relu, 1, 1, 1, .variant = 0},
    {"RELU6", lower_relu, 1, 1, 1, .variant = 1},
    {"RELU_N1_TO_1", lower_relu, 1, 1, 1, .variant = 2},
    {"RELU_0_TO_1", lower_relu, 1, 1, 1, .variant = 3},
    {"LEAKY_RELU", lower_leaky_relu, 1, 1, 1, 75},
    {"GELU", lower_gelu, 1, 1, 1, 116},
    {"CAST", tflite_lower_directly, 1, 1, 1, 0, &ulna_op_cast},
    {"QUANTIZE", lower_quantize, 1, 1, 1, 0, &ulna_op_quantize},
    {"DEQUANTIZE", tflite_lower_directly, 1, 1, 1, 0, &ulna_op_dequantize},
    {"DENSIFY", tflite_lower_directly, 1, 1, 1, 0, &ulna_op_identity}, /* constants are read dense */
    {"FAKE_QUANT", lower_fake_quant, 1, 1, 1, 58},
    {"SELECT", lower_select, 3, 3, 1, 0, &ulna_op_select},
    {"SELECT_V2", tflite_lower_directly, 3, 3, 1, 0, &ulna_op_select},
    {"RFFT2D", tflite_lower_directly, 2, 2, 1, 0, &ulna_op_real_fft2d},
    {"COMPLEX_ABS", lower_complex_part, 1, 1, 1, .variant = ULNA_COMPLEX_MAGNITUDE},
    {"REAL", lower_complex_part, 1, 1, 1, .variant = ULNA_COMPLEX_REAL},
    {"IMAG", lower_complex_part, 1, 1, 1, .variant = ULNA_COMPLEX_IMAGINARY},
    {NULL},
};
