/* The epilogue and the stores of a depthwise tile, for every family. */
#ifndef ULNA_CPU_MICRO_DEPTHWISE_STORE_H
#define ULNA_CPU_MICRO_DEPTHWISE_STORE_H

#include "backends/cpu/micro/epilogue.h"

#if QUANTIZED

/* Pixels from `x` on, as many as make four vectors. */
INLINE void depthwise_store_pixels(const ulna_depthwise_args *args, uint8_t *output, vsum sums[][2],
                                   const uint8_t *scales, const vf *offsets, size_t channels, int x,
                                   int pixels, const int vectors, const epilogue_kind kind)
{
    const byte_epilogue epilogue = byte_epilogue_of(args->epilogue);
    vf steps[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        steps[i] = steps_of_sums(sums[x + i / vectors][i % vectors],
                                 vf_load(scales + (size_t)(i % vectors) * VECTOR_BYTES),
                                 offsets + i % vectors, kind);
    const vb bytes = round_sums(steps, &epilogue, kind);
    UNROLLED
    for (int i = 0; i < 4 / vectors; i++, output += args->output_stride)
        if (i == 0 || x + i < pixels)
            vb_store_part(output, bytes, i * vectors, channels);
}

#endif

INLINE void depthwise_store(const ulna_depthwise_args *args, depthwise_sums sums, const uint8_t *scales,
                            const vf *offsets, size_t offset, size_t channels, int pixels, const int rows,
                            const int vectors, const epilogue_kind kind)
{
    const int together = QUANTIZED ? 4 / vectors : 1;
#if !QUANTIZED
    const ulna_clamp clamp = args->epilogue->clamp;
    if (has_floor(&args->epilogue->clamp)) {
        UNROLLED
        for (int i = 0; i < rows * TILE_PIXELS; i++)
            sums[i / TILE_PIXELS][i % TILE_PIXELS][0] =
                vf_max(vf_splat(clamp.min), sums[i / TILE_PIXELS][i % TILE_PIXELS][0]);
    }
    if (has_ceiling(&args->epilogue->clamp)) {
        UNROLLED
        for (int i = 0; i < rows * TILE_PIXELS; i++)
            sums[i / TILE_PIXELS][i % TILE_PIXELS][0] =
                vf_min(vf_splat(clamp.max), sums[i / TILE_PIXELS][i % TILE_PIXELS][0]);
    }
#endif
    UNROLLED
    for (int r = 0; r < rows; r++) {
        if (r && !args->output_rows[r])
            break;
        OPAQUE(offset);
        uint8_t *output = args->output_rows[r] + offset;
        UNROLLED
        for (int x = 0; x < TILE_PIXELS; x += together, output += (size_t)together * args->output_stride) {
            if (x && x >= pixels)
                break;
#if QUANTIZED
            depthwise_store_pixels(args, output, sums[r], scales, offsets, channels, x, pixels, vectors,
                                   kind);
#else
            (void)scales;
            (void)offsets;
            (void)kind;
            vf_store_up_to(output, sums[r][x][0], channels);
#endif
        }
    }
}

#endif
