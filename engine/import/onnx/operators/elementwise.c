#include "engine/import/onnx/node.h"
#include "engine/import/onnx/tensor.h"

static ulna_tensor *unary(onnx_node *n)
{
    const onnx_operator *row = n->row;
    const char *second = row->variant == ULNA_UNARY_SELU ? "gamma" : "beta";
    const ulna_unary_params params = {row->variant, onnx_float(n, "alpha", row->alpha),
                                      onnx_float(n, second, row->beta)};
    return emit_unary_with(n->e, params, n->in[0]);
}

static ulna_tensor *binary(onnx_node *n)
{
    /* Before opset 7, `axis` lines the second input up with the first. */
    ulna_tensor *b = n->in[1];
    if (n->opset < 7 && onnx_has(n, "axis")) {
        if (emit_rank(n->e, b) != 1)
            return emit_unsupported(n->e, "`axis` for anything but a vector");
        b = emit_along_axis(n->e, b, n->in[0], onnx_int(n, "axis", 0));
    }
    return emit_binary(n->e, n->row->variant, n->in[0], b);
}

static ulna_tensor *prelu(onnx_node *n)
{
    const bool by_channel = n->opset < 7 && emit_rank(n->e, n->in[1]) == 1 && emit_count(n->e, n->in[1]) != 1;
    return emit_binary(n->e, ULNA_BINARY_PRELU, n->in[0],
                       by_channel ? emit_along_axis(n->e, n->in[1], n->in[0], 1) : n->in[1]);
}

static ulna_tensor *chain(onnx_node *n)
{
    return emit_chain(n->e, n->row->variant, n->in, n->input_count);
}

static ulna_tensor *mean(onnx_node *n)
{
    return emit_binary_scalar(n->e, ULNA_BINARY_DIV, chain(n), (double)n->input_count);
}

static ulna_tensor *mod(onnx_node *n)
{
    return emit_binary(n->e, onnx_int(n, "fmod", 0) ? ULNA_BINARY_MOD : ULNA_BINARY_FLOOR_MOD, n->in[0],
                       n->in[1]);
}

static ulna_tensor *where(onnx_node *n)
{
    return emit_select(n->e, n->in[0], n->in[1], n->in[2]);
}

static ulna_tensor *clip(onnx_node *n)
{
    ulna_tensor *x = n->in[0], *low = n->in[1], *high = n->in[2];
    double min = onnx_float(n, "min", -INFINITY), max = onnx_float(n, "max", INFINITY);
    /* A clamp's bounds are FP32. */
    if (!(low || high) || (x->type == ULNA_FLOAT32 && (!low || emit_scalar_value(low, &min)) &&
                           (!high || emit_scalar_value(high, &max))))
        return emit_clamp(n->e, x, (float)fmin(min, max), (float)max);
    x = low ? emit_binary(n->e, ULNA_BINARY_MAX, x, emit_to_scalar(n->e, low)) : x;
    return high ? emit_binary(n->e, ULNA_BINARY_MIN, x, emit_to_scalar(n->e, high)) : x;
}

static ulna_tensor *gelu(onnx_node *n)
{
    const bool approximate = onnx_choice(n, "approximate", EMIT_WORDS("none", "tanh"));
    return emit_unary(n->e, approximate ? ULNA_UNARY_GELU_TANH : n->row->variant,
                      emit_add(n->e, n->in[0], n->in[1]));
}

static ulna_tensor *swish(onnx_node *n)
{
    const float alpha = onnx_float(n, "alpha", n->row->alpha);
    if (alpha == 1)
        return emit_unary(n->e, ULNA_UNARY_SILU, n->in[0]);
    ulna_tensor *gate = emit_unary(n->e, ULNA_UNARY_SIGMOID, emit_scaled(n->e, n->in[0], alpha));
    return emit_binary(n->e, ULNA_BINARY_MUL, n->in[0], gate);
}

static ulna_tensor *thresholded_relu(onnx_node *n)
{
    ulna_tensor *above = emit_binary_scalar(n->e, ULNA_BINARY_GREATER, n->in[0], onnx_float(n, "alpha", 1));
    return emit_select(n->e, above, n->in[0], emit_scalar(n->e, n->in[0]->type, 0));
}

static ulna_tensor *shrink(onnx_node *n)
{
    ulna_emitter *e = n->e;
    ulna_tensor *x = n->in[0];
    ulna_tensor *outside = emit_binary_scalar(e, ULNA_BINARY_GREATER, emit_unary(e, ULNA_UNARY_ABS, x),
                                              onnx_float(n, "lambd", 0.5f));
    ulna_tensor *step = emit_scaled(e, emit_unary(e, ULNA_UNARY_SIGN, x), onnx_float(n, "bias", 0));
    return emit_select(e, outside, emit_binary(e, ULNA_BINARY_SUB, x, step), emit_scalar(e, x->type, 0));
}

