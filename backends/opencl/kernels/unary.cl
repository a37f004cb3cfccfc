/* The unary functions, by their names in JSON graphs. UNARY picks one for `activate`. */

#define logistic(x) (1.0f / (1.0f + exp(-(x))))
#define elu(x, a, divisor) ((x) < 0.0f ? (a)*expm1((x) / (divisor)) : (x))
#define softplus(x) (AT_LEAST(x, 0.0f) + log1p(exp(-fabs(x))))
#define round_bits(bits) (((bits) + 0x7fffu + ((bits) >> 16 & 1u)) & 0xffff0000u)

// clang-format off
#define unary_clamp        CLAMP(x, a, b)
#define unary_linear       a * x + b
#define unary_abs          fabs(x)
#define unary_neg          -x
#define unary_sign         x > 0.0f ? 1.0f : x < 0.0f ? -1.0f : x
#define unary_floor        floor(x)
#define unary_ceil         ceil(x)
#define unary_round        rint(x)
#define unary_square       x * x
#define unary_sqrt         sqrt(x)
#define unary_rsqrt        1.0f / sqrt(x)
#define unary_reciprocal   1.0f / x
#define unary_exp          exp(x)
#define unary_log          log(x)
#define unary_sin          sin(x)
#define unary_cos          cos(x)
#define unary_erf          erf(x)
#define unary_sigmoid      logistic(x)
#define unary_tanh         tanh(x)
#define unary_scaled_tanh  a * tanh(b * x)
#define unary_leaky_relu   x < 0.0f ? a * x : x
#define unary_elu          elu(x, a, 1.0f)
#define unary_selu         b * elu(x, a, 1.0f)
#define unary_celu         elu(x, a, a)
#define unary_hard_sigmoid CLAMP(a * x + b, 0.0f, 1.0f)
#define unary_hard_swish   x * CLAMP(x + 3.0f, 0.0f, 6.0f) / 6.0f
#define unary_silu         x * logistic(x)
#define unary_mish         x * tanh(softplus(x))
#define unary_gelu         0.5f * x * erfc(-x * M_SQRT1_2_F)
#define unary_gelu_tanh    x * logistic(M_2_SQRTPI_F * M_SQRT2_F * (x + 0.044715f * x * x * x))
#define unary_softplus     softplus(x)
#define unary_softsign     x / (1.0f + fabs(x))
#define unary_tan          tan(x)
#define unary_asin         asin(x)
#define unary_acos         acos(x)
#define unary_atan         atan(x)
#define unary_sinh         sinh(x)
#define unary_cosh         cosh(x)
#define unary_asinh        asinh(x)
#define unary_acosh        acosh(x)
#define unary_atanh        atanh(x)
#define unary_expm1        expm1(x)
#define unary_log1p        log1p(x)
#define unary_round_to_bfloat16 isnan(x) ? x : as_float8(round_bits(as_uint8(x)))
// clang-format on

INLINE float8 activate(float8 x, float a, float b)
{
#ifdef UNARY
    return UNARY;
#else
    return x;
#endif
}
