/* The GEMM tile of 64-bit Arm for multiplies that take their unit from a lane. */
#ifndef ULNA_CPU_NEON_BY_LANE_H
#define ULNA_CPU_NEON_BY_LANE_H

#define GEMM_VECTORS 4
#define GEMM_ROWS(vectors) ((vectors) == 4 ? 5 : (vectors) == 3 ? 6 : 8)
#define BY_LANE_TILE .lanes = LANES, .max_vectors = GEMM_VECTORS, .tile_rows = GEMM_ROWS(GEMM_VECTORS)

/* In assembly, or GCC moves sums between registers within the loop. */
#define FMLA_BY_LANE(sum, weights, units, lane) \
    __asm__ volatile("fmla %0.4s, %1.4s, %2.s[" #lane "]" : "+w"(sum) : "w"(weights), "w"(units))
#define SDOT_BY_LANE(sum, weights, units, lane) \
    __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[" #lane "]" : "+w"(sum) : "w"(weights), "w"(units))

#endif
