/* 8-bit products without the dot-product extension: Cortex-A53, A72 and Armv7. */
#include "backends/cpu/neon/neon.h"

#define QUANTIZED 1
#include "backends/cpu/micro/sums.h"

#ifdef __aarch64__
enum { MAX_VECTORS = 4, INTERLEAVED = 4, INTERLEAVED_ROWS = ULNA_MAX_TILE_ROWS };
#else
enum { MAX_VECTORS = 2, INTERLEAVED = 2, INTERLEAVED_ROWS = 2 }; /* with half the registers */
#define vaddw_high_s16(sum, x) vaddw_s16(sum, vget_high_s16(x))
#endif
#define GEMM_VECTORS MAX_VECTORS
#define GEMM_ROWS(vectors) (MAX_VECTORS == 4 && (vectors) <= 2 ? 8 : 4)

INLINE vb load_unit(const uint8_t *unit)
{
#ifdef __aarch64__
    vb loaded = vcombine_s8(load_half(unit), vdup_n_s8(0));
    IN_ORDER(loaded);
    return loaded;
#else
    return vcombine_s8(load_half(unit), load_half(unit));
#endif
}

/* Repeats a unit's first pair in one half of a register, and its second in the other. */
INLINE vb duplicate_pairs(vb unit)
{
    static const int8x16_t indices = {0, 1, 0, 1, 0, 1, 0, 1, 2, 3, 2, 3, 2, 3, 2, 3};
#ifdef __aarch64__
    vb pairs = vqtbl1q_s8(unit, (uint8x16_t)indices);
    IN_ORDER(pairs);
    return pairs;
#else
    const int8x8_t half = vget_low_s8(unit);
    return vcombine_s8(vtbl1_s8(half, vget_low_s8(indices)), vtbl1_s8(half, vget_high_s8(indices)));
#endif
}

/* The steps of a sum. On 64-bit Arm they are assembly, or GCC copies and spills the sums within the loop. */
#ifdef __aarch64__
#define MULTIPLY_LOW(products, a, b) \
    __asm__ volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(products) : "w"(a), "w"(b))
#define ADD_HIGH(products, a, b) \
    __asm__ volatile("smlal2 %0.8h, %1.16b, %2.16b" : "+w"(products) : "w"(a), "w"(b))
#define ADD_PAIRS(sum, products) __asm__ volatile("sadalp %0.4s, %1.8h" : "+w"(sum) : "w"(products))
#else
#define SET_IN_ORDER(vector, value) \
    do {                            \
        (vector) = (value);         \
        IN_ORDER(vector);           \
    } while (0)
#define MULTIPLY_LOW(products, a, b) SET_IN_ORDER(products, vmull_s8(vget_low_s8(a), vget_low_s8(b)))
#define ADD_HIGH(products, a, b) SET_IN_ORDER(products, vmlal_s8(products, vget_high_s8(a), vget_high_s8(b)))
#define ADD_PAIRS(sum, products) SET_IN_ORDER(sum, vpadalq_s16(sum, products))
#endif

/* Two products fit 16 bits, because no weight is -128. Each of a sum's three instructions waits four cycles
 * for the one before, and a Cortex-A53 does not look ahead, so several sums go through each step together. */
INLINE void multiply_add(vi sums[][ULNA_MAX_PANEL_VECTORS], const vb *pairs, const vb *w, const int rows,
                         const int vectors)
{
    UNROLLED
    for (int first = 0; first < rows * vectors; first += INTERLEAVED) {
        const int end = ULNA_MIN(first + INTERLEAVED, rows * vectors);
        int16x8_t products[INTERLEAVED];
        UNROLLED
        for (int i = first; i < end; i++)
            MULTIPLY_LOW(products[i - first], w[i % vectors], pairs[i / vectors]);
        UNROLLED
        for (int i = first; i < end; i++)
            ADD_HIGH(products[i - first], w[i % vectors], pairs[i / vectors]);
        UNROLLED
        for (int i = first; i < end; i++)
            ADD_PAIRS(sums[i / vectors][i % vectors], products[i - first]);
    }
}

