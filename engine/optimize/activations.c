/* Activations that exporters spell out in float arithmetic become one layer. */
#include "engine/optimize/passes.h"

enum { MAX_FACTORS = 2, MAX_DEPTH = 6, TERMS = 4 };

/* Close enough for a constant that was written with five digits. */
static bool is_near(double value, double want)
{
    return fabs(value - want) <= 1e-5 * fabs(want);
}

typedef struct {
    double coefficient;
    int count;
    ulna_tensor *factors[MAX_FACTORS];
} product;

static bool is_product(const ulna_layer *layer)
{
    double divisor;
    return ulna_is_plain_binary(layer, ULNA_BINARY_MUL) ||
           (ulna_is_plain_binary(layer, ULNA_BINARY_DIV) && ulna_match_scalar(layer, 1, &divisor));
}

static bool collect(const ulna_layer *layer, int depth, product *into)
{
    double value;
    const bool divides = ulna_is_binary(layer, ULNA_BINARY_DIV);
    ulna_tensor *scaled = ulna_match_any_scalar(layer, &value);
    if (scaled)
        into->coefficient *= divides ? 1 / value : value;
    for (size_t i = 0; i < (scaled ? 1 : 2); i++) {
        ulna_tensor *factor = scaled ? scaled : layer->inputs[i];
        if (depth < MAX_DEPTH && is_product(factor->producer) && ulna_sole_reader(factor)) {
            if (!collect(factor->producer, depth + 1, into))
                return false;
        } else if (into->count < MAX_FACTORS) {
            into->factors[into->count++] = factor;
        } else {
            return false;
        }
    }
    return true;
}

/* A cubic in one tensor, by rising power. What is not one has NaN for its terms. */
typedef struct {
    double terms[TERMS];
} cubic;

static const cubic no_cubic = {{NAN, NAN, NAN, NAN}};

static cubic multiply(cubic a, cubic b)
{
    cubic result = {{0}};
    for (int i = 0; i < TERMS; i++) {
        for (int j = 0; j < TERMS; j++) {
            if (i + j < TERMS)
                result.terms[i + j] += a.terms[i] * b.terms[j];
            else if (a.terms[i] * b.terms[j] != 0)
                return no_cubic;
        }
    }
    return result;
}

static cubic cubic_of(const ulna_tensor *tensor, const ulna_tensor *x, int depth)
{
    const ulna_layer *layer = tensor->producer;
    if (tensor == x)
        return (cubic){{0, 1}};
    if (depth > MAX_DEPTH)
        return no_cubic;
    if (ulna_is_unary(layer, ULNA_UNARY_SQUARE)) {
        const cubic root = cubic_of(layer->inputs[0], x, depth + 1);
        return multiply(root, root);
    }
    double value = 0;
    if (ulna_is_plain_binary(layer, ULNA_BINARY_POW))
        return ulna_match_scalar(layer, 1, &value) == x && value == 3 ? (cubic){{0, 0, 0, 1}} : no_cubic;
    const bool adds = ulna_is_plain_binary(layer, ULNA_BINARY_ADD);
    if (!adds && !is_product(layer))
        return no_cubic;
    const ulna_tensor *scaled = ulna_match_any_scalar(layer, &value);
    cubic a = cubic_of(scaled ? scaled : layer->inputs[0], x, depth + 1);
    const cubic b = scaled ? (cubic){{ulna_is_binary(layer, ULNA_BINARY_DIV) ? 1 / value : value}}
                           : cubic_of(layer->inputs[1], x, depth + 1);
    if (!adds)
        return multiply(a, b);
    for (int i = 0; i < TERMS; i++)
        a.terms[i] += b.terms[i];
    return a;
}

/* True when `tensor` is function(linear x + cubed x^3). */
static bool is_function_of(const ulna_tensor *tensor, ulna_unary_function function, const ulna_tensor *x,
                           double linear, double cubed)
{
    if (!ulna_is_unary(tensor->producer, function))
        return false;
    const cubic found = cubic_of(tensor->producer->inputs[0], x, 0);
    return found.terms[0] == 0 && is_near(found.terms[1], linear) && found.terms[2] == 0 &&
           is_near(found.terms[3], cubed);
}

