/* Rounding to bytes on x86: convert, pack with saturation, clamp. It needs vf_round and vb_narrow. */
#ifndef ULNA_CPU_X86_ROUNDING_H
#define ULNA_CPU_X86_ROUNDING_H

#define HAS_FAST_ROUNDING 0

typedef struct {
    int16_t zero_point;
    vb min, max, flip;
} byte_epilogue;

INLINE byte_epilogue byte_epilogue_of(const ulna_epilogue *epilogue)
{
    const ulna_target *target = &epilogue->target;
    return (byte_epilogue){(int16_t)target->zero_point, vb_splat(target->min), vb_splat(target->max),
                           vb_splat(epilogue->flip)};
}

/* ulna_round_steps for four vectors of numbers below 2^31. */
INLINE vb round_bounded_steps(const vf steps[4], const byte_epilogue *epilogue)
{
    vi rounded[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        rounded[i] = vf_round(steps[i]);
    return vb_min(vb_max(vb_narrow(rounded, epilogue->zero_point), epilogue->min), epilogue->max) ^
           epilogue->flip;
}

/* The same for any numbers. */
INLINE vb round_steps(const vf steps[4], const byte_epilogue *epilogue)
{
    vf bounded[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        bounded[i] = vf_min(vf_splat(INT16_MAX), steps[i]);
    return round_bounded_steps(bounded, epilogue);
}

#endif
