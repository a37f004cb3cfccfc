/* The backends of this build, by the names that users give. backends/backends.c defines the list. */
#ifndef ULNA_RUNTIME_BACKENDS_H
#define ULNA_RUNTIME_BACKENDS_H

#include "engine/runtime/backend.h"

/* All is borrowed for the call. */
typedef struct {
    const char *device; /* its number in the list, or part of its name; NULL for the first GPU, if any */
    const char
        *cache_dir; /* NULL for the usual place. A device keeps the one that it was first opened with */
    bool tune;      /* compiling a plan times work-group sizes, and saves the best in the cache */
} ulna_opencl_settings;

typedef struct {
    const char *list; /* names in order of preference, such as "opencl,cpu"; NULL for "cpu" */
    bool fp16;        /* float layers may lose precision to gain speed */
    ulna_opencl_settings opencl;
} ulna_backend_settings;

/* Ends the list with the reference. An unknown name is ULNA_INVALID. One that this machine lacks is
 * ULNA_UNSUPPORTED unless the list goes on to one that it has; then `err` says what was passed over and why,
 * for the log, and is empty otherwise. "fastest" stands alone, for "opencl,cpu" with `keep_fastest`. The
 * backends live as long as the process. Any thread. */
ulna_status ulna_backends_open(const ulna_backend_settings *settings, ulna_backends *out, ulna_error *err);

bool ulna_backends_use_device(const ulna_backends *backends);

#endif