/* The x of relu6(x + 3), whose clamp has joined the add by now; or NULL. */
static ulna_tensor *inside_hard_gate(const ulna_tensor *tensor)
{
    const ulna_layer *add = tensor->producer;
    double value = 0;
    ulna_tensor *x = ulna_is_binary(add, ULNA_BINARY_ADD) ? ulna_match_any_scalar(add, &value) : NULL;
    return x && value == 3 && ulna_fused_clamp(add)->min == 0 && ulna_fused_clamp(add)->max == 6 ? x : NULL;
}

/* Which activation coefficient * x * gate is. */
static bool is_gated(double coefficient, const ulna_tensor *x, const ulna_tensor *gate,
                     ulna_unary_function *function)
{
    const ulna_layer *layer = gate->producer;
    if (is_near(coefficient, 0.5) && ulna_is_plain_binary(layer, ULNA_BINARY_ADD)) {
        double one = 0;
        const ulna_tensor *odd = ulna_match_any_scalar(layer, &one);
        const double slope = sqrt(2 / M_PI);
        if (!odd || one != 1)
            return false;
        *function = ulna_is_unary(odd->producer, ULNA_UNARY_ERF) ? ULNA_UNARY_GELU : ULNA_UNARY_GELU_TANH;
        return is_function_of(odd, ULNA_UNARY_ERF, x, M_SQRT1_2, 0) ||
               is_function_of(odd, ULNA_UNARY_TANH, x, slope, slope * 0.044715);
    }
    *function = ULNA_UNARY_HARD_SWISH;
    if (coefficient != 1)
        return is_near(coefficient, 1.0 / 6) && inside_hard_gate(gate) == x;
    if (ulna_is_unary(layer, ULNA_UNARY_HARD_SIGMOID)) {
        const ulna_unary_params *params = layer->params;
        return layer->inputs[0] == x && is_near(params->a, 1.0 / 6) && params->b == 0.5F;
    }
    if (ulna_is_unary(layer, ULNA_UNARY_TANH)) {
        *function = ULNA_UNARY_MISH;
        return is_function_of(layer->inputs[0], ULNA_UNARY_SOFTPLUS, x, 1, 0);
    }
    *function = ULNA_UNARY_SILU;
    return is_function_of(gate, ULNA_UNARY_SIGMOID, x, 1, 0);
}

/* The next two return the activation's input, or NULL. */
static ulna_tensor *match_product(const ulna_layer *layer, ulna_unary_params *unary)
{
    product found = {.coefficient = 1};
    if (!collect(layer, 0, &found))
        return NULL;
    if (found.count == 1) {
        *unary = (ulna_unary_params){ULNA_UNARY_HARD_SIGMOID, 1.0F / 6, 0.5F};
        return is_near(found.coefficient, 1.0 / 6) ? inside_hard_gate(found.factors[0]) : NULL;
    }
    for (int i = 0; i < found.count; i++)
        if (is_gated(found.coefficient, found.factors[i], found.factors[1 - i], &unary->function))
            return found.factors[i];
    return NULL;
}

static ulna_tensor *match_leaky_relu(const ulna_layer *layer, ulna_unary_params *unary)
{
    for (size_t side = 0; side < 2; side++) {
        const ulna_layer *mul = layer->inputs[1 - side]->producer;
        double slope = 0;
        if (ulna_is_plain_binary(mul, ULNA_BINARY_MUL) &&
            ulna_match_any_scalar(mul, &slope) == layer->inputs[side] && slope > 0 && slope < 1) {
            *unary = (ulna_unary_params){ULNA_UNARY_LEAKY_RELU, (float)slope};
            return layer->inputs[side];
        }
    }
    return NULL;
}

bool ulna_find_activation(ulna_optimizer *run, ulna_layer *layer)
{
    ulna_unary_params unary = {0};
    ulna_tensor *x = is_product(layer)                              ? match_product(layer, &unary)
                     : ulna_is_plain_binary(layer, ULNA_BINARY_MAX) ? match_leaky_relu(layer, &unary)
                                                                    : NULL;
    return x && ulna_is_fp32_or_fp16(x) && x->type == layer->outputs[0]->type &&
           ulna_rewrite(run, layer, layer->name, &ulna_op_unary, &unary, ULNA_TENSORS(x));
}
