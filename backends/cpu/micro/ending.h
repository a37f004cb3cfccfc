/* ulna_ending in registers. */
#ifndef ULNA_CPU_MICRO_ENDING_H
#define ULNA_CPU_MICRO_ENDING_H

typedef struct {
    int16_t zero_point;
    vb min, max, flip;
} byte_ending;

INLINE byte_ending byte_ending_of(const ulna_ending *ending)
{
    const ulna_target *target = &ending->target;
    return (byte_ending){(int16_t)target->zero_point, vb_splat(target->min), vb_splat(target->max),
                         vb_splat(ending->flip)};
}

/* ulna_round_steps for four vectors of numbers below 2^31. */
INLINE vb round_bounded_steps(const vf steps[4], const byte_ending *ending)
{
    vi rounded[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        rounded[i] = vf_round(steps[i]);
    return vb_min(vb_max(vb_narrow(rounded, ending->zero_point), ending->min), ending->max) ^ ending->flip;
}

/* The same for any numbers. */
INLINE vb round_steps(const vf steps[4], const byte_ending *ending)
{
    vf bounded[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        bounded[i] = ROUNDING_SATURATES ? steps[i] : (vf)vf_min(vf_splat(INT16_MAX), steps[i]);
    return round_bounded_steps(bounded, ending);
}

INLINE vf vf_clamp(vf x, ulna_clamp clamp)
{
    return vf_min(vf_splat(clamp.max), vf_max(vf_splat(clamp.min), x));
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
