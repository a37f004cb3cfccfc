/* gemm_accumulate for the Cortex-A55, which runs a load of 64 bits beside a multiply but stalls for one of
 * 128. So a vector of weights comes in three steps, each behind a multiply: its low half, its high half into
 * a general register, and that into place. Rows are loaded two units at a time. All are loaded as soon as
 * their registers are free, so the last ones lie past the segment's end.
 *
 * The family defines GEMM_BY_LANE, as for gemm_broadcast.h, which is this loop's plain form. */
#ifndef ULNA_CPU_NEON_SPLIT_LOADS_H
#define ULNA_CPU_NEON_SPLIT_LOADS_H

enum { UNIT_BYTES = 4, TWO_UNITS = 2 * UNIT_BYTES, HALF_BYTES = VECTOR_BYTES / 2 };

typedef uint64_t half_in_memory __attribute__((aligned(1), may_alias));

INLINE vsum load_low_half(const uint8_t *p)
{
    vsum loaded;
    __asm__ volatile("ldr %d0, %1" : "=w"(loaded) : "m"(*(const half_in_memory *)p));
    return loaded;
}

typedef struct {
    vsum units[ULNA_MAX_TILE_ROWS], weights[ULNA_MAX_PANEL_VECTORS];
} operands;

/* What runs behind the multiply of row `r` and vector `v`: a step in reloading the vector before it. */
INLINE void load_behind(operands *next, uint64_t *high, const uint8_t *weights, const int r, const int v,
                        const int rows, const int vectors)
{
    const int before = (v + vectors - 1) % vectors;
    const uint8_t *from = weights + (size_t)(v + vectors - 1) * VECTOR_BYTES;
    /* A short tile has no time to wait for the high half. */
    const bool splits = rows > 3;
    if (r == 0)
        next->weights[before] = splits ? load_low_half(from) : (vsum)load_weights(from, 0);
    if (splits && r == 1)
        __asm__ volatile("ldr %0, %1" : "=r"(*high) : "m"(*(const half_in_memory *)(from + HALF_BYTES)));
    if (splits && r == rows - 1)
        __asm__ volatile("ins %0.d[1], %1" : "+w"(next->weights[before]) : "r"(*high));
}

/* One unit of each row. After the second of a pair, the next pair is loaded from `next_at`. */
INLINE void multiply_unit(gemm_sums sums, operands *of, const uint8_t *weights, const uint8_t *const *input,
                          ptrdiff_t next_at, const int lane, const int rows, const int vectors)
{
    if (vectors == 1)
        of->weights[0] = (vsum)load_weights(weights, 0);
    UNROLLED
    for (int v = 0; v < vectors; v++) {
        uint64_t high = 0;
        UNROLLED
        for (int r = 0; r < rows; r++) {
            if (lane == 0)
                GEMM_BY_LANE(sums[r][v], of->weights[v], of->units[r], 0);
            else
                GEMM_BY_LANE(sums[r][v], of->weights[v], of->units[r], 1);
            if (vectors > 1)
                load_behind(of, &high, weights, r, v, rows, vectors);
            if (lane == 1 && v == vectors - 1)
                of->units[r] = load_low_half(input[r] + next_at);
        }
    }
}

INLINE const uint8_t *gemm_accumulate(gemm_sums sums, const int rows, const int vectors,
                                      const uint8_t *const *input, ptrdiff_t at, ptrdiff_t end,
                                      const uint8_t *weights, gemm_prefetch *ahead)
{
    const size_t step = (size_t)vectors * VECTOR_BYTES;
    operands of;
    UNROLLED
    for (int r = 0; r < rows; r++)
        of.units[r] = load_low_half(input[r] + at);
    UNROLLED
    for (int v = 0; v < vectors - 1; v++)
        of.weights[v] = (vsum)load_weights(weights, v);
    for (const ptrdiff_t last = end - TWO_UNITS; at <= last; weights += 2 * step) {
        at += TWO_UNITS;
        OPAQUE(at);
        prefetch_units(ahead, 2);
        multiply_unit(sums, &of, weights, input, at, 0, rows, vectors);
        multiply_unit(sums, &of, weights + step, input, at, 1, rows, vectors);
    }
    if (at == end)
        return weights;
    multiply_unit(sums, &of, weights, input, at, 0, rows, vectors);
    return weights + step;
}

#endif
