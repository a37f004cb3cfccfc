/* A program is one kernel built with one set of options. Shapes are arguments, so a model needs few. */
#ifndef ULNA_OPENCL_PROGRAMS_H
#define ULNA_OPENCL_PROGRAMS_H

#include "backends/opencl/device.h"

typedef struct {
    const char *name;              /* of the kernel function */
    const unsigned char *texts[4]; /* what follows params.h and common.cl; ends with NULL */
    bool only_moves;               /* it is told the size of an ELEMENT, not the types X and Y */
} ulna_cl_source;

/* Immutable, and lives as long as its device. */
typedef struct ulna_cl_program {
    struct ulna_cl_program *next;
    const ulna_cl_source *source;
    cl_program handle;
    uint64_t hash; /* of its texts and options */
    size_t argument_count, max_group;
    char options[];
} ulna_cl_program;

/* From memory, else from the cache, else from source. Any thread. */
ulna_status ulna_cl_program_find(ulna_cl_device *device, const ulna_cl_source *source, const char *options,
                                 const ulna_cl_program **out, ulna_error *err);

#endif
