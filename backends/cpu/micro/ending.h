/* The last things that kernels do to their results. */
#ifndef ULNA_CPU_MICRO_ENDING_H
#define ULNA_CPU_MICRO_ENDING_H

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
