/* The SIMD wrappers of micro/vector.h in NEON, for Armv8.0 and for Armv7. */
#ifndef ULNA_CPU_NEON_NEON_H
#define ULNA_CPU_NEON_NEON_H

#include <arm_neon.h>

#include "backends/cpu/neon/families.h"

#define KERNELS(name) ulna_neon_##name
#define KERNELS_NAME "neon"
#define LANES 4
#include "backends/cpu/micro/vector.h"

#include "backends/cpu/neon/order.h"

#define vf_min vminq_f32
#define vf_max vmaxq_f32
#define vf_smaller(a, b) ((vf)vminq_f32(a, b))
#define vf_larger(a, b) ((vf)vmaxq_f32(a, b))
#define vi_max vmaxq_s32
#define vb_min vminq_s8
#define vb_max vmaxq_s8

INLINE vf vf_div(vf a, vf b)
{
    return a / b;
}

INLINE void vb_store_half(void *p, vb x, int index)
{
    typedef int64_t unaligned __attribute__((aligned(1), may_alias));
    *(unaligned *)p = ((int64x2_t)x)[index];
}

INLINE void vb_store_quarter(void *p, vb x, int index)
{
    typedef int32_t unaligned __attribute__((aligned(1), may_alias));
    *(unaligned *)p = ((vi)x)[index];
}

#include "backends/cpu/micro/part_stores.h"

#define vb_store_three neon_store_three
INLINE void neon_store_three(void *p, const vb planes[3], const int size)
{
    const int8x16x3_t bytes = {{planes[0], planes[1], planes[2]}};
    const int16x8x3_t halves = {{(int16x8_t)planes[0], (int16x8_t)planes[1], (int16x8_t)planes[2]}};
    const int32x4x3_t words = {{(vi)planes[0], (vi)planes[1], (vi)planes[2]}};
    if (size == 1)
        vst3q_s8(p, bytes);
    else if (size == 2)
        vst3q_s16(p, halves);
    else
        vst3q_s32(p, words);
}

INLINE int8x8_t load_half(const void *p)
{
    return vld1_s8(p);
}

INLINE vi vi_load_bytes(const void *p, vb flip)
{
    return vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)vdup_n_s32(load_word(p)) ^ vget_low_s8(flip))));
}

/* Adding 1.5 * 2^23 rounds to even and leaves the integer in the low bits; larger numbers keep their order,
 * so they saturate. Armv7 has no conversion that rounds, and a Cortex-A76 has one pipe for it but two for
 * adding. */
#define ROUNDER 0x1.8p23F

#ifndef __aarch64__
#define vqmovn_high_s16(low, x) vcombine_s8(low, vqmovn_s16(x))
#endif

typedef struct {
    vi zero; /* the bits of the sum that is stored as 0 */
    vb min, max, flip;
    int16x8_t zero_point;
} byte_epilogue;

INLINE byte_epilogue byte_epilogue_of(const ulna_epilogue *epilogue)
{
    const ulna_target *target = &epilogue->target;
    return (byte_epilogue){vi_splat(((vi)vf_splat(ROUNDER))[0] - target->zero_point), vb_splat(target->min),
                           vb_splat(target->max), vb_splat(epilogue->flip),
                           vdupq_n_s16((int16_t)target->zero_point)};
}

