/* Times each GEMM and depthwise microkernel that this CPU runs, on data in the first-level cache, beside the
 * core's peak: a loop of nothing but the instructions that the kernel multiplies with. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/kernels.h"
#include "engine/base/util.h"

enum { UNITS = 64, ROWS = 120, CHANNELS = 32, WIDTH = 32, BUFFER_BYTES = 1 << 17, PEAK_ROUNDS = 1000 };

/* Twelve independent sums hide any latency. The registers are ones that a function may overwrite. */
#if defined(__x86_64__)
#define SUMS "0,1,2,3,4,5,6,7,8,9,10,11"
#define CLOBBERS                                                                                      \
    "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", \
        "xmm12", "xmm13"
#define ZERO "vpxor %%xmm\\n, %%xmm\\n, %%xmm\\n"
#define ALL SUMS ",12,13"
#define PEAKS(X)                                                                                             \
    X(f32_avx2, 8, "vfmadd231ps %%ymm12, %%ymm12, %%ymm\\n")                                                 \
    X(i8_avx2, 16, "vpmaddwd %%ymm12, %%ymm12, %%ymm13; vpaddd %%ymm13, %%ymm\\n, %%ymm\\n")                 \
    X(i8_pairs_avx2, 32,                                                                                     \
      "vpmaddubsw %%ymm12, %%ymm12, %%ymm13; vpmaddwd %%ymm12, %%ymm13, %%ymm13; vpaddd %%ymm13, %%ymm\\n, " \
      "%%ymm\\n")                                                                                            \
    X(f32_avx512, 16, "vfmadd231ps %%zmm12, %%zmm12, %%zmm\\n")                                              \
    X(f16_avx512, 32, "vfmadd231ph %%zmm12, %%zmm12, %%zmm\\n")                                              \
    X(i8_avx512, 64, "vpdpbusd %%zmm12, %%zmm12, %%zmm\\n")
#elif defined(__aarch64__)
#define SUMS "16,17,18,19,20,21,22,23,24,25,26,27"
#define CLOBBERS \
    "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v0", "v1"
#define ZERO "movi v\\n\\().16b, 0"
#define ALL SUMS ",0,1"
#define PEAKS(X)                                                                                         \
    X(f32_neon, 4, "fmla v\\n\\().4s, v0.4s, v0.4s")                                                     \
    X(i8_neon, 16, "smull v1.8h, v0.8b, v0.8b; smull2 v1.8h, v0.16b, v0.16b; sadalp v\\n\\().4s, v0.8h") \
    X(i16_neon, 4, "smlal v\\n\\().4s, v0.4h, v0.4h")                                                    \
    X(f16_neon, 8, ".arch armv8.2-a+fp16; fmla v\\n\\().8h, v0.8h, v0.8h")                               \
    X(i8_dot, 16, ".arch armv8.2-a+dotprod; sdot v\\n\\().4s, v0.16b, v0.16b")                           \
    X(f32_a55, 4, "fmla v\\n\\().4s, v0.4s, v0.4s")                                                      \
    X(i8_a55, 16, ".arch armv8.2-a+dotprod; sdot v\\n\\().4s, v0.16b, v0.16b")                           \
    X(i8_i8mm, 32, ".arch armv8.2-a+i8mm; smmla v\\n\\().4s, v0.16b, v0.16b")
#else
#define SUMS "2,3,8,9,10,11,12,13,14,15,2,3"
#define CLOBBERS "memory"
#define ZERO "vmov.i32 q\\n, 0"
#define ALL SUMS ",0,1"
#define PEAKS(X)                            \
    X(f32_neon, 4, "vmla.f32 q\\n, q0, q0") \
    X(i8_neon, 16, "vmull.s8 q1, d0, d0; vmull.s8 q1, d1, d1; vpadal.s16 q\\n, q0")
#endif

#define DEFINE_PEAK(name, macs, instructions)                                            \
    static void peak_##name(const void *unused)                                          \
    {                                                                                    \
        (void)unused;                                                                    \
        __asm__ volatile(".irp n," ALL "\n" ZERO "\n.endr" : : : CLOBBERS);              \
        for (int i = 0; i < PEAK_ROUNDS; i++)                                            \
            __asm__ volatile(".irp n," SUMS "\n" instructions "\n.endr" : : : CLOBBERS); \
    }
PEAKS(DEFINE_PEAK)

/* Billions of multiply-adds a second, at the best of many short trials. */
static double rate(void (*run)(const void *), const void *context, double macs)
{
    enum { TRIALS = 300, CALLS = 20 };
    uint64_t best = UINT64_MAX;
    for (int trial = 0; trial < TRIALS; trial++) {
        const uint64_t start = ulna_now_ns();
        for (int i = 0; i < CALLS; i++)
            run(context);
        const uint64_t spent = ulna_now_ns() - start;
        best = ULNA_MIN(best, spent);
    }
    return macs * CALLS / (double)best;
}

