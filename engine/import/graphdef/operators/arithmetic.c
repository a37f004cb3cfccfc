#include "engine/import/graphdef/node.h"
#include "engine/layers/normalize.h"

static ulna_tensor *unary(graphdef_node *n)
{
    if (n->row->variant == ULNA_UNARY_SELU &&
        n->in[0]->type == ULNA_FLOAT64) /* the layer's constants are FP32 */
        return emit_unsupported(n->e, "on FP64 tensors");
    const ulna_unary_params params = {n->row->variant, graphdef_float(n, "alpha", n->row->a), n->row->b};
    return emit_unary_with(n->e, params, n->in[0]);
}

static ulna_tensor *binary(graphdef_node *n)
{
    return emit_chain(n->e, n->row->variant, n->in, n->input_count);
}

static ulna_tensor *complementary_error(graphdef_node *n)
{
    return emit_unary_with(n->e, (ulna_unary_params){ULNA_UNARY_LINEAR, -1, 1},
                           emit_unary(n->e, ULNA_UNARY_ERF, n->in[0]));
}

static ulna_tensor *divide_or_zero(graphdef_node *n)
{
    ulna_tensor *by_zero = emit_binary_scalar(n->e, ULNA_BINARY_EQUAL, n->in[1], 0);
    return emit_select(n->e, by_zero, emit_scalar(n->e, n->in[0]->type, 0),
                       emit_binary(n->e, ULNA_BINARY_DIV, n->in[0], n->in[1]));
}

static ulna_tensor *clip(graphdef_node *n)
{
    return emit_binary(n->e, ULNA_BINARY_MAX, emit_binary(n->e, ULNA_BINARY_MIN, n->in[0], n->in[2]),
                       n->in[1]);
}

static ulna_tensor *bias_add(graphdef_node *n)
{
    const bool channels_first = graphdef_choice(n, "data_format", EMIT_WORDS("NHWC", "NCHW"));
    return emit_add(n->e, n->in[0], channels_first ? emit_along_axis(n->e, n->in[1], n->in[0], 1) : n->in[1]);
}

static ulna_tensor *select_elements(graphdef_node *n)
{
    return emit_select(n->e, n->in[0], n->in[1], n->in[2]);
}

/* The first form lets a vector choose among rows. */
static ulna_tensor *select_rows(graphdef_node *n)
{
    ulna_emitter *e = n->e;
    const int rank = emit_rank(e, n->in[0]);
    if (rank < 0 || rank == 1) {
        ulna_tensor *ones = emit_binary_scalar(e, ULNA_BINARY_POW, emit_shape(e, n->in[1]), 0);
        ulna_tensor *shape = emit_concat(e, 0, ULNA_TENSORS(emit_shape(e, n->in[0]), ones));
        n->in[0] = emit_reshape(e, n->in[0], emit_first_rows(e, shape, emit_shape(e, ones)));
    }
    return select_elements(n);
}

static ulna_tensor *cast(graphdef_node *n)
{
    const ulna_stored_type *to = graphdef_type(n, "DstT", GRAPHDEF_FLOAT);
    const ulna_type_info *from = &ulna_types[n->in[0]->type];
    const bool narrows_floats = from->is_float && ulna_types[to->type].is_float && to->bits < 8 * from->size;
    if (narrows_floats && graphdef_bool(n, "Truncate", false))
        return emit_unsupported(n->e, "with Truncate");
    return emit_cast_to_stored(n->e, n->in[0], to);
}

static ulna_tensor *matmul(graphdef_node *n)
{
    if (graphdef_attribute(n, "Tout").present &&
        graphdef_type(n, "Tout", GRAPHDEF_FLOAT)->type != n->in[0]->type)
        return emit_unsupported(n->e, "with a Tout that is not its input's type");
    return emit_matmul(n->e, n->in[0],
                       graphdef_bool(n, "transpose_a", false) || graphdef_bool(n, "adj_x", false), n->in[1],
                       graphdef_bool(n, "transpose_b", false) || graphdef_bool(n, "adj_y", false));
}

static ulna_tensor *einsum(graphdef_node *n)
{
    return emit_einsum(n->e, ulna_proto_text(graphdef_attribute(n, "equation"), VALUE_TEXT), n->in,
                       n->input_count);
}

enum { SOFT, LOG_SOFT };

static ulna_tensor *softmax(graphdef_node *n)
{
    return emit(n->e, &ulna_op_softmax, &(ulna_softmax_params){-1, 1, n->row->variant == LOG_SOFT}, n->in, 1);
}

