#include "engine/layers/unary.h"

#include "engine/graph/element.h"
#include "engine/layers/rules.h"

#define REAL float
#define TYPED(name) name##_fp32
#include "engine/layers/unary_functions.h"
#undef REAL
#undef TYPED

#define REAL double
#define TYPED(name) name##_fp64
#include "engine/layers/unary_functions.h"
#undef REAL
#undef TYPED

float ulna_unary_apply(const ulna_unary_params *params, float x)
{
    return apply_fp32(params, x);
}

ulna_unary_params ulna_unary_defaults(ulna_unary_function function)
{
    static const ulna_unary_params defaults[] = {
        {ULNA_UNARY_CLAMP, -INFINITY, INFINITY},
        {ULNA_UNARY_LINEAR, 1, 0},
        {ULNA_UNARY_SCALED_TANH, 1, 1},
        {ULNA_UNARY_LEAKY_RELU, 0.01F, 0},
        {ULNA_UNARY_ELU, 1, 0},
        {ULNA_UNARY_SELU, 1.67326324F, 1.05070099F},
        {ULNA_UNARY_CELU, 1, 0},
        {ULNA_UNARY_HARD_SIGMOID, 0.2F, 0.5F},
    };
    for (size_t i = 0; i < ULNA_COUNT(defaults); i++)
        if (defaults[i].function == function)
            return defaults[i];
    return (ulna_unary_params){function};
}

static bool is_exact_on_integers(ulna_unary_function function)
{
    return function <= ULNA_UNARY_SQUARE && function != ULNA_UNARY_LINEAR;
}

static void map_integer(const ulna_unary_params *params, ulna_type type, int64_t x, void *y, size_t index)
{
    const ulna_unary_function function = params->function;
    uint64_t result = (uint64_t)x;
    if (function == ULNA_UNARY_CLAMP &&
        ((double)x < params->a || (double)x > params->b || params->a > params->b)) {
        ulna_set_number(type, y, index, (double)x < params->a ? fminf(params->a, params->b) : params->b);
        return;
    }
    if (function == ULNA_UNARY_NEG || (function == ULNA_UNARY_ABS && x < 0))
        result = -result;
    else if (function == ULNA_UNARY_SIGN)
        result = (uint64_t)((x > 0) - (x < 0));
    else if (function == ULNA_UNARY_SQUARE)
        result *= result;
    ulna_set_integer(type, y, index, (int64_t)result);
}

static void cast(ulna_type from, const void *x, ulna_type to, void *y, size_t index)
{
    if (to == ULNA_COMPLEX64)
        ((float *)y)[2 * index + 1] = from == ULNA_COMPLEX64 ? ((const float *)x)[2 * index + 1] : 0;
    const size_t source = from == ULNA_COMPLEX64 ? 2 * index : index;
    const size_t target = to == ULNA_COMPLEX64 ? 2 * index : index;
    if (ulna_types[from].is_float)
        ulna_set_number(to, y, target, ulna_get_number(from, x, source));
    else
        ulna_set_integer(to, y, target, ulna_get_integer(from, x, source));
}

/* FP32 would lose digits of wide integers too. */
static bool computes_in_fp64(const ulna_tensor *input)
{
    return input->type == ULNA_FLOAT64 ||
           (ulna_holds(input, ULNA_INTEGERS) && ulna_types[input->type].size >= sizeof(int32_t));
}

void ulna_unary_map(const ulna_layer *layer, const void *x, void *y, size_t count)
{
    const ulna_tensor *input = layer->inputs[0], *output = layer->outputs[0];
    const ulna_unary_params *params = layer->op == &ulna_op_unary ? layer->params : NULL;
    const bool exact = params && is_exact_on_integers(params->function) && ulna_holds(input, ULNA_INTEGERS) &&
                       ulna_holds(output, ULNA_INTEGERS);
    const bool in_fp64 = params && computes_in_fp64(input) && !ulna_is_quantized(output);
    for (size_t i = 0; i < count; i++) {
        if (layer->op == &ulna_op_cast) {
            cast(input->type, x, output->type, y, i);
        } else if (exact) {
            map_integer(params, output->type, ulna_get_integer(input->type, x, i), y, i);
        } else if (in_fp64) {
            ulna_set_number(output->type, y, i, apply_fp64(params, ulna_get_number(input->type, x, i)));
        } else {
            const float real = ulna_get_real(input, x, i);
            ulna_set_real(output, y, i, params ? ulna_unary_apply(params, real) : real);
        }
    }
}

void ulna_unary_table(const ulna_layer *layer, void *table)
{
    uint8_t bytes[256];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)i;
    ulna_unary_map(layer, bytes, table, sizeof bytes);
}

static ulna_status keep_shape(ulna_layer *layer, ulna_error *err)
{
    (void)err;
    layer->outputs[0]->shape = layer->inputs[0]->shape;
    return ULNA_OK;
}

static ulna_status infer_unary(ulna_layer *layer, ulna_error *err)
{
    const ulna_unary_params *params = layer->params;
    ULNA_REQUIRE(!isnan(params->a) && !isnan(params->b), err, "a or b is NaN, expected numbers");
    if (params->function < ULNA_UNARY_NOT) {
        ULNA_TRY(ulna_expect_through(layer, ULNA_NUMBERS, err));
    } else {
        ULNA_TRY(ulna_expect_kind(layer->inputs[0],
                                  params->function == ULNA_UNARY_NOT ? ULNA_BOOLS : ULNA_NUMBERS, err));
        ULNA_TRY(ulna_expect_type(layer->outputs[0], ULNA_BOOL, err));
    }
    return keep_shape(layer, err);
}

