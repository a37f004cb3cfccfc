/* The epilogue and the stores of a GEMM tile, for every family. */
#ifndef ULNA_CPU_MICRO_GEMM_STORE_H
#define ULNA_CPU_MICRO_GEMM_STORE_H

#include "backends/cpu/micro/epilogue.h"

INLINE void gemm_store_words(uint8_t *output, size_t stride, size_t columns, gemm_sums sums, size_t valid,
                             const int rows, const int vectors)
{
    const size_t last = columns - (size_t)(vectors - 1) * LANES;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        if ((size_t)r >= valid)
            break;
        UNROLLED
        for (int v = 0; v < vectors; v++)
            vf_store_up_to(output + (size_t)v * VECTOR_BYTES, (vf)sums[r][v], v < vectors - 1 ? LANES : last);
        output += stride;
    }
}

#if QUANTIZED

/* Four vectors are narrowed at a time: of one row, or of two or four narrow ones. */
INLINE void gemm_store_bytes(uint8_t *output, size_t stride, size_t columns, const float *scales,
                             const vf *offsets, const ulna_epilogue *params, gemm_sums sums, size_t valid,
                             const int rows, const int first_vector, const int vectors,
                             const epilogue_kind kind)
{
    const byte_epilogue epilogue = byte_epilogue_of(params);
    const int width = vectors == 3 ? 4 : vectors, together = 4 / width;
    vf scale[4];
    UNROLLED
    for (int v = 0; v < vectors; v++)
        scale[v] = vf_load(scales + (size_t)(first_vector + v) * LANES);
    UNROLLED
    for (int r = 0; r < rows; r += together) {
        vf steps[4];
        UNROLLED
        for (int i = 0; i < 4; i++) {
            const int row = ULNA_MIN(r + i / width, rows - 1), v = ULNA_MIN(i % width, vectors - 1);
            steps[i] = steps_of_sums(sums[row][first_vector + v], scale[v], offsets + first_vector + v, kind);
        }
        const vb bytes = round_sums(steps, &epilogue, kind);
        UNROLLED
        for (int i = 0; i < together; i++, output += stride)
            if (r + i < rows && (size_t)r + (size_t)i < valid)
                vb_store_part(output, bytes, i * width, columns);
    }
}

INLINE void gemm_store(const ulna_gemm_args *args, const ulna_panel *panel, const vf *offsets, gemm_sums sums,
                       size_t first, size_t valid, const int rows, const int vectors,
                       const epilogue_kind kind)
{
    const size_t stride = args->output_stride, whole = (size_t)vectors * LANES,
                 columns = kind != ANY_EPILOGUE ? whole : panel->columns;
    uint8_t *output = args->output + first * stride;
    if (kind == ANY_EPILOGUE && args->raw_sums) {
        gemm_store_words(output, stride, columns, sums, valid, rows, vectors);
        return;
    }
    const int head = vectors > 4 ? 4 : 0;
    const size_t done = (size_t)head * LANES;
    if (head)
        gemm_store_bytes(output, stride, done, panel->scales, offsets, args->epilogue, sums, valid, rows, 0,
                         head, kind);
    /* Whole panels have code of their own, in which the sizes of stores are constants. */
    if (columns == whole)
        gemm_store_bytes(output + done, stride, whole - done, panel->scales, offsets, args->epilogue, sums,
                         valid, rows, head, vectors - head, kind);
    else
        gemm_store_bytes(output + done, stride, columns - done, panel->scales, offsets, args->epilogue, sums,
                         valid, rows, head, vectors - head, kind);
}

#else

INLINE void gemm_store(const ulna_gemm_args *args, const ulna_panel *panel, const vf *offsets, gemm_sums sums,
                       size_t first, size_t valid, const int rows, const int vectors,
                       const epilogue_kind kind)
{
    const size_t stride = args->output_stride, whole = (size_t)vectors * LANES;
    uint8_t *output = args->output + first * stride;
    const ulna_clamp clamp = args->epilogue->clamp;
    (void)offsets;
    if (kind == ANY_EPILOGUE && args->addend) {
        UNROLLED
        for (int r = 0; r < rows; r++) {
            const uint8_t *addend = args->addend + (first + ((size_t)r < valid ? (size_t)r : 0)) * stride;
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[r][v] += vf_load(addend + (size_t)v * VECTOR_BYTES);
        }
    }
    if (kind != FAST_EPILOGUE && has_floor(&args->epilogue->clamp)) {
        UNROLLED
        for (int i = 0; i < rows * vectors; i++)
            sums[i / vectors][i % vectors] = vf_max(vf_splat(clamp.min), sums[i / vectors][i % vectors]);
    }
    if (kind != FAST_EPILOGUE && has_ceiling(&args->epilogue->clamp)) {
        UNROLLED
        for (int i = 0; i < rows * vectors; i++)
            sums[i / vectors][i % vectors] = vf_min(vf_splat(clamp.max), sums[i / vectors][i % vectors]);
    }
    /* Whole panels have code of their own, in which the sizes of stores are constants. */
    if (kind != ANY_EPILOGUE || panel->columns == whole)
        gemm_store_words(output, stride, whole, sums, valid, rows, vectors);
    else
        gemm_store_words(output, stride, panel->columns, sums, valid, rows, vectors);
}

#endif

#endif
