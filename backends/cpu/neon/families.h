/* The families of kernels for Arm. 32-bit Arm has the shared ones, and ulna_neon_gemm_i8 and
 * ulna_neon_depthwise_i8. */
#ifndef ULNA_CPU_NEON_FAMILIES_H
#define ULNA_CPU_NEON_FAMILIES_H

#include "backends/cpu/kernels.h"

ULNA_DECLARE_SHARED_KERNELS(ulna_neon);
extern const ulna_gemm_family ulna_neon_gemm_i8, ulna_dot_gemm_i8, ulna_i8mm_gemm_i8;
extern const ulna_depthwise_family ulna_neon_depthwise_i8, ulna_dot_depthwise_i8;

extern const ulna_gemm_family ulna_neon_gemm_i16, ulna_a55_gemm_f32, ulna_a55_gemm_i8;
extern const ulna_half_kernels ulna_neon_halves;
extern const ulna_winograd_family ulna_neon_winograd_i8[];

#endif
