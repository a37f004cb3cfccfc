/* Products of floats, scheduled for the Cortex-A55. */
#include "backends/cpu/neon/neon.h"

#define QUANTIZED 0
#include "backends/cpu/micro/sums.h"

#define GEMM_BY_LANE FMLA_BY_LANE
#include "backends/cpu/neon/by_lane.h"

#include "backends/cpu/neon/split_loads.h"

#include "backends/cpu/micro/gemm.h"

const ulna_gemm_family ulna_a55_gemm_f32 = {
    .name = "gemm_f32_a55", BY_LANE_TILE, .depth = 1, .input_size = 4, .weight_size = 4, .run = gemm_run};
