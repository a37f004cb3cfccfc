/* The OpenCL backend. It is designed for Mali: buffers, register tiles, and memory shared with the CPU. */
#ifndef ULNA_OPENCL_OPENCL_H
#define ULNA_OPENCL_OPENCL_H

#include "engine/runtime/backends.h"

/* The backend lives as long as the process. Any thread. */
ulna_status ulna_opencl_open(const ulna_opencl_settings *settings, bool fp16, const ulna_backend **out,
                             ulna_error *err);

typedef struct {
    char name[128], platform[128], version[128], driver[128];
    const char *kind;        /* "gpu", "cpu" or "accelerator" */
    const char *dot_product; /* the extension for sums of 8-bit products, or NULL */
    uint32_t compute_units;
    uint64_t memory_bytes;
    bool shares_memory, has_half_arithmetic;
} ulna_opencl_device_info;

enum { ULNA_OPENCL_MAX_DEVICES = 32 };

typedef struct {
    ulna_opencl_device_info at[ULNA_OPENCL_MAX_DEVICES];
    size_t count;
} ulna_opencl_devices;

/* Fails, saying why, when there is none. Any thread. */
ulna_status ulna_opencl_list(ulna_opencl_devices *devices, ulna_error *err);

/* The index of the device that the `device` setting names. */
ulna_status ulna_opencl_choose(const ulna_opencl_devices *devices, const char *device, size_t *index,
                               ulna_error *err);

#endif
