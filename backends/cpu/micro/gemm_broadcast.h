/* gemm_accumulate for a unit of four bytes that is broadcast from memory. The family defines:
 *
 *   gemm_multiply_add(sum, weights, unit)
 *   GEMM_BY_LANE(sum, weights, units, lane)  optional: the same with one of four units in a register
 */
#include "backends/cpu/micro/gemm_store.h"

INLINE const uint8_t *gemm_accumulate(gemm_sums sums, const int rows, const int vectors,
                                      const uint8_t *const *input, ptrdiff_t at, ptrdiff_t end,
                                      const uint8_t *weights, gemm_prefetch *ahead)
{
    vsum w[ULNA_MAX_PANEL_VECTORS];
#ifdef GEMM_BY_LANE
#define GEMM_LANE(lane)                                                              \
    UNROLLED                                                                         \
    for (int v = 0; v < vectors; v++)                                                \
        w[v] = (vsum)vf_load(weights + (size_t)((lane)*vectors + v) * VECTOR_BYTES); \
    UNROLLED                                                                         \
    for (int r = 0; r < rows; r++)                                                   \
        UNROLLED                                                                     \
    for (int v = 0; v < vectors; v++)                                                \
        sums[r][v] = GEMM_BY_LANE(sums[r][v], w[v], units[r], lane);

    for (; at + 16 <= end; at += 16, weights += (size_t)vectors * 4 * VECTOR_BYTES) {
        vsum units[ULNA_MAX_TILE_ROWS];
        UNROLLED
        for (int r = 0; r < rows; r++)
            units[r] = (vsum)vf_load(input[r] + at);
        prefetch_units(ahead, 4);
        GEMM_LANE(0)
        GEMM_LANE(1)
        GEMM_LANE(2)
        GEMM_LANE(3)
    }
    if (at == end)
        return weights;
#endif
    do {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            w[v] = (vsum)vf_load(weights + (size_t)v * VECTOR_BYTES);
        UNROLLED
        for (int r = 0; r < rows; r++) {
            const vsum unit = vsum_repeat(input[r] + at);
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[r][v] = gemm_multiply_add(sums[r][v], w[v], unit);
        }
        weights += (size_t)vectors * VECTOR_BYTES;
        at += 4;
        prefetch_units(ahead, 1);
    } while (at != end);
    return weights;
}
