#include "backends/cpu/neon/neon.h"

#include "backends/cpu/micro/elements.h"
#include "backends/cpu/micro/rows.h"
