#include "backends/cpu/neon/neon.h"

#ifdef __aarch64__
#define GEMM_BY_LANE FMLA_BY_LANE
#include "backends/cpu/neon/by_lane.h"
#else
#define GEMM_VECTORS 2
#define GEMM_ROWS(vectors) 4
#define GEMM_BY_LANE(sum, weights, units, lane) \
    (sum) = vmlaq_lane_f32(sum, weights, (lane) < 2 ? vget_low_f32(units) : vget_high_f32(units), (lane) % 2)
#endif
#include "backends/cpu/micro/float.h"
