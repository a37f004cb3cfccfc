/* The SIMD backend, named "neon" or "x86": shared drivers over the best microkernels that this CPU runs. */
#ifndef ULNA_CPU_CPU_H
#define ULNA_CPU_CPU_H

#include "engine/runtime/backend.h"

/* The backend over each set of kernels that this CPU runs, the best first; NULL past the last. *kernels, if
 * asked for, is the set's name. Any thread. */
const ulna_backend *ulna_cpu_backend(size_t index, bool fp16, const char **kernels);

/* The best set, or the one that ULNA_CPU_KERNELS names. *out is NULL when the CPU runs none. */
ulna_status ulna_cpu_open(bool fp16, const ulna_backend **out, ulna_error *err);

#endif
