#include <asm/hwcap.h>
#include <sys/auxv.h>

#include "backends/cpu/neon/families.h"
#include "engine/runtime/cores.h"

enum { CORTEX_A55 = 0x41d05 };

static const ulna_cpu_kernels neon = {.name = "neon",
                                      .gemm_i8 = &ulna_neon_gemm_i8,
                                      .depthwise_i8 = &ulna_neon_depthwise_i8,
#ifdef __aarch64__
                                      .winograd_i8 = ulna_neon_winograd_i8,
                                      .gemm_i16 = &ulna_neon_gemm_i16,
#endif
                                      ULNA_SHARED_KERNELS(ulna_neon)};

const char ulna_cpu_backend_name[] = "neon";

void ulna_cpu_detect(const ulna_cpu_kernels *sets[ULNA_MAX_KERNEL_SETS + 1])
{
#ifdef __aarch64__
    static const ulna_cpu_kernels dot = {.name = "dot",
                                         .gemm_i8 = &ulna_dot_gemm_i8,
                                         .depthwise_i8 = &ulna_dot_depthwise_i8,
                                         .halves = &ulna_neon_halves,
                                         ULNA_SHARED_KERNELS(ulna_neon)};
    static const ulna_cpu_kernels i8mm = {.name = "i8mm",
                                          .gemm_i8 = &ulna_i8mm_gemm_i8,
                                          .depthwise_i8 = &ulna_dot_depthwise_i8,
                                          .halves = &ulna_neon_halves,
                                          ULNA_SHARED_KERNELS(ulna_neon)};
    static const ulna_cpu_kernels a55 = {.name = "a55",
                                         .gemm_f32 = &ulna_a55_gemm_f32,
                                         .gemm_i8 = &ulna_a55_gemm_i8,
                                         .gemm_column = &ulna_neon_gemm_column,
                                         .depthwise_f32 = &ulna_neon_depthwise_f32,
                                         .depthwise_i8 = &ulna_dot_depthwise_i8,
                                         .halves = &ulna_neon_halves,
                                         .winograd_f32 = ulna_neon_winograd_f32,
                                         .elements = &ulna_neon_elements,
                                         .rows = &ulna_neon_rows};
    /* Arm's cores have both of these or neither. */
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP && getauxval(AT_HWCAP) & HWCAP_ASIMDHP) {
        if (getauxval(AT_HWCAP2) & HWCAP2_I8MM)
            *sets++ = &i8mm;
        const bool is_a55 = ulna_big_cores_are(CORTEX_A55);
        *sets++ = is_a55 ? &a55 : &dot;
        *sets++ = is_a55 ? &dot : &a55;
    }
    *sets++ = &neon;
#else
    if (getauxval(AT_HWCAP) & HWCAP_NEON)
        *sets++ = &neon;
#endif
    *sets = NULL;
}
