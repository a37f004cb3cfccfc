/* Products of floats in half precision: twice the multiplies in a cycle, and half the weights to fetch. The
 * sums are halves too. The bias, the addend and the output stay FP32. */
#include "backends/cpu/neon/neon.h"

#include "backends/cpu/micro/epilogue.h"
#include "backends/cpu/micro/gemm_contract.h"

enum { HALVES = 8, ROWS = 5, MAX_VECTORS = 4 };

typedef float16x8_t half_sums[ROWS][MAX_VECTORS];

#define MULTIPLY_LANE(lane)                                       \
    weights += (size_t)vectors * VECTOR_BYTES;                    \
    UNROLLED                                                      \
    for (int v = 0; v < vectors; v++) {                           \
        UNROLLED                                                  \
        for (int r = 0; r < rows; r++)                            \
            __asm__ volatile("fmla %0.8h, %1.8h, %2.h[" #lane "]" \
                             : "+w"(sums[r][v])                   \
                             : "w"(w[v]), "x"(values[r]));        \
        w[v] = (float16x8_t)load_weights(weights, v);             \
    }

INLINE const uint8_t *accumulate(half_sums sums, const int rows, const int vectors,
                                 const uint8_t *const *input, ptrdiff_t at, ptrdiff_t end,
                                 const uint8_t *weights)
{
    float16x8_t values[ROWS], w[MAX_VECTORS];
    UNROLLED
    for (int v = 0; v < vectors; v++)
        w[v] = (float16x8_t)load_weights(weights, v);
    for (; at + 8 <= end; at += 8) {
        UNROLLED
        for (int r = 0; r < rows; r++)
            values[r] = (float16x8_t)vf_load(input[r] + at);
        MULTIPLY_LANE(0);
        MULTIPLY_LANE(1);
        MULTIPLY_LANE(2);
        MULTIPLY_LANE(3);
    }
    for (; at < end; at += 2) {
        UNROLLED
        for (int r = 0; r < rows; r++)
            values[r] = (float16x8_t)vf_load(input[r] + at);
        MULTIPLY_LANE(0);
    }
    return weights;
}

INLINE void store_row(const ulna_gemm_args *args, const float16x8_t *sums, size_t at, size_t columns,
                      const int vectors)
{
    const float *bias = args->panel->bias;
    const ulna_clamp clamp = args->epilogue->clamp;
    UNROLLED
    for (size_t column = 0; column < (size_t)vectors * HALVES; column += LANES, at += VECTOR_BYTES) {
        if (column >= columns)
            break;
        const float16x8_t halves = sums[column / HALVES];
        const vf sum = (column % HALVES ? vcvt_high_f32_f16(halves) : vcvt_f32_f16(vget_low_f16(halves))) +
                       vf_load(bias + column);
        vf_store_up_to(args->output + at,
                       vf_clamp(args->addend ? sum + vf_load(args->addend + at) : sum, clamp),
                       columns - column);
    }
}

INLINE void tile(const ulna_gemm_args *args, size_t first, const int rows, const int vectors)
{
    const ulna_panel *panel = args->panel;
    half_sums sums = {{{0}}};
    const uint8_t *input[ROWS], *weights = panel->weights;
    UNROLLED
    for (int r = 0; r < rows; r++)
        input[r] = args->input + args->row_offsets[first + (size_t)r];
    const ulna_segment *s = panel->segments, *end = s + panel->segment_count;
    do {
        weights = accumulate(sums, rows, vectors, input, args->tap_offsets[s->tap],
                             args->tap_offsets[s->tap] + s->size, weights);
        s++;
    } while (s < end);
    UNROLLED
    for (int r = 0; r < rows; r++) {
        const size_t at = (first + (size_t)r) * args->output_stride;
        if (panel->columns == (size_t)vectors * HALVES)
            store_row(args, sums[r], at, (size_t)vectors * HALVES, vectors);
        else
            store_row(args, sums[r], at, panel->columns, vectors);
    }
}

INLINE void tiles(const ulna_gemm_args args, const int vectors)
{
    size_t first = 0;
    for (; first + ROWS <= args.rows; first += ROWS)
        tile(&args, first, ROWS, vectors);
    for (; first < args.rows; first++)
        tile(&args, first, 1, vectors);
}

static void run(const ulna_gemm_args *args)
{
    ASSERT_GEMM_CONTRACT(args, MAX_VECTORS * HALVES, sizeof(float16_t));
    UNROLLED
    for (int vectors = 1; vectors <= MAX_VECTORS; vectors++)
        if (ulna_divide_up(args->panel->columns, HALVES) == (size_t)vectors)
            tiles(*args, vectors);
}

/* FP32 to FP16. `y` may be `x`. */
static void convert(const uint8_t *x, uint8_t *y, size_t count, uint8_t flip)
{
    (void)flip;
    for (size_t i = 0; i < count; i += HALVES) {
        const float16x8_t halves =
            vcvt_high_f16_f32(vcvt_f16_f32(vf_load(x + 4 * i)), vf_load(x + 4 * i + VECTOR_BYTES));
        vb_store_up_to(y + 2 * i, (vb)halves, 2 * (count - i));
    }
}

const ulna_gemm_family ulna_half_gemm_f16 = {
    .name = "gemm_f16_neon",
    .lanes = HALVES,
    .max_vectors = MAX_VECTORS,
    .tile_rows = ROWS,
    .depth = 1,
    .input_size = 2,
    .weight_size = 2,
    .run = run,
    .convert = convert,
};
