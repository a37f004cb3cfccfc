/* 8-bit products with VPMADDUBSW: three instructions where widened values need four, and half the weights to
 * fetch. It saturates a pair's sum at 16 bits, so it is for filters with few large weights side by side. */
#include "backends/cpu/x86/avx2.h"

#define QUANTIZED 1
#include "backends/cpu/micro/sums.h"

INLINE vi gemm_multiply_add(vi sum, vi weights, vi unit)
{
    vi products;
    __asm__("vpmaddubsw %2, %3, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=&x"(products)
            : "x"(weights), "x"(unit), "x"(_mm256_set1_epi16(1)));
    return sum;
}

#define GEMM_VECTORS 2
#define GEMM_ROWS(vectors) ((vectors) == 1 ? 8 : 5)
#include "backends/cpu/micro/gemm_broadcast.h"

#include "backends/cpu/micro/gemm.h"

const ulna_gemm_family ulna_avx2_gemm_pairs = {
    .name = "gemm_i8_pairs_avx2",
    .lanes = LANES,
    .max_vectors = 2,
    .tile_rows = 5,
    .depth = 4,
    .input_size = 1,
    .weight_size = 1,
    .input_flip = ULNA_FLIP,
    .small_pairs = true,
    .run = gemm_run,
};
