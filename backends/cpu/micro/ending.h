/* The last things that kernels do to their results. */
#ifndef ULNA_CPU_MICRO_ENDING_H
#define ULNA_CPU_MICRO_ENDING_H

INLINE vf vf_clamp(vf x, ulna_clamp clamp)
{
    return vf_min(vf_splat(clamp.max), vf_max(vf_splat(clamp.min), x));
}

/* Whether round_plain_steps may stand for round_bounded_steps. */
#ifdef HAS_PLAIN_ROUNDING
INLINE bool is_plain(const ulna_ending *ending, bool stays_small)
{
    const ulna_target *target = &ending->target;
    return stays_small && target->zero_point % 2 == 0 && target->min == INT8_MIN && target->max == INT8_MAX;
}
#else
#define is_plain(ending, stays_small) false
#define round_plain_steps round_bounded_steps
#endif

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
