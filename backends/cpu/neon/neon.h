/* The vector vocabulary in NEON, for Armv8.0 and for Armv7. */
#ifndef ULNA_CPU_NEON_NEON_H
#define ULNA_CPU_NEON_NEON_H

#include <arm_neon.h>

#include "backends/cpu/neon/families.h"

#define KERNELS(name) ulna_neon_##name
#define KERNELS_NAME "neon"
#define LANES 4
#define ROUNDING_SATURATES 1
#include "backends/cpu/micro/vector.h"

#define vf_min vminq_f32
#define vf_max vmaxq_f32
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

INLINE int8x8_t load_half(const void *p)
{
    return vld1_s8(p);
}

INLINE vi vi_load_bytes(const void *p, vb flip)
{
    return vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)vdup_n_s32(load_word(p)) ^ vget_low_s8(flip))));
}

INLINE vb vb_narrow(const vi x[4], int16_t zero_point)
{
    const int16x8_t low =
        vqaddq_s16(vcombine_s16(vqmovn_s32(x[0]), vqmovn_s32(x[1])), vdupq_n_s16(zero_point));
    const int16x8_t high =
        vqaddq_s16(vcombine_s16(vqmovn_s32(x[2]), vqmovn_s32(x[3])), vdupq_n_s16(zero_point));
    return vcombine_s8(vqmovn_s16(low), vqmovn_s16(high));
}

#ifdef __aarch64__

#define vf_fma(a, b, c) vfmaq_f32(c, a, b)
#define vf_sqrt vsqrtq_f32
#define vf_round vcvtnq_s32_f32

typedef struct {
    uint8x16x4_t quarters[4];
} vb_table;

INLINE vb_table vb_load_table(const uint8_t *table)
{
    return (vb_table){
        {vld1q_u8_x4(table), vld1q_u8_x4(table + 64), vld1q_u8_x4(table + 128), vld1q_u8_x4(table + 192)}};
}

INLINE vb vb_look_up(vb bytes, const vb_table *table)
{
    const uint8x16_t x = (uint8x16_t)bytes;
    uint8x16_t found = vqtbl4q_u8(table->quarters[0], x);
    UNROLLED
    for (int i = 1; i < 4; i++)
        found = vqtbx4q_u8(found, table->quarters[i], x ^ (uint8_t)(64 * i));
    return (vb)found;
}

#else

#define vf_fma(a, b, c) vmlaq_f32(c, a, b)

INLINE vf vf_sqrt(vf x)
{
    return (vf){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
}

/* Armv7 converts only towards zero. Adding 1.5 * 2^23 rounds to even, with the integer in the low bits. */
INLINE vi vf_round(vf x)
{
    const vf rounder = vf_splat(0x1.8p23F);
    return (vi)vaddq_f32(vmaxq_f32(vminq_f32(x, vf_splat(0x1p21F)), vf_splat(-0x1p21F)), rounder) -
           (vi)rounder;
}

typedef const uint8_t *vb_table;

INLINE vb_table vb_load_table(const uint8_t *table)
{
    return table;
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
