#include "engine/runtime/backends.h"

#include <string.h>
#include <strings.h>

#include "backends/cpu/cpu.h"
#include "backends/opencl/opencl.h"
#include "backends/reference/reference.h"
#include "engine/base/util.h"

typedef ulna_status opener(const ulna_backend_settings *settings, const ulna_backend **out, ulna_error *err);

static ulna_status open_reference(const ulna_backend_settings *settings, const ulna_backend **out,
                                  ulna_error *err)
{
    (void)settings;
    (void)err;
    *out = &ulna_reference_backend;
    return ULNA_OK;
}

/* The default must work everywhere, so a CPU without a SIMD backend gets the reference. */
static ulna_status open_cpu(const ulna_backend_settings *settings, const ulna_backend **out, ulna_error *err)
{
    ULNA_TRY(ulna_cpu_open(settings->fp16, out, err));
    return *out ? ULNA_OK : open_reference(settings, out, err);
}

static ulna_status open_simd(const char *name, const char *needs, const ulna_backend_settings *settings,
                             const ulna_backend **out, ulna_error *err)
{
    ULNA_TRY(open_cpu(settings, out, err));
    if (strcmp((*out)->name, name) != 0)
        return ulna_fail(err, ULNA_UNSUPPORTED, "it needs %s", needs);
    return ULNA_OK;
}

static ulna_status open_neon(const ulna_backend_settings *settings, const ulna_backend **out, ulna_error *err)
{
    return open_simd("neon", "an Arm CPU with NEON", settings, out, err);
}

static ulna_status open_x86(const ulna_backend_settings *settings, const ulna_backend **out, ulna_error *err)
{
    return open_simd("x86", "an x86-64 CPU with AVX2 and FMA", settings, out, err);
}

static ulna_status open_opencl(const ulna_backend_settings *settings, const ulna_backend **out,
                               ulna_error *err)
{
    return ulna_opencl_open(&settings->opencl, settings->fp16, out, err);
}

static const struct {
    const char *name;
    opener *open;
} known[] = {
    {"cpu", open_cpu},       {"neon", open_neon},           {"x86", open_x86},
    {"opencl", open_opencl}, {"reference", open_reference}, {"CpuAcc", open_cpu},
    {"GpuAcc", open_opencl}, {"CpuRef", open_reference},
};

static opener *find(const char *name, size_t length)
{
    for (size_t i = 0; i < ULNA_COUNT(known); i++)
        if (strlen(known[i].name) == length && strncasecmp(known[i].name, name, length) == 0)
            return known[i].open;
    return NULL;
}

/* The reference takes every layer, so nothing after it would be asked. */
static void append(ulna_backends *backends, const ulna_backend *backend)
{
    for (size_t i = 0; i < backends->count; i++)
        if (backends->at[i] == backend || backends->at[i] == &ulna_reference_backend)
            return;
    backends->at[backends->count++] = backend;
}

ulna_status ulna_backends_open(const ulna_backend_settings *settings, ulna_backends *out, ulna_error *err)
{
    static const char separators[] = ", \t",
                      names[] = "a list of cpu, neon, x86, opencl or reference, or fastest alone";
    const bool fastest = settings->list && strcasecmp(settings->list, "fastest") == 0;
    const char *name = settings->list ? settings->list : "cpu";
    if (fastest)
        name = "opencl,cpu";
    const ulna_backend *device = NULL;
    ulna_status last = ULNA_INVALID;
    *out = (ulna_backends){.keep_fastest = fastest};
    err->message[0] = '\0';

    for (size_t length = 0;; name += length) {
        name += strspn(name, separators);
        length = strcspn(name, separators);
        if (length == 0)
            break;
        opener *open = find(name, length);
        if (!open)
            return ulna_fail(err, ULNA_INVALID, "unknown backend '%.*s', expected %s", (int)length, name,
                             names);
        const ulna_backend *backend = NULL;
        last = open(settings, &backend, err);
        if (last) {
            ulna_error_prefix(err, "backend '%.*s' is not available", (int)length, name);
            continue;
        }
        append(out, backend);
        if (open == open_opencl)
            device = backend;
        else
            out->optional = device;
    }
    if (last && !err->message[0])
        return ulna_fail(err, ULNA_INVALID, "no backend is named, expected %s", names);
    append(out, &ulna_reference_backend);
    return last;
}

bool ulna_backends_use_device(const ulna_backends *backends)
{
    for (size_t i = 0; i < backends->count; i++)
        if (strcmp(backends->at[i]->name, "opencl") == 0)
            return true;
    return false;
}
