/* The functions of the unary layer. unary.c includes this file once for each float type, with REAL as the
 * type and TYPED(name) as a name of that type's own. <tgmath.h> picks the C library's function for the type.
 */
#include <tgmath.h>

#include "engine/graph/element.h"
#include "engine/layers/unary.h"

/* NaN passes through. */
static REAL TYPED(clamp)(REAL x, REAL min, REAL max)
{
    const REAL raised = x < min ? min : x;
    return raised > max ? max : raised;
}

static REAL TYPED(sigmoid)(REAL x)
{
    return x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x));
}

static REAL TYPED(softplus)(REAL x)
{
    return x > 0 ? x + log1p(exp(-x)) : log1p(exp(x));
}

static REAL TYPED(sign)(REAL x)
{
    return x > 0 ? 1 : x < 0 ? -1 : x;
}

static REAL TYPED(elu)(REAL x, REAL a, REAL divisor)
{
    return x < 0 ? a * expm1(x / divisor) : x;
}

static REAL TYPED(apply)(const ulna_unary_params *params, REAL x)
{
    const REAL a = params->a, b = params->b;
    // clang-format off
    switch (params->function) {
    case ULNA_UNARY_CLAMP:        return TYPED(clamp)(x, a, b);
    case ULNA_UNARY_LINEAR:       return a * x + b;
    case ULNA_UNARY_ABS:          return fabs(x);
    case ULNA_UNARY_NEG:          return -x;
    case ULNA_UNARY_SIGN:         return TYPED(sign)(x);
    case ULNA_UNARY_FLOOR:        return floor(x);
    case ULNA_UNARY_CEIL:         return ceil(x);
    case ULNA_UNARY_ROUND:        return rint(x);
    case ULNA_UNARY_SQUARE:       return x * x;
    case ULNA_UNARY_SQRT:         return sqrt(x);
    case ULNA_UNARY_RSQRT:        return 1 / sqrt(x);
    case ULNA_UNARY_RECIPROCAL:   return 1 / x;
    case ULNA_UNARY_EXP:          return exp(x);
    case ULNA_UNARY_LOG:          return log(x);
    case ULNA_UNARY_SIN:          return sin(x);
    case ULNA_UNARY_COS:          return cos(x);
    case ULNA_UNARY_ERF:          return erf(x);
    case ULNA_UNARY_SIGMOID:      return TYPED(sigmoid)(x);
    case ULNA_UNARY_TANH:         return tanh(x);
    case ULNA_UNARY_SCALED_TANH:  return a * tanh(b * x);
    case ULNA_UNARY_LEAKY_RELU:   return x < 0 ? a * x : x;
    case ULNA_UNARY_ELU:          return TYPED(elu)(x, a, 1);
    case ULNA_UNARY_SELU:         return b * TYPED(elu)(x, a, 1);
    case ULNA_UNARY_CELU:         return TYPED(elu)(x, a, a);
    case ULNA_UNARY_HARD_SIGMOID: return TYPED(clamp)(a * x + b, 0, 1);
    case ULNA_UNARY_HARD_SWISH:   return x * TYPED(clamp)(x + 3, 0, 6) / 6;
    case ULNA_UNARY_SILU:         return x * TYPED(sigmoid)(x);
    case ULNA_UNARY_MISH:         return x * tanh(TYPED(softplus)(x));
    case ULNA_UNARY_GELU:         return (REAL)0.5 * x * erfc(-x * (REAL)M_SQRT1_2);
    case ULNA_UNARY_GELU_TANH:    return x * TYPED(sigmoid)((REAL)(M_2_SQRTPI * M_SQRT2) * (x + (REAL)0.044715 * x * x * x));
    case ULNA_UNARY_SOFTPLUS:     return TYPED(softplus)(x);
    case ULNA_UNARY_SOFTSIGN:     return x / (1 + fabs(x));
    case ULNA_UNARY_TAN:          return tan(x);
    case ULNA_UNARY_ASIN:         return asin(x);
    case ULNA_UNARY_ACOS:         return acos(x);
    case ULNA_UNARY_ATAN:         return atan(x);
    case ULNA_UNARY_SINH:         return sinh(x);
    case ULNA_UNARY_COSH:         return cosh(x);
    case ULNA_UNARY_ASINH:        return asinh(x);
    case ULNA_UNARY_ACOSH:        return acosh(x);
    case ULNA_UNARY_ATANH:        return atanh(x);
    case ULNA_UNARY_EXPM1:        return expm1(x);
    case ULNA_UNARY_LOG1P:        return log1p(x);
    case ULNA_UNARY_ROUND_TO_BFLOAT16: return ulna_round_to_bfloat16((float)x);
    case ULNA_UNARY_NOT:          return (REAL)(x == 0);
    case ULNA_UNARY_IS_NAN:       return (REAL)(isnan(x) != 0);
    case ULNA_UNARY_IS_INF:       return (REAL)(isinf(x) != 0);
    }
    // clang-format on
    return x;
}
