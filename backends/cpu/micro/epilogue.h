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

/* Whether each side of a clamp does anything. By their bits, so that the tests hold no vector register. */
INLINE bool has_floor(const ulna_clamp *clamp)
{
    return load_word(&clamp->min) != load_word(&(float){-INFINITY});
}

INLINE bool has_ceiling(const ulna_clamp *clamp)
{
    return load_word(&clamp->max) != load_word(&(float){INFINITY});
}

/* A kernel has code of its own for each of these; for bytes, where the set has fast rounding. */
typedef enum {
    ANY_EPILOGUE,
    FAST_EPILOGUE,    /* whole vectors: of floats with nothing to do, or of sums that are bounded */
    FLOORED_EPILOGUE, /* and a clamp of floats, or a ReLU that fills the range of bytes, as most do */
} epilogue_kind;

INLINE epilogue_kind kind_of_bytes(const ulna_epilogue *epilogue, bool is_bounded)
{
    if (!is_bounded || !HAS_FAST_ROUNDING)
        return ANY_EPILOGUE;
    if (!HAS_FUSED_FMA)
        return FAST_EPILOGUE;
    const ulna_target *target = &epilogue->target;
    return target->zero_point == INT8_MIN && target->min == INT8_MIN && target->max == INT8_MAX
               ? FLOORED_EPILOGUE
               : FAST_EPILOGUE;
}

INLINE void vf_store_up_to(void *p, vf x, size_t count)
{
    if (count >= LANES)
        vf_store(p, x);
    else
        vf_store_part(p, x, count);
}

#ifndef HALVES

/* A floored kernel starts each sum at the bits of 2^23, and so ends with the float 2^23 + sum: no conversion
 * is needed. Taking 2^23 * scale off the product is exact, so a fused multiply-add rounds as the plain
 * product does. A negative sum comes out halved, and is floored all the same. */
typedef struct {
    vf starts[ULNA_MAX_PANEL_VECTORS], offsets[ULNA_MAX_PANEL_VECTORS];
} floored_terms;

INLINE void set_floored_terms(floored_terms *terms, const void *bias, const void *scales, const int vectors)
{
    UNROLLED
    for (int v = 0; v < vectors; v++) {
        terms->starts[v] = (vf)((vi)vf_load((const vf *)bias + v) + (vi)vf_splat(0x1p23F));
        terms->offsets[v] = vf_load((const vf *)scales + v) * -0x1p23F;
    }
}

/* `offset` is read only by a floored kernel. */
INLINE vf steps_of_sums(vi sums, vf scale, const vf *offset, const epilogue_kind kind)
{
    if (kind != FLOORED_EPILOGUE)
        return vf_from(sums) * scale;
    return vf_fma((vf)sums, scale, vf_reload_for(offset, (vf)sums));
}

INLINE vb round_sums(const vf steps[4], const byte_epilogue *epilogue, const epilogue_kind kind)
{
#if HAS_FAST_ROUNDING
    if (kind != ANY_EPILOGUE)
        return kind == FLOORED_EPILOGUE ? round_floored_steps(steps, epilogue)
                                        : round_small_steps(steps, epilogue);
#endif
    (void)kind;
    return round_bounded_steps(steps, epilogue);
}

INLINE void vb_store_up_to(void *p, vb x, size_t count)
{
    if (count >= VECTOR_BYTES)
        vf_store(p, (vf)x);
    else
        vb_store_part(p, x, 0, count);
}

#endif

#endif
