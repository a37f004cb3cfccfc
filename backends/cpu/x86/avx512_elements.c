#include "backends/cpu/x86/avx512.h"

#include "backends/cpu/micro/elements.h"
#include "backends/cpu/micro/rows.h"