static ulna_tensor *is_inf(onnx_node *n)
{
    const bool negative = onnx_int(n, "detect_negative", 1), positive = onnx_int(n, "detect_positive", 1);
    if (negative && positive)
        return emit_unary(n->e, ULNA_UNARY_IS_INF, n->in[0]);
    return emit_binary_scalar(n->e, ULNA_BINARY_EQUAL, n->in[0],
                              negative   ? -INFINITY
                              : positive ? INFINITY
                                         : NAN);
}

static ulna_tensor *cast(onnx_node *n)
{
    return emit_cast_to_stored(n->e, n->in[0], onnx_type(n->e, onnx_required_int(n, "to")));
}

static ulna_tensor *cast_like(onnx_node *n)
{
    return emit_cast(n->e, n->in[0], n->in[1]->type);
}

static ulna_tensor *identity(onnx_node *n)
{
    return n->in[0];
}

static ulna_tensor *dropout(onnx_node *n)
{
    double training = 0;
    if (n->in[2] && (!emit_scalar_value(n->in[2], &training) || training != 0))
        return emit_unsupported(n->e, "training mode");
    if (n->output_count > 1)
        n->out[1] =
            emit_fill(n->e, n->opset < 10 ? n->in[0]->type : ULNA_BOOL, 1, emit_shape(n->e, n->in[0]));
    return n->in[0];
}

static ulna_tensor *bit_shift(onnx_node *n)
{
    onnx_required(n, "direction", ATTRIBUTE_TEXT);
    const bool is_right = onnx_choice(n, "direction", EMIT_WORDS("LEFT", "RIGHT"));
    return emit_binary(n->e, is_right ? ULNA_BINARY_SHIFT_RIGHT : ULNA_BINARY_SHIFT_LEFT, n->in[0], n->in[1]);
}

static ulna_tensor *bitwise_not(onnx_node *n)
{
    const ulna_type_info *type = &ulna_types[n->in[0]->type];
    return emit_binary_scalar(n->e, ULNA_BINARY_BIT_XOR, n->in[0], type->min < 0 ? -1 : (double)type->max);
}

/* An early operator that the standard dropped, and that models converted from Core ML start with. */
static ulna_tensor *image_scaler(onnx_node *n)
{
    ulna_emitter *e = n->e;
    const ulna_proto list = onnx_required(n, "bias", ATTRIBUTE_FLOATS);
    ulna_tensor *bias = emit_list(e, (ulna_proto_list){list, ATTRIBUTE_FLOATS, ULNA_WIRE_FIXED32});
    return emit_add(e, emit_scaled(e, n->in[0], onnx_float(n, "scale", 1)),
                    emit_reshape(e, emit_cast(e, bias, n->in[0]->type), EMIT_INTEGERS(e, -1, 1, 1)));
}