const char *const ulna_unary_words[] = {"clamp",        "linear",     "abs",      "neg",
                                        "sign",         "floor",      "ceil",     "round",
                                        "square",       "sqrt",       "rsqrt",    "reciprocal",
                                        "exp",          "log",        "sin",      "cos",
                                        "erf",          "sigmoid",    "tanh",     "scaled_tanh",
                                        "leaky_relu",   "elu",        "selu",     "celu",
                                        "hard_sigmoid", "hard_swish", "silu",     "mish",
                                        "gelu",         "gelu_tanh",  "softplus", "softsign",
                                        "tan",          "asin",       "acos",     "atan",
                                        "sinh",         "cosh",       "asinh",    "acosh",
                                        "atanh",        "expm1",      "log1p",    "round_to_bfloat16",
                                        "not",          "is_nan",     "is_inf",   NULL};
_Static_assert(ULNA_COUNT(ulna_unary_words) == ULNA_UNARY_IS_INF + 2, "a word for each function");

const ulna_op ulna_op_unary = {
    .name = "unary",
    .summary = "A function of each element. These use a and b, whose defaults follow in brackets: `clamp` to "
               "a..b (no bounds); `linear` is a x + b (1, 0); `scaled_tanh` is a tanh(b x) (1, 1); "
               "`hard_sigmoid` is a x + b within 0..1 (0.2, 0.5); below 0, `leaky_relu` is a x (0.01), `elu` "
               "is a (exp(x) - 1) (1) and `celu` is a (exp(x / a) - 1) (1); `selu` is b times `elu` (1.6733, "
               "1.0507). `round` and `round_to_bfloat16` take halves to even. `not`, `is_nan` and `is_inf` "
               "give BOOL.",
    ULNA_INPUTS(1, 1),
    ULNA_DEFAULTS(ulna_unary_params, .function = ULNA_UNARY_CLAMP, .a = -INFINITY, .b = INFINITY),
    ULNA_PARAMS(ULNA_CHOICE(ulna_unary_params, function, ulna_unary_words), ULNA_FIELD(ulna_unary_params, a),
                ULNA_FIELD(ulna_unary_params, b)),
    .takes_fp64 = true,
    .infer = infer_unary,
};

static ulna_status infer_conversion(ulna_layer *layer, ulna_error *err)
{
    const unsigned integers = ULNA_QUANTIZED | ULNA_PER_CHANNEL | ULNA_INTEGERS;
    ULNA_TRY(ulna_expect_kind(layer->inputs[0], integers | ULNA_FLOATS, err));
    ULNA_TRY(
        ulna_expect_kind(layer->outputs[0], layer->op == &ulna_op_quantize ? integers : ULNA_FLOATS, err));
    return keep_shape(layer, err);
}

const ulna_op ulna_op_quantize = {
    .name = "quantize",
    .summary =
        "Gives real values the output's scale and zero point, from floats or from another quantization.",
    ULNA_INPUTS(1, 1),
    .infer = infer_conversion,
};

const ulna_op ulna_op_dequantize = {
    .name = "dequantize",
    .summary = "The real values of a quantized or FP16 tensor, as floats.",
    ULNA_INPUTS(1, 1),
    .infer = infer_conversion,
};

const ulna_op ulna_op_cast = {
    .name = "cast",
    .summary =
        "The stored values in the output's type. Floats truncate and saturate, and NaN gives 0; integers "
        "wrap; anything but 0 is true.",
    ULNA_INPUTS(1, 1),
    .takes_fp64 = true,
    .infer = keep_shape,
};

static ulna_status infer_fake_quantize(ulna_layer *layer, ulna_error *err)
{
    const ulna_fake_quantize_params *params = layer->params;
    ULNA_TRY(ulna_expect_through(layer, ULNA_FLOATS, err));
    ULNA_REQUIRE(params->bits >= 2 && params->bits <= 16, err, "bits is %d, expected 2 to 16", params->bits);
    ULNA_REQUIRE(params->min < params->max && isfinite(params->max - params->min), err,
                 "min is %g and max is %g, expected a finite range", (double)params->min,
                 (double)params->max);
    return keep_shape(layer, err);
}

const ulna_op ulna_op_fake_quantize = {
    .name = "fake_quantize",
    .summary = "Rounds floats to 2^bits levels between min and max, nudged so that 0 is one of them. "
               "`narrow_range` leaves out one level.",
    ULNA_INPUTS(1, 1),
    ULNA_DEFAULTS(ulna_fake_quantize_params, .min = -6, .max = 6, .bits = 8),
    ULNA_PARAMS(ULNA_FIELD(ulna_fake_quantize_params, min), ULNA_FIELD(ulna_fake_quantize_params, max),
                ULNA_FIELD(ulna_fake_quantize_params, bits),
                ULNA_FIELD(ulna_fake_quantize_params, narrow_range)),
    .infer = infer_fake_quantize,
};
