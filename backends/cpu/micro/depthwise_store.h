/* The epilogue and the stores of a depthwise tile, for every family. */
#ifndef ULNA_CPU_MICRO_DEPTHWISE_STORE_H
#define ULNA_CPU_MICRO_DEPTHWISE_STORE_H

#include "backends/cpu/micro/epilogue.h"

INLINE void depthwise_store(const ulna_depthwise_args *args, depthwise_sums sums, const uint8_t *scales,
                            size_t offset, size_t channels, int pixels, const int rows, const int vectors,
                            const bool fast)
{
    const byte_epilogue epilogue = byte_epilogue_of(args->epilogue);
    const int together = QUANTIZED ? 4 / vectors : 1;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        if (r && !args->output_rows[r])
            break;
        OPAQUE(offset);
        uint8_t *output = args->output_rows[r] + offset;
        UNROLLED
        for (int x = 0; x < TILE_PIXELS; x += together) {
            if (x && x >= pixels)
                break;
            if (!QUANTIZED) {
                vf_store_up_to(output, vf_clamp((vf)sums[r][x][0], args->epilogue->clamp), channels);
                output += args->output_stride;
                continue;
            }
            vf steps[4];
            UNROLLED
            for (int i = 0; i < 4; i++)
                steps[i] = vf_from((vi)sums[r][x + i / vectors][i % vectors]) *
                           vf_load(scales + (size_t)(i % vectors) * VECTOR_BYTES);
            const vb bytes = round_sums(steps, &epilogue, fast);
            UNROLLED
            for (int i = 0; i < together; i++, output += args->output_stride)
                if (i == 0 || x + i < pixels)
                    vb_store_part(output, bytes, i * vectors, channels);
        }
    }
}

#endif
