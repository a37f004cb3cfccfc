#include "backends/cpu/neon/neon.h"

#ifdef __aarch64__
#define GEMM_VECTORS 4
#define GEMM_ROWS(vectors) ((vectors) == 4 ? 5 : (vectors) == 3 ? 6 : 8)
/* In assembly, or GCC moves sums between registers within the loop. */
#define GEMM_BY_LANE(sum, weights, units, lane) \
    __asm__ volatile("fmla %0.4s, %1.4s, %2.s[" #lane "]" : "+w"(sum) : "w"(weights), "w"(units))
#else
#define GEMM_VECTORS 2
#define GEMM_ROWS(vectors) 4
#define GEMM_BY_LANE(sum, weights, units, lane) \
    (sum) = vmlaq_lane_f32(sum, weights, (lane) < 2 ? vget_low_f32(units) : vget_high_f32(units), (lane) % 2)
#endif
#include "backends/cpu/micro/float.h"
