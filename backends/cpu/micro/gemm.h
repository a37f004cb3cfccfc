/* The GEMM microkernel. It holds a tile of sums in registers, a few rows by the panel's width, starts them
 * at the bias, adds each segment's products, and applies the epilogue. Whole tiles come first, then half
 * tiles and a single row for what is left. A family is a source file that includes sums.h and defines:
 *
 *   GEMM_VECTORS     the widest panel
 *   GEMM_ROWS(v)     the rows of a tile that is v vectors wide
 *   gemm_accumulate  adds one segment to a tile's sums, and returns the next segment's weights
 *   GEMM_UNIT_BYTES  optional: the bytes of input in a unit, if not a lane's
 *   GEMM_EXCHANGE    optional: permutes the sums into the order that gemm_accumulate needs, and back
 */
#include "backends/cpu/micro/gemm_contract.h"
#include "backends/cpu/micro/gemm_store.h"

#ifndef GEMM_UNIT_BYTES
#define GEMM_UNIT_BYTES sizeof(real)
#endif

/* Sums are exchanged between pairs of rows, so then an odd tile has a row more. */
#ifdef GEMM_EXCHANGE
#define GEMM_SUM_ROWS(rows) ((rows) + (rows) % 2)
#else
#define GEMM_EXCHANGE(sums, rows, vectors)
#define GEMM_SUM_ROWS(rows) (rows)
#endif

/* What all tiles of a call share. It is worked out once, as each tile would otherwise begin by waiting for a
 * chain of loads. */
typedef struct {
    ptrdiff_t first_from, first_end; /* of the first segment, in a row */
    const vf *offsets;               /* for FLOORED_EPILOGUE */
    gemm_prefetch ahead;
} gemm_call;

#ifdef HALVES
#include "backends/cpu/micro/gemm_long_sums.h"
#else
INLINE void gemm_add_segments(gemm_sums sums, const int rows, const int vectors, const uint8_t *const *input,
                              const int32_t *tap_offsets, const ulna_panel *panel, gemm_call *call)
{
    const uint8_t *weights = panel->weights;
    const ulna_segment *s = panel->segments, *last = s + panel->segment_count - 1;
    for (ptrdiff_t from = call->first_from, end = call->first_end;; end = from + s->size) {
        weights = gemm_accumulate(sums, rows, vectors, input, from, end, weights, &call->ahead);
        if (s++ == last)
            break;
        from = (ptrdiff_t)tap_offsets[s->tap] + s->start;
    }
}
#endif

INLINE void gemm_tile(const ulna_gemm_args *args, const ulna_panel *panel, gemm_call *call, size_t first,
                      size_t valid, const int rows, const int vectors, const epilogue_kind kind)
{
    gemm_sums sums;
    const uint8_t *input[ULNA_MAX_TILE_ROWS];
    UNROLLED
    for (int r = 0; r < rows; r++)
        input[r] = args->input + args->row_offsets[first + ((size_t)r < valid ? (size_t)r : 0)];
    const vf *bias = panel->bias;
    UNROLLED
    for (int r = 0; r < GEMM_SUM_ROWS(rows); r++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[r][v] = (vsum)vf_reload(bias + v);
    }
    GEMM_EXCHANGE(sums, rows, vectors);
    if (!QUANTIZED && kind == ANY_EPILOGUE && args->addend) {
        UNROLLED
        for (int r = 0; r < rows; r++) {
            UNROLLED
            for (int line = 0; line < vectors * VECTOR_BYTES; line += ULNA_ALIGNMENT)
                __builtin_prefetch(args->addend + (first + (size_t)r) * args->output_stride + line);
        }
    }
    gemm_add_segments(sums, rows, vectors, input, args->tap_offsets, panel, call);
    GEMM_EXCHANGE(sums, rows, vectors);
    gemm_store(args, panel, call->offsets, sums, first, valid, rows, vectors, kind);
}

/* The whole tiles among so many rows. Local copies cannot alias the output, so the compiler keeps their
 * fields in registers. */
INLINE void gemm_fast_tiles(ulna_gemm_args args, gemm_call *call, size_t count, const int vectors,
                            const epilogue_kind kind)
{
    const int rows = GEMM_ROWS(vectors);
    const ulna_epilogue epilogue = *args.epilogue;
    ulna_panel panel = *args.panel;
    args.epilogue = &epilogue;
#if QUANTIZED
    floored_terms terms;
    if (kind == FLOORED_EPILOGUE) {
        set_floored_terms(&terms, panel.bias, panel.scales, vectors);
        panel.bias = terms.starts;
        call->offsets = terms.offsets;
    }
#endif
    for (size_t first = 0; first < count; first += (size_t)rows)
        gemm_tile(&args, &panel, call, first, (size_t)rows, rows, vectors, kind);
    call->offsets = NULL;
}

INLINE epilogue_kind gemm_kind_of(const ulna_gemm_args *args, const int vectors)
{
    if (args->panel->columns != (size_t)vectors * LANES)
        return ANY_EPILOGUE;
    if (QUANTIZED)
        return args->raw_sums ? ANY_EPILOGUE : kind_of_bytes(args->epilogue, args->panel->is_bounded);
    if (args->addend)
        return ANY_EPILOGUE;
    const ulna_clamp clamp = args->epilogue->clamp;
    return ulna_is_unbounded(clamp) ? FAST_EPILOGUE : FLOORED_EPILOGUE;
}

INLINE void gemm_panel(const ulna_gemm_args *args, const int vectors)
{
    const int rows = GEMM_ROWS(vectors), half = (rows + 1) / 2;
    const ulna_panel *panel = args->panel;
    const ptrdiff_t from = (ptrdiff_t)args->tap_offsets[panel->segments->tap] + panel->segments->start;
    const size_t prefetch_step = (size_t)vectors * VECTOR_BYTES / ulna_divide_up(args->rows, (size_t)rows);
    gemm_call call = {.first_from = from,
                      .first_end = from + panel->segments->size,
                      .ahead = {(uintptr_t)args->next_weights, ULNA_MIN(prefetch_step, ULNA_ALIGNMENT)}};
    /* A single row has too few sums to fill the pipes, so a whole tile is given up where that avoids one. */
    size_t whole = args->rows / (size_t)rows * (size_t)rows;
    const bool leaves_single_row = (args->rows - whole) % (size_t)half == 1;
    if (whole && leaves_single_row && rows % half == half - 1)
        whole -= (size_t)rows;
    const epilogue_kind kind = gemm_kind_of(args, vectors);
    if (kind == FLOORED_EPILOGUE)
        gemm_fast_tiles(*args, &call, whole, vectors, FLOORED_EPILOGUE);
    else if (kind == FAST_EPILOGUE)
        gemm_fast_tiles(*args, &call, whole, vectors, FAST_EPILOGUE);
    else
        for (size_t first = 0; first < whole; first += (size_t)rows)
            gemm_tile(args, panel, &call, first, (size_t)rows, rows, vectors, ANY_EPILOGUE);
    size_t first = whole;
    for (; first + 1 < args->rows; first += (size_t)half)
        gemm_tile(args, panel, &call, first, args->rows - first, half, vectors, ANY_EPILOGUE);
    if (first < args->rows)
        gemm_tile(args, panel, &call, first, 1, 1, vectors, ANY_EPILOGUE);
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
