/* The last things that kernels do to their results. */
#ifndef ULNA_CPU_MICRO_ENDING_H
#define ULNA_CPU_MICRO_ENDING_H

INLINE vf vf_clamp(vf x, ulna_clamp clamp)
{
    return vf_min(vf_splat(clamp.max), vf_max(vf_splat(clamp.min), x));
}

/* Whether round_plain_steps may stand for round_bounded_steps. */
INLINE bool is_plain(const ulna_ending *ending, bool stays_small)
{
    const ulna_target *target = &ending->target;
    return target->zero_point % 2 == 0 && target->min == INT8_MIN && target->max == INT8_MAX && stays_small &&
           HAS_PLAIN_ROUNDING;
}

INLINE vb round_sums(const vf steps[4], const byte_ending *ending, const bool plain)
{
#if HAS_PLAIN_ROUNDING
    if (plain)
        return round_plain_steps(steps, ending);
#endif
    (void)plain;
    return round_bounded_steps(steps, ending);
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
