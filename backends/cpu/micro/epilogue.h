/* What the kernels' epilogues share: clamping, rounding to bytes, and stores of partial vectors. */
#ifndef ULNA_CPU_MICRO_EPILOGUE_H
#define ULNA_CPU_MICRO_EPILOGUE_H

/* For asserts: an epilogue that stores bytes must have been moved into the signed range by its flip. */
static inline bool is_byte_epilogue(const ulna_epilogue *epilogue)
{
    return epilogue->target.min >= INT8_MIN && epilogue->target.max <= INT8_MAX &&
           (epilogue->flip == 0 || epilogue->flip == ULNA_FLIP);
}

INLINE vf vf_clamp(vf x, ulna_clamp clamp)
{
    return vf_min(vf_splat(clamp.max), vf_max(vf_splat(clamp.min), x));
}

/* Whether round_steps_fast gives the same bytes as round_bounded_steps. */
INLINE bool can_round_fast(const ulna_epilogue *epilogue, bool fits_i16)
{
    const ulna_target *target = &epilogue->target;
    return target->zero_point % 2 == 0 && target->min == INT8_MIN && target->max == INT8_MAX && fits_i16 &&
           HAS_FAST_ROUNDING;
}

INLINE vb round_sums(const vf steps[4], const byte_epilogue *epilogue, const bool fast)
{
#if HAS_FAST_ROUNDING
    if (fast)
        return round_steps_fast(steps, epilogue);
#endif
    (void)fast;
    return round_bounded_steps(steps, epilogue);
}

INLINE void vf_store_up_to(void *p, vf x, size_t count)
{
    if (count >= LANES)
        vf_store(p, x);
    else
        vf_store_part(p, x, count);
}

INLINE void vb_store_up_to(void *p, vb x, size_t count)
{
    if (count >= VECTOR_BYTES)
        vf_store(p, (vf)x);
    else
        vb_store_part(p, x, 0, count);
}

#endif
