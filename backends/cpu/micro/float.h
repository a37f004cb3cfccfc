/* The float GEMM and depthwise families. Set KERNELS(name), KERNELS_NAME, GEMM_VECTORS and GEMM_ROWS first.
 */
INLINE vi gemm_f32_multiply_add(vi sum, vi weights, vi unit)
{
    return (vi)vf_fma((vf)weights, (vf)unit, (vf)sum);
}

static void gemm_f32_run(const ulna_gemm_job *job);

const ulna_gemm_family KERNELS(gemm_f32) = {
    .name = "gemm_f32_" KERNELS_NAME,
    .lanes = LANES,
    .max_vectors = GEMM_VECTORS,
    .tile_rows = GEMM_ROWS(GEMM_VECTORS),
    .depth = 1,
    .input_size = 4,
    .weight_size = 4,
    .run = gemm_f32_run,
};

#define GEMM(name) gemm_f32_##name
#define GEMM_QUANTIZED 0
#include "backends/cpu/micro/gemm_broadcast.h"

#include "backends/cpu/micro/gemm.h"

#define DEPTHWISE(name) KERNELS(depthwise_f32_##name)
#define DEPTHWISE_NAME "depthwise_f32_" KERNELS_NAME
#define DEPTHWISE_FLIP 0
#define DEPTHWISE_QUANTIZED 0
#define DEPTHWISE_VECTORS 1
#define DEPTHWISE_GROUP 1

typedef vf DEPTHWISE(cells);

INLINE vf DEPTHWISE(load)(const uint8_t *const *rows, int count, ptrdiff_t offset, vb flip)
{
    (void)count, (void)flip;
    return vf_load(rows[0] + offset);
}

INLINE vf DEPTHWISE(fill)(uint8_t padding)
{
    (void)padding;
    return vf_splat(0);
}

INLINE void DEPTHWISE(multiply_add)(vi *sums, vf cells, const uint8_t *weights)
{
    sums[0] = (vi)vf_fma(cells, vf_load(weights), (vf)sums[0]);
}

#include "backends/cpu/micro/depthwise.h"
