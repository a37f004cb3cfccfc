#include "backends/cpu/x86/avx2.h"

#define GEMM_VECTORS 2
#define GEMM_ROWS(vectors) ((vectors) == 1 ? 8 : 6)
#include "backends/cpu/micro/float.h"