INLINE vb round_steps(const vf steps[4], const byte_epilogue *epilogue)
{
    int16x4_t halves[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        halves[i] = vqmovn_s32(vqsubq_s32((vi)vaddq_f32(steps[i], vf_splat(ROUNDER)), epilogue->zero));
    const vb bytes =
        vqmovn_high_s16(vqmovn_s16(vcombine_s16(halves[0], halves[1])), vcombine_s16(halves[2], halves[3]));
    return vb_min(vb_max(bytes, epilogue->min), epilogue->max) ^ epilogue->flip;
}

#define round_bounded_steps round_steps

#define HAS_FAST_ROUNDING 1

/* Results that fit 16 bits are narrowed by a shuffle. */
INLINE int16x8_t round_to_i16(vf low, vf high, float rounder)
{
    return vuzpq_s16((int16x8_t)(low + rounder), (int16x8_t)(high + rounder)).val[0];
}

INLINE vb round_small_steps(const vf steps[4], const byte_epilogue *epilogue)
{
    const vb bytes =
        vqmovn_high_s16(vqmovn_s16(round_to_i16(steps[0], steps[1], ROUNDER) + epilogue->zero_point),
                        round_to_i16(steps[2], steps[3], ROUNDER) + epilogue->zero_point);
    return vb_min(vb_max(bytes, epilogue->min), epilogue->max) ^ epilogue->flip;
}

/* Saturation does the clamping. The zero point is added together with ROUNDER: being even, it does not change
 * which way a tie rounds. */
INLINE vb round_floored_steps(const vf steps[4], const byte_epilogue *epilogue)
{
    return vqmovn_high_s16(vqmovn_s16(round_to_i16(steps[0], steps[1], ROUNDER + INT8_MIN)),
                           round_to_i16(steps[2], steps[3], ROUNDER + INT8_MIN)) ^
           epilogue->flip;
}

/* A division holds a pipe for 7 cycles on a Cortex-A76, and for several times that on older cores. */
#define vf_quick_div neon_quick_div
INLINE vf neon_quick_div(vf a, vf b)
{
    const vf rough = vrecpeq_f32(b), near = rough * vrecpsq_f32(rough, b);
    return a * (near * vrecpsq_f32(near, b));
}

typedef const uint8_t *vb_table;

INLINE vb_table vb_load_table(const uint8_t *table)
{
    return table;
}

#ifdef __aarch64__

#define vf_fma(a, b, c) vfmaq_f32(c, a, b)
#define vf_sqrt vsqrtq_f32

/* With the divisor's reciprocal correctly rounded, one correction gives the correctly rounded quotient
 * (Brisebarre, Muller and Raina, 2004). The clamp keeps an infinity out of that, and the test a remainder too
 * small to be a normal float. */
#define vf_div_by neon_div_by
INLINE vf neon_div_by(vf a, float b)
{
    if (!(b > 0x1p-80F && b < 0x1p80F))
        return a / b;
    const vf inverse = vf_splat(1 / b), bounded = vf_min(vf_splat(1024 * b), vf_max(vf_splat(-1024 * b), a));
    const vf rough = bounded * inverse;
    return vf_fma(vfmsq_f32(bounded, rough, vf_splat(b)), inverse, rough);
}

/* Putting an unsigned byte in the low mantissa bits of 2^23 gives the float 2^23 + byte. That saves widening
 * and converting. */
#define vf_load_steps neon_load_steps
INLINE vf neon_load_steps(const uint8_t *p, uint8_t flip, int32_t zero_point)
{
    static const vi indices = {0 - 256, 1 - 256, 2 - 256, 3 - 256};
    const vi bytes = (vi)vqtbl1q_s8((vb)vf_load(p), (uint8x16_t)indices);
    return (vf)(bytes ^ (((vi)vf_splat(0x1p23F))[0] | (flip ^ ULNA_FLIP))) -
           (0x1p23F + (float)(ULNA_FLIP + zero_point));
}

/* GCC does not keep a table's sixteen registers, so each quarter is loaded once for several vectors. */
#define vb_look_up_each neon_look_up_each
INLINE void neon_look_up_each(vb *bytes, const int count, const vb_table *table)
{
    uint8x16_t found[4];
    UNROLLED
    for (int quarter = 0; quarter < 4; quarter++) {
        const uint8x16x4_t entries = vld1q_u8_x4(*table + (ptrdiff_t)64 * quarter);
        UNROLLED
        for (int i = 0; i < count; i++) {
            const uint8x16_t x = (uint8x16_t)bytes[i] ^ (uint8_t)(64 * quarter);
            found[i] = quarter ? vqtbx4q_u8(found[i], entries, x) : vqtbl4q_u8(entries, x);
            IN_ORDER(found[i]);
        }
    }
    UNROLLED
    for (int i = 0; i < count; i++)
        bytes[i] = (vb)found[i];
}

INLINE vb vb_look_up(vb x, const vb_table *table)
{
    neon_look_up_each(&x, 1, table);
    return x;
}

#else

#define vf_fma(a, b, c) vmlaq_f32(c, a, b)

INLINE vf vf_sqrt(vf x)
{
    return (vf){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
}

INLINE vb vb_look_up(vb x, const vb_table *table)
{
    UNROLLED
    for (int i = 0; i < VECTOR_BYTES; i++)
        x[i] = (int8_t)(*table)[(uint8_t)x[i]];
    return x;
}

#endif

#endif
