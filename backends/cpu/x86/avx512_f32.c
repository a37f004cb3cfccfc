#include "backends/cpu/x86/avx512.h"

#define GEMM_VECTORS 4
#define GEMM_ROWS(vectors) ((vectors) == 4 ? 6 : 8)
#include "backends/cpu/micro/float.h"