static void report(const char *kernel, const char *variant, double reached)
{
    double peak = 0;
#define MEASURE_PEAK(name, macs, instructions)       \
    if (strcmp(strchr(kernel, '_') + 1, #name) == 0) \
        peak = rate(peak_##name, NULL, 12.0 * (macs)*PEAK_ROUNDS);
    PEAKS(MEASURE_PEAK)
    printf("%-22s %-14s %8.1f %8.1f %7.0f%%\n", kernel, variant, reached, peak, 100 * reached / peak);
}

typedef struct {
    const uint8_t *zeros;
    uint8_t *output;
    const ulna_gemm_family *gemm;
    ulna_depthwise_kernel *depthwise;
    size_t element;
} bench;

static const ulna_epilogue epilogue = {.clamp = ULNA_NO_CLAMP, .target = {0, INT8_MIN, INT8_MAX}};

static void run_gemm(const void *context)
{
    static const int32_t offsets[ROWS];
    const bench *b = context;
    const size_t columns = b->gemm->max_vectors * b->gemm->lanes;
    const ulna_segment segment = {.size = (int32_t)(UNITS * b->gemm->depth * b->gemm->input_size)};
    const ulna_panel panel = {.bias = b->zeros,
                              .scales = (const float *)b->zeros,
                              .weights = b->zeros,
                              .segments = &segment,
                              .segment_count = 1,
                              .columns = columns};
    b->gemm->run(&(ulna_gemm_args){.panel = &panel,
                                   .next_weights = b->zeros,
                                   .input = b->zeros,
                                   .row_offsets = offsets,
                                   .tap_offsets = offsets,
                                   .rows = ROWS,
                                   .output = b->output,
                                   .output_stride = columns * b->element,
                                   .epilogue = &epilogue});
}

static void run_depthwise(const void *context)
{
    static const uint8_t one_set[CHANNELS] = {1, 1, 1, 1, 1, 1, 1, 1};
    const bench *b = context;
    const uint8_t *rows[] = {b->zeros, b->zeros, b->zeros, b->zeros, b->zeros, b->zeros};
    const size_t pixel = CHANNELS * b->element;
    b->depthwise(&(ulna_depthwise_args){.input_rows = rows,
                                        .output_rows = {b->output, b->output + WIDTH * pixel},
                                        .input_stride = pixel,
                                        .output_stride = pixel,
                                        .input_width = 2 * WIDTH + 4,
                                        .output_width = WIDTH,
                                        .channels = CHANNELS,
                                        .weights = b->zeros,
                                        .terms = one_set,
                                        .epilogue = &epilogue});
}

static void time_gemm(bench b, const ulna_gemm_family *family, size_t element)
{
    b.gemm = family;
    b.element = element;
    if (family)
        report(family->name, "widest tile",
               rate(run_gemm, &b,
                    (double)((size_t)ROWS * UNITS * family->depth * family->max_vectors * family->lanes)));
}

static void time_depthwise(bench b, const ulna_depthwise_family *family, size_t element)
{
    static const char *const variants[2][2] = {{"3x3", "3x3, stride 2"}, {"5x5", "5x5, stride 2"}};
    b.element = element;
    for (int size = 0; size < 2; size++) {
        for (int stride = 0; stride < 2; stride++) {
            const double taps = size == 0 ? 3 * 3 : 5 * 5, output_rows = stride == 0 ? 2 : 1;
            b.depthwise = family->square[size][stride];
            report(family->name, variants[size][stride],
                   rate(run_depthwise, &b, taps * output_rows * WIDTH * CHANNELS));
        }
    }
}

int main(void)
{
    static _Alignas(ULNA_ALIGNMENT) uint8_t zeros[BUFFER_BYTES], output[BUFFER_BYTES];
    const bench b = {memset(zeros, 0, sizeof zeros), output};
    const ulna_cpu_kernels *sets[ULNA_MAX_KERNEL_SETS + 1];
    ulna_cpu_detect(sets);
    printf("%-37s %8s %8s %8s\n", "kernel", "GMAC/s", "peak", "of peak");
    for (const ulna_cpu_kernels **set = sets; *set; set++) {
        /* Sets share families. The last to have one shows it. */
        const ulna_cpu_kernels *next = set[1] ? set[1] : &(ulna_cpu_kernels){0};
        if ((*set)->gemm_f32 != next->gemm_f32) {
            time_gemm(b, (*set)->gemm_f32, sizeof(float));
            time_depthwise(b, (*set)->depthwise_f32, sizeof(float));
        }
        if ((*set)->halves && (*set)->halves != next->halves) {
            time_gemm(b, (*set)->halves->gemm, sizeof(uint16_t));
            time_depthwise(b, (*set)->halves->depthwise, sizeof(uint16_t));
        }
        time_gemm(b, (*set)->gemm_i16 != (*set)->gemm_i8 ? (*set)->gemm_i16 : NULL, 1);
        time_gemm(b, (*set)->gemm_i8, 1);
        time_gemm(b, (*set)->gemm_pairs, 1);
        if ((*set)->depthwise_i8 != next->depthwise_i8)
            time_depthwise(b, (*set)->depthwise_i8, 1);
    }
    return 0;
}
