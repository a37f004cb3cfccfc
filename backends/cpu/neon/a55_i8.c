/* 8-bit products with SDOT, scheduled for the Cortex-A55. */
#include "backends/cpu/neon/neon.h"

#define QUANTIZED 1
#include "backends/cpu/micro/sums.h"

#define GEMM_BY_LANE SDOT_BY_LANE
#include "backends/cpu/neon/by_lane.h"

#include "backends/cpu/neon/split_loads.h"

#include "backends/cpu/micro/gemm.h"

#include "backends/cpu/micro/gemm_blocks.h"

const ulna_gemm_family ulna_a55_gemm_i8 = {.name = "gemm_i8_a55",
                                           BY_LANE_TILE,
                                           .depth = 4,
                                           .input_size = 1,
                                           .weight_size = 1,
                                           .run = gemm_run,
                                           .run_blocks = gemm_run_blocks};
