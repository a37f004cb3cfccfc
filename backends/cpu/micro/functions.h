/* Transcendental functions of vectors, to within a few units in the last place. The polynomials are
 * least-squares fits at Chebyshev nodes. */
#ifndef ULNA_CPU_MICRO_FUNCTIONS_H
#define ULNA_CPU_MICRO_FUNCTIONS_H

#include "backends/cpu/micro/epilogue.h"
#include "backends/cpu/micro/polynomial.h"

#ifndef vf_quick_div
#define vf_quick_div vf_div
#endif

INLINE vf vf_abs(vf x)
{
    return (vf)((vi)x & INT32_MAX);
}

INLINE vf vf_with_sign_of(vf magnitude, vf x)
{
    return (vf)(((vi)magnitude & INT32_MAX) | ((vi)x & INT32_MIN));
}

/* exp(x) is *power * (1 + the result). Below -87.7 the power is 0; x is at most 88.3. */
INLINE vf vf_exp_parts(vf x, vf *power)
{
    static const coefficient fit[] = {ALL(0.00139336435F), ALL(0.00836317557F), ALL(0.041666465F),
                                      ALL(0.16666577F), ALL(0.5F)};
    /* Adding 1.5 * 2^23 rounds, and leaves the biased exponent in the low bits. */
    const vf rounder = vf_splat(0x1.8p23F + 127);
    x = vf_max(vf_splat(-88), x);
    const vf shifted = vf_fma(x, vf_splat(1.44269504F), rounder), n = shifted - rounder;
    const vf r = vf_fma(n, vf_splat(2.12194440e-4F), vf_fma(n, vf_splat(-0.693359375F), x));
    *power = (vf)(((vi)shifted & 0xff) << 23);
    return vf_fma(vf_polynomial(r, fit, ULNA_COUNT(fit)), r * r, r);
}

/* 2^x for x within -0.5..0.5. */
INLINE vf vf_exp2_of_fraction(vf x)
{
    static const coefficient fit[] = {ALL(0.00132647269F), ALL(0.00967151266F), ALL(0.0555073374F),
                                      ALL(0.240222421F),   ALL(0.693146978F),   ALL(1.0F)};
    return vf_polynomial(x, fit, ULNA_COUNT(fit));
}

/* 2^(x * factor) is *power times the result, where that product is within -127..128. At those ends the power
 * is 0 and infinite. It is quicker than the above, and its error grows to 1e-6 toward the ends. */
INLINE vf vf_exp2_factors(vf x, float factor, vf *power)
{
    const vf rounder = vf_splat(0x1.8p23F + 127), shifted = vf_fma(x, vf_splat(factor), rounder);
    *power = (vf)((vi)shifted << 23);
    return vf_exp2_of_fraction(vf_fma(x, vf_splat(factor), rounder - shifted));
}

/* 2^(x * factor), for a positive factor and a product below 128. */
INLINE vf vf_exp2_of_small(vf x, float factor)
{
#ifdef vf_times_exp2
    const vf exponent = x * factor, fraction = vf_fraction(exponent);
    return vf_times_exp2(vf_exp2_of_fraction(fraction), exponent - fraction);
#else
    vf power;
    const vf rest = vf_exp2_factors(vf_max(vf_splat(-127 / factor), x), factor, &power);
    return rest * power;
#endif
}

INLINE vf vf_exp_of_small(vf x)
{
    return vf_exp2_of_small(x, (float)M_LOG2E);
}

INLINE vf vf_expm1_of_small(vf x)
{
    vf power;
    const vf rest = vf_exp_parts(x, &power);
    return vf_fma(rest, power, power - 1);
}

INLINE vf vf_exp(vf x)
{
    vf power;
    const vf rest = vf_exp_parts(vf_min(vf_splat(88), x * 0.5F), &power), root = vf_fma(rest, power, power);
    return root * root;
}

/* y * sigmoid(x) */
INLINE vf vf_gated(vf y, vf x)
{
    vf power;
    const vf factor = vf_exp2_factors(vf_clamp(x, (ulna_clamp){-88.7F, 88}), (float)-M_LOG2E, &power);
    return vf_quick_div(y, vf_fma(factor, power, vf_splat(1)));
}