static ulna_tensor *fake_quantize(graphdef_node *n)
{
    const bool has_inputs = n->row->min_inputs == 3;
    const ulna_fake_quantize_params params = {
        has_inputs ? (float)graphdef_number(n, 1) : graphdef_float(n, "min", -6),
        has_inputs ? (float)graphdef_number(n, 2) : graphdef_float(n, "max", 6),
        graphdef_int(n, "num_bits", 8),
        graphdef_bool(n, "narrow_range", false),
    };
    return emit(n->e, &ulna_op_fake_quantize, &params, n->in, 1);
}

/* Inputs: 8-bit values, and the real values of the lowest and the highest. */
static ulna_tensor *dequantize(graphdef_node *n)
{
    enum { MIN_COMBINED, MIN_FIRST, SCALED };
    const int mode = graphdef_choice(n, "mode", EMIT_WORDS("MIN_COMBINED", "MIN_FIRST", "SCALED"));
    const ulna_type_info *type = &ulna_types[n->in[0]->type];
    if (!ulna_is_byte_type(n->in[0]->type))
        return emit_unsupported(n->e, "from %s", type->name);
    const double min = graphdef_number(n, 1), max = graphdef_number(n, 2), lowest = (double)type->min;
    double step = (max - min) / 255, first = mode == MIN_FIRST && step ? round(min / step) * step : min;
    if (mode == SCALED) {
        const double lowest_used = graphdef_bool(n, "narrow_range", false) ? lowest + 1 : lowest;
        step = fmax(max / (double)type->max, lowest ? min / lowest_used : 0);
        first = lowest * step;
    }
    const ulna_unary_params line = {ULNA_UNARY_LINEAR, (float)step, (float)(first - lowest * step)};
    return emit_unary_with(n->e, line, emit_cast(n->e, n->in[0], ULNA_FLOAT32));
}