const onnx_operator onnx_elementwise[] = {
    {"Abs", unary, 1, .variant = ULNA_UNARY_ABS},
    {"Acos", unary, 1, .variant = ULNA_UNARY_ACOS},
    {"Acosh", unary, 1, .variant = ULNA_UNARY_ACOSH},
    {"Add", binary, 2, .variant = ULNA_BINARY_ADD},
    {"And", binary, 2, .variant = ULNA_BINARY_AND},
    {"Asin", unary, 1, .variant = ULNA_UNARY_ASIN},
    {"Asinh", unary, 1, .variant = ULNA_UNARY_ASINH},
    {"Atan", unary, 1, .variant = ULNA_UNARY_ATAN},
    {"Atanh", unary, 1, .variant = ULNA_UNARY_ATANH},
    {"BitShift", bit_shift, 2, .attributes = "direction"},
    {"BitwiseAnd", binary, 2, .variant = ULNA_BINARY_BIT_AND},
    {"BitwiseNot", bitwise_not, 1},
    {"BitwiseOr", binary, 2, .variant = ULNA_BINARY_BIT_OR},
    {"BitwiseXor", binary, 2, .variant = ULNA_BINARY_BIT_XOR},
    {"Cast", cast, 1, .attributes = "round_mode saturate to"},
    {"CastLike", cast_like, 2, .attributes = "round_mode saturate"},
    {"Ceil", unary, 1, .variant = ULNA_UNARY_CEIL},
    {"Celu", unary, 1, .variant = ULNA_UNARY_CELU, .alpha = 1, .attributes = "alpha"},
    {"Clip", clip, 1, .attributes = "max min"},
    {"Cos", unary, 1, .variant = ULNA_UNARY_COS},
    {"Cosh", unary, 1, .variant = ULNA_UNARY_COSH},
    {"Div", binary, 2, .variant = ULNA_BINARY_DIV},
    {"Dropout", dropout, 1, ONNX_KEEPS_SCALE, .attributes = "ratio seed"},
    {"Elu", unary, 1, .variant = ULNA_UNARY_ELU, .alpha = 1, .attributes = "alpha"},
    {"Equal", binary, 2, .variant = ULNA_BINARY_EQUAL},
    {"Erf", unary, 1, .variant = ULNA_UNARY_ERF},
    {"Exp", unary, 1, .variant = ULNA_UNARY_EXP},
    {"Expm1", unary, 1, .variant = ULNA_UNARY_EXPM1},
    {"Floor", unary, 1, .variant = ULNA_UNARY_FLOOR},
    {"Gelu", gelu, 1, .variant = ULNA_UNARY_GELU, .attributes = "approximate"},
    {"Greater", binary, 2, .variant = ULNA_BINARY_GREATER},
    {"GreaterOrEqual", binary, 2, .variant = ULNA_BINARY_GREATER_EQUAL},
    {"HardSigmoid", unary, 1, .variant = ULNA_UNARY_HARD_SIGMOID, .alpha = 0.2f, .beta = 0.5f,
     .attributes = "alpha beta"},
    {"HardSwish", unary, 1, .variant = ULNA_UNARY_HARD_SWISH},
    {"Identity", identity, 1, ONNX_KEEPS_SCALE},
    {"ImageScaler", image_scaler, 1, .attributes = "bias scale"},
    {"IsInf", is_inf, 1, .attributes = "detect_negative detect_positive"},
    {"IsNaN", unary, 1, .variant = ULNA_UNARY_IS_NAN},
    {"LeakyRelu", unary, 1, .variant = ULNA_UNARY_LEAKY_RELU, .alpha = 0.01f, .attributes = "alpha"},
    {"Less", binary, 2, .variant = ULNA_BINARY_LESS},
    {"LessOrEqual", binary, 2, .variant = ULNA_BINARY_LESS_EQUAL},
    {"Log", unary, 1, .variant = ULNA_UNARY_LOG},
    {"Log1p", unary, 1, .variant = ULNA_UNARY_LOG1P},
    {"Max", chain, 1, ONNX_VARIADIC, .variant = ULNA_BINARY_MAX},
    {"Mean", mean, 1, ONNX_VARIADIC, .variant = ULNA_BINARY_ADD},
    {"Min", chain, 1, ONNX_VARIADIC, .variant = ULNA_BINARY_MIN},
    {"Mish", unary, 1, .variant = ULNA_UNARY_MISH},
    {"Mod", mod, 2, .attributes = "fmod"},
    {"Mul", binary, 2, .variant = ULNA_BINARY_MUL},
    {"Neg", unary, 1, .variant = ULNA_UNARY_NEG},
    {"Not", unary, 1, .variant = ULNA_UNARY_NOT},
    {"Or", binary, 2, .variant = ULNA_BINARY_OR},
    {"PRelu", prelu, 2},
    {"Pow", binary, 2, .variant = ULNA_BINARY_POW},
    {"Reciprocal", unary, 1, .variant = ULNA_UNARY_RECIPROCAL},
    {"Relu", unary, 1, .variant = ULNA_UNARY_CLAMP, .alpha = 0, .beta = INFINITY},
    {"Round", unary, 1, .variant = ULNA_UNARY_ROUND},
    {"Selu", unary, 1, .variant = ULNA_UNARY_SELU, .alpha = 1.6732632f, .beta = 1.050701f,
     .attributes = "alpha gamma"},
    {"Shrink", shrink, 1, .attributes = "bias lambd"},
    {"Sigmoid", unary, 1, .variant = ULNA_UNARY_SIGMOID},
    {"Sign", unary, 1, .variant = ULNA_UNARY_SIGN},
    {"Sin", unary, 1, .variant = ULNA_UNARY_SIN},
    {"Sinh", unary, 1, .variant = ULNA_UNARY_SINH},
    {"Softplus", unary, 1, .variant = ULNA_UNARY_SOFTPLUS},
    {"Softsign", unary, 1, .variant = ULNA_UNARY_SOFTSIGN},
    {"Sqrt", unary, 1, .variant = ULNA_UNARY_SQRT},
    {"Sub", binary, 2, .variant = ULNA_BINARY_SUB},
    {"Sum", chain, 1, ONNX_VARIADIC, .variant = ULNA_BINARY_ADD},
    {"Swish", swish, 1, .alpha = 1, .attributes = "alpha"},
    {"Tan", unary, 1, .variant = ULNA_UNARY_TAN},
    {"Tanh", unary, 1, .variant = ULNA_UNARY_TANH},
    {"ThresholdedRelu", thresholded_relu, 1, .attributes = "alpha"},
    {"Where", where, 3},
    {"Xor", binary, 2, .variant = ULNA_BINARY_XOR},
    {"com.microsoft.BiasGelu", gelu, 2, .variant = ULNA_UNARY_GELU},
    {"com.microsoft.FastGelu", gelu, 1, .variant = ULNA_UNARY_GELU_TANH},
    {"com.microsoft.Gelu", gelu, 1, .variant = ULNA_UNARY_GELU},
    {"com.microsoft.QuickGelu", swish, 1, .alpha = 1.702f, .attributes = "alpha"},
    {0},
};