/* A denormal counts as 0. */
INLINE vf vf_log(vf x)
{
    enum { ROOT_OF_HALF = 0x3f3504f3, FRACTION = 0x7fffff };
    static const coefficient fit[] = {ALL(0.29925569F), ALL(0.39974799F), ALL(0.66666816F), ALL(2.0F)};
    /* x is a power of two times m, which is within a factor of sqrt(2) from 1. */
    const vi offset = (vi)x - ROOT_OF_HALF;
    const vf m = (vf)((offset & FRACTION) + ROOT_OF_HALF), s = vf_div(m - 1, m + 1);
    const vf log =
        vf_fma(vf_from(offset >> 23), vf_splat(0.693147181F), s * vf_polynomial(s * s, fit, ULNA_COUNT(fit)));
    const vf of_small = vf_select(x < 0, vf_splat(NAN), vf_splat(-INFINITY));
    return vf_select(x < 0x1p-126F, of_small, vf_select(x < INFINITY, log, x));
}

INLINE vf vf_softplus(vf x)
{
    const vf small = vf_exp_of_small(-vf_abs(x)), sum = small + 1, rounded_off = small - (sum - 1);
    return vf_max(vf_splat(0), x) + vf_log(sum) + vf_div(rounded_off, sum);
}

/* Halves go to even. */
INLINE vf vf_nearest_integer(vf x)
{
    return vf_select(vf_abs(x) < 0x1p23F, vf_with_sign_of(vf_abs(x) + 0x1p23F - 0x1p23F, x), x);
}

INLINE vf vf_floor(vf x)
{
    const vf nearest = vf_nearest_integer(x);
    return vf_select(nearest > x, nearest - 1, nearest);
}

INLINE vf vf_tanh(vf x)
{
    const vf less_one = vf_expm1_of_small(vf_abs(x) * -2);
    return vf_with_sign_of(vf_quick_div(less_one, less_one + 2), x);
}

/* For x of 0 or more. Past 4, where erfc is below 2e-8, it only keeps falling. */
INLINE vf vf_log_erfc(vf x)
{
    static const coefficient fit[] = {ALL(-1.71073499e-5F), ALL(1.93011201e-4F), ALL(-6.65003202e-4F),
                                      ALL(-1.12319735e-3F), ALL(0.0200836813F),  ALL(-0.103141863F),
                                      ALL(-0.636551621F),   ALL(-1.12838351F)};
    return x * vf_polynomial(vf_min(vf_splat(4), x), fit, ULNA_COUNT(fit));
}

INLINE vf vf_erf(vf x)
{
    return vf_with_sign_of(vf_expm1_of_small(vf_log_erfc(vf_abs(x))), x);
}

/* The fit is of the binary logarithm of the normal distribution's tail, weighted for the result's absolute
 * error, which is 1.3e-7. Past 5.6 the tail only keeps falling. */
INLINE vf vf_gelu(vf x)
{
    static const coefficient fit[] = {ALL(2.65826729e-5F), ALL(-7.11075729e-4F), ALL(0.00788583141F),
                                      ALL(-0.0531053841F), ALL(-0.45900175F),    ALL(-1.1511277F)};
    const vf size = vf_abs(x), slope = vf_polynomial(vf_min(vf_splat(5.6F), size), fit, ULNA_COUNT(fit));
    const vf upper_tail = vf_exp2_of_small(vf_fma(size, slope, vf_splat(-1)), 1);
    return x * vf_select(x < 0, upper_tail, 1 - upper_tail);
}

INLINE vf vf_mish(vf x)
{
    const vf e = vf_exp_of_small(vf_min(vf_splat(20), x)), n = e * (e + 2);
    return x * vf_quick_div(n, n + 2);
}

/* NaN when either is. */
#ifndef vf_larger
INLINE vf vf_larger(vf a, vf b)
{
    return vf_select(vf_is_number(a), vf_max(a, b), a);
}

INLINE vf vf_smaller(vf a, vf b)
{
    return vf_select(vf_is_number(a), vf_min(a, b), a);
}
#endif

#endif
