/* 8-bit products with SDOT: Cortex-A55, A76 and later. */
#include "backends/cpu/neon/neon.h"

#define QUANTIZED 1
#include "backends/cpu/micro/sums.h"

#define GEMM_BY_LANE SDOT_BY_LANE
#include "backends/cpu/neon/by_lane.h"

#include "backends/cpu/micro/gemm_broadcast.h"

#include "backends/cpu/micro/gemm.h"

#include "backends/cpu/micro/gemm_blocks.h"

const ulna_gemm_family ulna_dot_gemm_i8 = {
    .name = "gemm_i8_dot",
    BY_LANE_TILE,
    .depth = 4,
    .input_size = 1,
    .weight_size = 1,
    .run = gemm_run,
    .run_blocks = gemm_run_blocks,
};

#define DEPTHWISE_FAMILY ulna_dot_depthwise_i8
#define DEPTHWISE_NAME "depthwise_i8_dot"
#define DEPTHWISE_FLIP 0
#define DEPTHWISE_VECTORS 2
#define DEPTHWISE_GROUP 4
#define DEPTHWISE_PRELOAD 1

typedef struct {
    vb low, high;
} depthwise_cells;

/* Two rounds of zips bring each channel's four values together. */
INLINE depthwise_cells depthwise_load(const uint8_t *const *rows, int count, ptrdiff_t offset, vb flip)
{
    vb row[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        row[i] = i < count ? (vb)vf_load(rows[i] + offset) : flip;
    const int16x8_t upper = (int16x8_t)(vzip1q_s8(row[0], row[1]) ^ flip);
    const int16x8_t lower = count > 2 ? (int16x8_t)(vzip1q_s8(row[2], row[3]) ^ flip) : upper;
    return (depthwise_cells){(vb)vzip1q_s16(upper, lower), (vb)vzip2q_s16(upper, lower)};
}

INLINE depthwise_cells depthwise_fill(uint8_t padding)
{
    return (depthwise_cells){vb_splat(padding), vb_splat(padding)};
}

INLINE void depthwise_multiply_add(vi *sums, depthwise_cells cells, const uint8_t *weights)
{
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums[0]) : "w"(cells.low), "w"(vf_load(weights)));
    __asm__("sdot %0.4s, %1.16b, %2.16b"
            : "+w"(sums[1])
            : "w"(cells.high), "w"(vf_load(weights + VECTOR_BYTES)));
}

#include "backends/cpu/micro/depthwise.h"
