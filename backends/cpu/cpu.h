/* The SIMD backend, named "neon" or "x86": shared drivers over the best microkernels that this CPU runs. */
#ifndef ULNA_CPU_CPU_H
#define ULNA_CPU_CPU_H

#include "engine/runtime/backend.h"

/* *out is NULL when the CPU lacks the least that the kernels need. Any thread. */
ulna_status ulna_cpu_open(bool fp16, const ulna_backend **out, ulna_error *err);

#endif
