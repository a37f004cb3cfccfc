/* The GEMM microkernel. It holds a tile of sums in registers, a few rows by the panel's width, starts them
 * at the bias, adds each segment's products, and applies the epilogue. Whole tiles come first, then half
 * tiles and a single row for what is left. A family is a source file that includes sums.h and defines:
 *
 *   GEMM_VECTORS     the widest panel
 *   GEMM_ROWS(v)     the rows of a tile that is v vectors wide
 *   gemm_accumulate  adds one segment to a tile's sums, and returns the next segment's weights
 *   GEMM_UNIT_BYTES  optional: the bytes of input in a unit, if not 4
 *   GEMM_EXCHANGE    optional: permutes the sums into the order that gemm_accumulate needs, and back
 */
#include "backends/cpu/micro/gemm_contract.h"
#include "backends/cpu/micro/gemm_store.h"

#ifndef GEMM_UNIT_BYTES
#define GEMM_UNIT_BYTES 4
#endif

#ifndef GEMM_EXCHANGE
#define GEMM_EXCHANGE(sums, rows, vectors)
#endif

INLINE void gemm_tile(const ulna_gemm_args *args, const ulna_panel *panel, gemm_prefetch *ahead, size_t first,
                      size_t valid, const int rows, const int vectors, const bool fast)
{
    gemm_sums sums;
    const uint8_t *input[ULNA_MAX_TILE_ROWS];
    UNROLLED
    for (int r = 0; r < rows; r++)
        input[r] = args->input + args->row_offsets[first + ((size_t)r < valid ? (size_t)r : 0)];
    const vf *bias = panel->bias;
    UNROLLED
    for (int r = 0; r < rows + rows % 2; r++) {
        FORCE_RELOAD(bias);
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[r][v] = (vsum)vf_load(bias + v);
    }
    GEMM_EXCHANGE(sums, rows, vectors);
    if (!QUANTIZED && args->addend) {
        UNROLLED
        for (int r = 0; r < rows; r++) {
            UNROLLED
            for (int line = 0; line < vectors * VECTOR_BYTES; line += ULNA_ALIGNMENT)
                __builtin_prefetch(args->addend + (first + (size_t)r) * args->output_stride + line);
        }
    }
    const uint8_t *weights = panel->weights;
    const ulna_segment *s = panel->segments, *end = s + panel->segment_count;
    do {
        const ptrdiff_t from = (ptrdiff_t)args->tap_offsets[s->tap] + s->start;
        weights = gemm_accumulate(sums, rows, vectors, input, from, from + s->size, weights, ahead);
        s++;
    } while (s < end);
    GEMM_EXCHANGE(sums, rows, vectors);
    gemm_store(args, panel, sums, first, valid, rows, vectors, fast);
}

INLINE void gemm_panel(const ulna_gemm_args *args, const int vectors)
{
    const int rows = GEMM_ROWS(vectors), half = (rows + 1) / 2;
    const ulna_panel *panel = args->panel;
    gemm_prefetch ahead = {
        (uintptr_t)args->next_weights,
        ULNA_MIN((size_t)vectors * VECTOR_BYTES / ulna_divide_up(args->rows, (size_t)rows), ULNA_ALIGNMENT)};
    size_t first = 0;
    if (QUANTIZED && !args->raw_sums && panel->columns == (size_t)vectors * LANES &&
        can_round_fast(args->epilogue, panel->fits_i16)) {
        /* Local copies cannot alias the output, so the compiler keeps their fields in registers. */
        const ulna_epilogue epilogue = *args->epilogue;
        const ulna_panel own_panel = *panel;
        ulna_gemm_args own_args = *args;
        own_args.epilogue = &epilogue;
        for (; first + (size_t)rows <= own_args.rows; first += (size_t)rows)
            gemm_tile(&own_args, &own_panel, &ahead, first, (size_t)rows, rows, vectors, true);
    }
    for (; first + (size_t)rows <= args->rows; first += (size_t)rows)
        gemm_tile(args, panel, &ahead, first, (size_t)rows, rows, vectors, false);
    for (; first + 1 < args->rows; first += (size_t)half)
        gemm_tile(args, panel, &ahead, first, args->rows - first, half, vectors, false);
    if (first < args->rows)
        gemm_tile(args, panel, &ahead, first, 1, 1, vectors, false);
}

/* A function for each width keeps the register allocator's problem small. */
#define GEMM_OF_WIDTH(vectors)                                                             \
    __attribute__((noinline)) static void gemm_width_##vectors(const ulna_gemm_args *args) \
    {                                                                                      \
        if ((vectors) <= GEMM_VECTORS)                                                     \
            gemm_panel(args, vectors);                                                     \
    }
GEMM_OF_WIDTH(1)
GEMM_OF_WIDTH(2)
GEMM_OF_WIDTH(3)
GEMM_OF_WIDTH(4)
GEMM_OF_WIDTH(5)
GEMM_OF_WIDTH(6)

static void gemm_run(const ulna_gemm_args *args)
{
    static void (*const widths[ULNA_MAX_PANEL_VECTORS])(const ulna_gemm_args *) = {
        gemm_width_1, gemm_width_2, gemm_width_3, gemm_width_4, gemm_width_5, gemm_width_6};
    ASSERT_GEMM_CONTRACT(args, GEMM_VECTORS * LANES, GEMM_UNIT_BYTES);
    assert(!QUANTIZED || !args->addend);
    assert(!QUANTIZED || args->raw_sums || (args->panel->scales && is_byte_epilogue(args->epilogue)));
    widths[(args->panel->columns - 1) / LANES](args);
}
