/* The microkernels in this folder are templates, written once over a few SIMD wrappers. A source file in
 * neon/ or x86/ sets LANES, includes this file, defines the wrappers below with intrinsics, and includes the
 * kernels. `vf`, `vi` and `vb` are vectors of float, int32_t and int8_t; their operators are GCC's.
 *
 *   vf vf_fma(a, b, c)                      a * b + c
 *   vf vf_min(bound, x), vf_max(bound, x)   NaN when x is
 *   vf vf_div(a, b), vf_sqrt(x)             correctly rounded
 *   void vf_store_part(p, x, count)         the first `count` lanes, at most all
 *   vi vi_load_bytes(p, vb flip)            LANES bytes, flipped and sign-extended
 *   byte_epilogue byte_epilogue_of(params)  a quantized epilogue, broadcast into registers
 *   vb round_steps(vf x[4], &epilogue)      ulna_round_steps of the four in order, none of them NaN
 *   vb round_bounded_steps(x, &epilogue)    the same for numbers below 2^31
 *   HAS_FAST_ROUNDING                       1 if there are round_small_steps and round_floored_steps
 *   vb vb_min(a, b), vb_max(a, b); vi vi_max(a, b)
 *   void vb_store_part(p, x, first, count)  `count` bytes from quarter `first` on
 *   vb_table vb_load_table(256 bytes), vb vb_look_up(x, &table)
 *
 * Where it has a shorter way than the usual one, it may also define vf_larger, vf_smaller, vf_load_steps,
 * and:
 *
 *   vf vf_quick_div(a, b)                   within a few units in the last place, for b of 1 or more
 *   vf vf_div_by(a, float b)                as vf_div, for quotients that are then rounded to bytes
 *   vf vf_fraction(x), vf_times_exp2(x, n)  x less the nearest integer, 0 for an infinity; x * 2^n
 *   void vb_look_up_each(x, count, &table)  vb_look_up of up to four vectors, in place
 *   void vb_store_three(p, x[3], size)      their elements of `size` bytes, interleaved
 *
 * With HALVES defined, the lanes of `vf` and `vi` have 16 bits. Such a set needs none of the wrappers for
 * bytes; halves.h lists its others.
 */
#ifndef ULNA_CPU_MICRO_VECTOR_H
#define ULNA_CPU_MICRO_VECTOR_H

#include <assert.h>
#include <math.h>
#include <string.h>

#include "backends/cpu/kernels.h"
#include "engine/base/util.h"

/* Tiles are arrays indexed by constants, which stay in registers only if all is inlined and unrolled. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")

#ifdef HALVES
__extension__ typedef _Float16 real;
typedef int16_t real_bits;
#else
typedef float real;
typedef int32_t real_bits;
#endif

enum { VECTOR_BYTES = LANES * sizeof(real) };

typedef real vf __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits vi __attribute__((vector_size(VECTOR_BYTES)));
typedef int8_t vb __attribute__((vector_size(VECTOR_BYTES)));

/* For loads and stores at any address, of memory of any type. */
typedef real vf_in_memory __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

INLINE vf vf_load(const void *p)
{
    return *(const vf_in_memory *)p;
}

INLINE void vf_store(void *p, vf x)
{
    *(vf_in_memory *)p = x;
}

INLINE vf vf_splat(float x)
{
    return (real)x - (vf){0};
}

INLINE vi vi_splat(int32_t x)
{
    return (real_bits)x + (vi){0};
}

INLINE vb vb_splat(int x)
{
    return (int8_t)x + (vb){0};
}

INLINE vf vf_from(vi x)
{
    return __builtin_convertvector(x, vf);
}

INLINE vf vf_select(vi mask, vf yes, vf no)
{
    return (vf)((mask & (vi)yes) | (~mask & (vi)no));
}

INLINE vi vf_is_number(vf x)
{
    return x >= (real)-INFINITY;
}

INLINE vi vi_lane_numbers(void)
{
    vi numbers = {0};
    UNROLLED
    for (int i = 0; i < LANES; i++)
        numbers[i] = (real_bits)i;
    return numbers;
}

/* The lanes from `count` on become `filler`. */
INLINE vf vf_first_lanes(vf x, size_t count, float filler)
{
    return vf_select(vi_lane_numbers() < (real_bits)count, x, vf_splat(filler));
}

/* Lanes of `a` and then of `b`, picked by index. With constant indices GCC makes it one instruction. */
#ifdef __clang__
#define RETURN_SHUFFLED(a, b, indices, count)                                                 \
    __typeof__(a) picked = (a);                                                               \
    for (int i = 0; i < (count); i++)                                                         \
        picked[i] = (indices)[i] < (count) ? (a)[(indices)[i]] : (b)[(indices)[i] - (count)]; \
    return picked
#else
#define RETURN_SHUFFLED(a, b, indices, count) return __builtin_shuffle(a, b, indices)
#endif

INLINE vf vf_shuffle(vf a, vf b, vi indices)
{
    RETURN_SHUFFLED(a, b, indices, LANES);
}

INLINE vb vb_shuffle(vb a, vb b, vb indices)
{
    RETURN_SHUFFLED(a, b, indices, VECTOR_BYTES);
}

/* Neighbouring blocks of `size` lanes change places. */
INLINE vf vf_swap(vf x, int size)
{
    return vf_shuffle(x, x, vi_lane_numbers() ^ (real_bits)size);
}

/* The even or the odd blocks of `size` lanes, from `a` and `b` in turn. */
INLINE vf vf_interleave(vf a, vf b, int size, int odd)
{
    const vi lanes = vi_lane_numbers();
    return vf_shuffle(
        a, b, lanes + vi_splat(odd * size) + (((lanes & vi_splat(size)) != 0) & vi_splat(LANES - size)));
}

#ifdef __arm__
#define HAS_FUSED_FMA 0
#else
#define HAS_FUSED_FMA 1
#endif

/* Hides where a value came from. Otherwise GCC works out every address of a tile ahead of its loop, and keeps
 * them all on the stack. */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))

/* On Arm a copy between registers takes a slot of the multiply pipes, and a load does not. So a value that an
 * instruction overwrites is loaded anew each time: as the code has it, or whenever `partner` is at hand. */
#ifdef __aarch64__
INLINE vf vf_reload(const void *p)
{
    return *(const volatile vf_in_memory *)p;
}

INLINE vf vf_reload_for(const void *p, vf partner)
{
    vf loaded;
    __asm__("ldr %q0, %1" : "=w"(loaded) : "m"(*(const vf_in_memory *)p), "w"(partner));
    return loaded;
}
#else
#define vf_reload vf_load
#define vf_reload_for(p, partner) vf_load(p)
#endif

INLINE int32_t load_word(const void *p)
{
    int32_t word;
    memcpy(&word, p, sizeof word);
    return word;
}

#endif