const graphdef_operator graphdef_arithmetic[] = {
    {"Abs", unary, 1, .variant = ULNA_UNARY_ABS},
    {"Acos", unary, 1, .variant = ULNA_UNARY_ACOS},
    {"Acosh", unary, 1, .variant = ULNA_UNARY_ACOSH},
    {"Add", binary, 2, .variant = ULNA_BINARY_ADD},
    {"AddN", binary, 1, .variant = ULNA_BINARY_ADD},
    {"AddV2", binary, 2, .variant = ULNA_BINARY_ADD},
    {"Asin", unary, 1, .variant = ULNA_UNARY_ASIN},
    {"Asinh", unary, 1, .variant = ULNA_UNARY_ASINH},
    {"Atan", unary, 1, .variant = ULNA_UNARY_ATAN},
    {"Atanh", unary, 1, .variant = ULNA_UNARY_ATANH},
    {"BatchMatMul", matmul, 2, .attributes = "adj_x adj_y grad_x grad_y"},
    {"BatchMatMulV2", matmul, 2, .attributes = "adj_x adj_y grad_x grad_y"},
    {"BatchMatMulV3", matmul, 2, .attributes = "adj_x adj_y grad_x grad_y"},
    {"BiasAdd", bias_add, 2, .attributes = "data_format"},
    {"BiasAddV1", bias_add, 2},
    {"Cast", cast, 1, .attributes = "Truncate"},
    {"Ceil", unary, 1, .variant = ULNA_UNARY_CEIL},
    {"ClipByValue", clip, 3},
    {"Cos", unary, 1, .variant = ULNA_UNARY_COS},
    {"Cosh", unary, 1, .variant = ULNA_UNARY_COSH},
    {"Dequantize", dequantize, 3, .attributes = "axis mode narrow_range"},
    {"Div", binary, 2, .variant = ULNA_BINARY_DIV},
    {"DivNoNan", divide_or_zero, 2},
    {"Einsum", einsum, 1, .attributes = "equation"},
    {"Elu", unary, 1, .variant = ULNA_UNARY_ELU, .a = 1},
    {"Equal", binary, 2, .variant = ULNA_BINARY_EQUAL, .attributes = "incompatible_shape_error"},
    {"Erf", unary, 1, .variant = ULNA_UNARY_ERF},
    {"Erfc", complementary_error, 1},
    {"Exp", unary, 1, .variant = ULNA_UNARY_EXP},
    {"Expm1", unary, 1, .variant = ULNA_UNARY_EXPM1},
    {"FakeQuantWithMinMaxArgs", fake_quantize, 1, .attributes = "max min narrow_range num_bits"},
    {"FakeQuantWithMinMaxVars", fake_quantize, 3, .attributes = "narrow_range num_bits"},
    {"Floor", unary, 1, .variant = ULNA_UNARY_FLOOR},
    {"FloorDiv", binary, 2, .variant = ULNA_BINARY_FLOOR_DIV},
    {"FloorMod", binary, 2, .variant = ULNA_BINARY_FLOOR_MOD},
    {"Greater", binary, 2, .variant = ULNA_BINARY_GREATER},
    {"GreaterEqual", binary, 2, .variant = ULNA_BINARY_GREATER_EQUAL},
    {"IsInf", unary, 1, .variant = ULNA_UNARY_IS_INF},
    {"IsNan", unary, 1, .variant = ULNA_UNARY_IS_NAN},
    {"LeakyRelu", unary, 1, .variant = ULNA_UNARY_LEAKY_RELU, .a = 0.2f, .attributes = "alpha"},
    {"Less", binary, 2, .variant = ULNA_BINARY_LESS},
    {"LessEqual", binary, 2, .variant = ULNA_BINARY_LESS_EQUAL},
    {"Log", unary, 1, .variant = ULNA_UNARY_LOG},
    {"Log1p", unary, 1, .variant = ULNA_UNARY_LOG1P},
    {"LogSoftmax", softmax, 1, .variant = LOG_SOFT},
    {"LogicalAnd", binary, 2, .variant = ULNA_BINARY_AND},
    {"LogicalNot", unary, 1, .variant = ULNA_UNARY_NOT},
    {"LogicalOr", binary, 2, .variant = ULNA_BINARY_OR},
    {"MatMul", matmul, 2, .attributes = "grad_a grad_b transpose_a transpose_b"},
    {"Maximum", binary, 2, .variant = ULNA_BINARY_MAX},
    {"Minimum", binary, 2, .variant = ULNA_BINARY_MIN},
    {"Mod", binary, 2, .variant = ULNA_BINARY_MOD},
    {"Mul", binary, 2, .variant = ULNA_BINARY_MUL},
    {"Neg", unary, 1, .variant = ULNA_UNARY_NEG},
    {"NotEqual", binary, 2, .variant = ULNA_BINARY_NOT_EQUAL, .attributes = "incompatible_shape_error"},
    {"Pow", binary, 2, .variant = ULNA_BINARY_POW},
    {"RealDiv", binary, 2, .variant = ULNA_BINARY_DIV},
    {"Reciprocal", unary, 1, .variant = ULNA_UNARY_RECIPROCAL},
    {"Relu", unary, 1, .variant = ULNA_UNARY_CLAMP, .a = 0, .b = INFINITY},
    {"Relu6", unary, 1, .variant = ULNA_UNARY_CLAMP, .a = 0, .b = 6},
    {"Rint", unary, 1, .variant = ULNA_UNARY_ROUND},
    {"Round", unary, 1, .variant = ULNA_UNARY_ROUND},
    {"Rsqrt", unary, 1, .variant = ULNA_UNARY_RSQRT},
    {"Select", select_rows, 3},
    {"SelectV2", select_elements, 3},
    {"Selu", unary, 1, .variant = ULNA_UNARY_SELU, .a = 1.6732632f, .b = 1.050701f},
    {"Sigmoid", unary, 1, .variant = ULNA_UNARY_SIGMOID},
    {"Sign", unary, 1, .variant = ULNA_UNARY_SIGN},
    {"Sin", unary, 1, .variant = ULNA_UNARY_SIN},
    {"Sinh", unary, 1, .variant = ULNA_UNARY_SINH},
    {"Softmax", softmax, 1, .variant = SOFT},
    {"Softplus", unary, 1, .variant = ULNA_UNARY_SOFTPLUS},
    {"Softsign", unary, 1, .variant = ULNA_UNARY_SOFTSIGN},
    {"Sqrt", unary, 1, .variant = ULNA_UNARY_SQRT},
    {"Square", unary, 1, .variant = ULNA_UNARY_SQUARE},
    {"SquaredDifference", binary, 2, .variant = ULNA_BINARY_SQUARED_DIFFERENCE},
    {"Sub", binary, 2, .variant = ULNA_BINARY_SUB},
    {"Tan", unary, 1, .variant = ULNA_UNARY_TAN},
    {"Tanh", unary, 1, .variant = ULNA_UNARY_TANH},
    {0},
};
