/* The end of a depthwise tile, for every family. */
#ifndef ULNA_CPU_MICRO_DEPTHWISE_STORE_H
#define ULNA_CPU_MICRO_DEPTHWISE_STORE_H

#include "backends/cpu/micro/ending.h"

INLINE void depthwise_store(const ulna_depthwise_job *job, depthwise_sums sums, const uint8_t *scales,
                            size_t offset, size_t channels, int pixels, const int rows, const int vectors,
                            const bool plain)
{
    const byte_ending ending = byte_ending_of(job->ending);
    const int together = QUANTIZED ? 4 / vectors : 1;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        if (r && !job->output_rows[r])
            break;
        OPAQUE(offset);
        uint8_t *output = job->output_rows[r] + offset;
        UNROLLED
        for (int x = 0; x < TILE_PIXELS; x += together) {
            if (x && x >= pixels)
                break;
            if (!QUANTIZED) {
                vf_store_up_to(output, vf_clamp((vf)sums[r][x][0], job->ending->clamp), channels);
                output += job->output_stride;
                continue;
            }
            vf steps[4];
            UNROLLED
            for (int i = 0; i < 4; i++)
                steps[i] = vf_from((vi)sums[r][x + i / vectors][i % vectors]) *
                           vf_load(scales + (size_t)(i % vectors) * VECTOR_BYTES);
            const vb bytes = round_sums(steps, &ending, plain);
            UNROLLED
            for (int i = 0; i < together; i++, output += job->output_stride)
                if (i == 0 || x + i < pixels)
                    vb_store_part(output, bytes, i * vectors, channels);
        }
    }
}

#endif
