#include "backends/cpu/x86/avx2.h"

#include "backends/cpu/micro/elements.h"
#include "backends/cpu/micro/rows.h"
