#include "backends/reference/arithmetic.h"

#include "backends/reference/values.h"

static double floor_mod(double a, double b)
{
    const double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double square(double x)
{
    return x * x;
}

/* One operation on FP32 values gives the same bits when it is done in FP64 and then rounded. So this serves
 * both precisions, by rounding as `y` would between two operations. */
static double combine_reals(ulna_binary_function function, double a, double b, const ulna_tensor *y)
{
    // clang-format off
    switch (function) {
    case ULNA_BINARY_ADD:                return a + b;
    case ULNA_BINARY_SUB:                return a - b;
    case ULNA_BINARY_MUL:                return a * b;
    case ULNA_BINARY_DIV:                return a / b;
    case ULNA_BINARY_MAX:                return a > b || isnan(a) ? a : b;
    case ULNA_BINARY_MIN:                return a < b || isnan(a) ? a : b;
    case ULNA_BINARY_SQUARED_DIFFERENCE: return square(ulna_rounded_like(y, a - b));
    case ULNA_BINARY_PRELU:              return a < 0 ? a * b : a;
    case ULNA_BINARY_POW:                return pow(a, b);
    case ULNA_BINARY_FLOOR_DIV:          return floor(ulna_rounded_like(y, a / b));
    case ULNA_BINARY_FLOOR_MOD:          return floor_mod(a, b);
    default:                             return fmod(a, b);
    }
    // clang-format on
}

static bool test(ulna_binary_function function, bool less, bool equal, bool greater)
{
    // clang-format off
    switch (function) {
    case ULNA_BINARY_EQUAL:      return equal;
    case ULNA_BINARY_LESS:       return less;
    case ULNA_BINARY_LESS_EQUAL: return less || equal;
    case ULNA_BINARY_GREATER:    return greater;
    case ULNA_BINARY_GREATER_EQUAL: return greater || equal;
    default:                     return !equal;
    }
    // clang-format on
}

/* A negative exponent gives the truncated reciprocal. */
static uint64_t power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint64_t result = 1, factor = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, factor *= factor)
        if (bits & 1)
            result *= factor;
    return result;
}

static uint64_t divide(ulna_binary_function function, int64_t a, int64_t b)
{
    /* The most negative number over -1 would trap. */
    const uint64_t quotient = b == -1 ? -(uint64_t)a : (uint64_t)(a / b);
    const int64_t rest = b == -1 ? 0 : a % b;
    const bool floors = rest && (rest < 0) != (b < 0);
    if (function == ULNA_BINARY_DIV)
        return quotient;
    if (function == ULNA_BINARY_FLOOR_DIV)
        return floors ? quotient - 1 : quotient;
    return (uint64_t)(function == ULNA_BINARY_FLOOR_MOD && floors ? rest + b : rest);
}

static bool divides_by_zero(ulna_binary_function function, int64_t a, int64_t b)
{
    if (function == ULNA_BINARY_POW)
        return a == 0 && b < 0;
    return b == 0 && (function == ULNA_BINARY_DIV ||
                      (function >= ULNA_BINARY_FLOOR_DIV && function <= ULNA_BINARY_MOD));
}

static uint64_t combine_integers(ulna_binary_function function, int64_t a, int64_t b)
{
    const uint64_t u = (uint64_t)a, v = (uint64_t)b;
    // clang-format off
    switch (function) {
    case ULNA_BINARY_ADD:                return u + v;
    case ULNA_BINARY_SUB:                return u - v;
    case ULNA_BINARY_MUL:                return u * v;
    case ULNA_BINARY_MAX:                return a > b ? u : v;
    case ULNA_BINARY_MIN:                return a < b ? u : v;
    case ULNA_BINARY_SQUARED_DIFFERENCE: return (u - v) * (u - v);
    case ULNA_BINARY_PRELU:              return a < 0 ? u * v : u;
    case ULNA_BINARY_POW:                return power(a, b);
    case ULNA_BINARY_AND:
    case ULNA_BINARY_BIT_AND:            return u & v;
    case ULNA_BINARY_OR:
    case ULNA_BINARY_BIT_OR:             return u | v;
    case ULNA_BINARY_BIT_XOR:            return u ^ v;
    case ULNA_BINARY_SHIFT_LEFT:         return v < 64 ? u << v : 0;
    case ULNA_BINARY_SHIFT_RIGHT:        return (uint64_t)(a >> ULNA_MIN(v, 63));
    default: return function < ULNA_BINARY_EQUAL ? divide(function, a, b) : test(function, a < b, a == b, b < a);
    }
    // clang-format on
}

ulna_arithmetic ulna_arithmetic_of(ulna_binary_params params, const ulna_tensor *a, const ulna_tensor *b,
                                   const ulna_tensor *y)
{
    const unsigned exact = ULNA_INTEGERS | ULNA_BOOLS;
    return (ulna_arithmetic){.params = params,
                             .a = a,
                             .b = b,
                             .y = y,
                             .is_exact = ulna_holds(a, exact) && ulna_holds(b, exact) && ulna_holds(y, exact),
                             .inverse_scale = ulna_inverse_scale(y),
                             .target = ulna_target_of(y, params.clamp)};
}

ulna_status ulna_arithmetic_apply(const ulna_arithmetic *arithmetic, size_t i, size_t j, size_t k,
                                  ulna_error *err)
{
    const ulna_binary_function function = arithmetic->params.function;
    const ulna_clamp clamp = arithmetic->params.clamp;
    const ulna_tensor *y = arithmetic->y;
    if (arithmetic->is_exact) {
        const int64_t a = ulna_integer_at(arithmetic->a, i), b = ulna_integer_at(arithmetic->b, j);
        ULNA_REQUIRE(!divides_by_zero(function, a, b), err, "an integer is divided by 0");
        ulna_store_integer(y, k, combine_integers(function, a, b), clamp);
        return ULNA_OK;
    }
    const double a = ulna_double_at(arithmetic->a, i), b = ulna_double_at(arithmetic->b, j);
    if (function >= ULNA_BINARY_EQUAL) {
        ulna_set_integer(y->type, y->data, k, test(function, a < b, a == b, b < a));
    } else if (ulna_is_quantized(y)) {
        const float steps = (float)combine_reals(function, a, b, y) * arithmetic->inverse_scale;
        ulna_set_integer(y->type, y->data, k, ulna_round_steps(steps, arithmetic->target));
    } else if (function == ULNA_BINARY_POW && !ulna_types[y->type].is_float) {
        /* An integer to a float's power needs more digits than fp32 has. */
        const double base = ulna_steps_at(arithmetic->a, i) * ulna_scale_of(arithmetic->a, 0);
        ulna_set_number(y->type, y->data, k, ulna_clamped(pow(base, b), clamp));
    } else {
        ulna_set_double(y, y->data, k, ulna_clamped(combine_reals(function, a, b, y), clamp));
    }
    return ULNA_OK;
}