INLINE const uint8_t *gemm_accumulate(gemm_sums sums, const int rows, const int vectors,
                                      const uint8_t *const *input, ptrdiff_t at, ptrdiff_t end,
                                      const uint8_t *weights, gemm_prefetch *ahead)
{
    do {
        vb w[ULNA_MAX_PANEL_VECTORS];
        UNROLLED
        for (int first = 0; first < rows; first += INTERLEAVED_ROWS) {
            const int count = ULNA_MIN(rows - first, INTERLEAVED_ROWS);

            vb pairs[INTERLEAVED_ROWS];
            UNROLLED
            for (int r = 0; r < count; r++)
                pairs[r] = load_unit(input[first + r] + at);
            UNROLLED
            for (int v = 0; v < vectors; v++)
                if (first == 0)
                    w[v] = (vb)vf_load(weights + (size_t)v * VECTOR_BYTES);
            UNROLLED
            for (int r = 0; r < count; r++)
                pairs[r] = duplicate_pairs(pairs[r]);
            multiply_add(sums + first, pairs, w, count, vectors);
        }
        weights += (size_t)vectors * VECTOR_BYTES;
        at += 4;
        prefetch_units(ahead, 1);
    } while (at != end);
    return weights;
}

#include "backends/cpu/micro/gemm.h"

#include "backends/cpu/micro/gemm_blocks.h"

const ulna_gemm_family ulna_neon_gemm_i8 = {
    .name = "gemm_i8_neon",
    .lanes = LANES,
    .max_vectors = MAX_VECTORS,
    .tile_rows = 4,
    .depth = 4,
    .input_size = 1,
    .weight_size = 1,
    .split_units = true,
    .run = gemm_run,
    .run_blocks = gemm_run_blocks,
};

#define DEPTHWISE_FAMILY KERNELS(depthwise_i8)
#define DEPTHWISE_NAME "depthwise_i8_neon"
#define DEPTHWISE_FLIP 0
#define DEPTHWISE_VECTORS 2
#define DEPTHWISE_GROUP 2
#define DEPTHWISE_SPLIT 1

typedef struct {
    int8x8_t upper, lower;
} depthwise_cells;

INLINE depthwise_cells depthwise_load(const uint8_t *const *rows, int count, ptrdiff_t offset, vb flip)
{
    const int8x8_t upper = load_half(rows[0] + offset) ^ vget_low_s8(flip);
    return (depthwise_cells){upper, count > 1 ? load_half(rows[1] + offset) ^ vget_low_s8(flip) : upper};
}

INLINE depthwise_cells depthwise_fill(uint8_t padding)
{
    return (depthwise_cells){vdup_n_s8((int8_t)padding), vdup_n_s8((int8_t)padding)};
}

/* A multiply of bytes makes twice the products of one of 16 bits, and only one pipe multiplies. */
INLINE void depthwise_multiply_rows(vi *sums, depthwise_cells cells, const uint8_t *weights, const int first,
                                    const int end)
{
    /* The nine weights of a 3 x 3 filter stay in registers. Of a larger one GCC would load all ahead, and
     * spill them. */
    const int8x8_t *pair = (const int8x8_t *)weights;
    const volatile int8x8_t *anew = pair;
    const bool stays = MAX_VECTORS == 4 && end - first == 3;
    const int row = first > 0;
    int16x8_t products = vmull_s8(row ? cells.lower : cells.upper, stays ? pair[row] : anew[row]);
    if (first <= 0 && end > 1)
        products = vmlal_s8(products, cells.lower, stays ? pair[1] : anew[1]);
    sums[0] = vaddw_s16(sums[0], vget_low_s16(products));
    sums[1] = vaddw_high_s16(sums[1], products);
    IN_ORDER(sums[0]);
    IN_ORDER(sums[1]);
}

#include "backends/cpu/micro/depthwise.h"
