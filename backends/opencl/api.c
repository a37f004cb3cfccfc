#include "backends/opencl/api.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>

#include "engine/base/util.h"

ulna_cl_functions ulna_cl;

static ulna_error load_failure;

static void load(void)
{
    /* Some boards ship Arm's driver without a loader. */
    static const char *const libraries[] = {"libOpenCL.so.1", "libmali.so.1", "libmali.so"};
#define ROW(name) {"cl" #name, offsetof(ulna_cl_functions, name)},
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {ULNA_CL_FUNCTIONS(ROW)};

    void *library = NULL;
    for (size_t i = 0; !library && i < ULNA_COUNT(libraries); i++) {
        library = dlopen(libraries[i], RTLD_NOW | RTLD_LOCAL);
        if (!library && i == 0)
            ulna_error_set(&load_failure, "no OpenCL library can be loaded: %s", dlerror());
    }
    if (library)
        load_failure.message[0] = '\0';
    for (size_t i = 0; !load_failure.message[0] && i < ULNA_COUNT(functions); i++) {
        void *address = dlsym(library, functions[i].name);
        memcpy((char *)&ulna_cl + functions[i].offset, &address, sizeof address);
        if (!address)
            ulna_error_set(&load_failure, "the OpenCL library lacks %s of OpenCL 1.2", functions[i].name);
    }
}

ulna_status ulna_cl_load(ulna_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return load_failure.message[0] ? ulna_fail(err, ULNA_UNSUPPORTED, "%s", load_failure.message) : ULNA_OK;
}

static const char *meaning_of(cl_int code)
{
    switch (code) {
    case CL_DEVICE_NOT_AVAILABLE:
        return "the device is not available";
    case CL_COMPILER_NOT_AVAILABLE:
        return "the driver has no compiler";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
        return "the device's memory is exhausted";
    case CL_INVALID_BUFFER_SIZE:
        return "the device's memory has no buffer that large";
    case CL_OUT_OF_RESOURCES:
        return "the device is out of resources";
    case CL_OUT_OF_HOST_MEMORY:
        return "the driver is out of memory";
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
        return "a command failed on the device";
    default:
        return "the driver refuses";
    }
}

void ulna_cl_explain(cl_int code, const char *action, ulna_error *err)
{
    ulna_error_set(err, "OpenCL cannot %s: %s (error %d)", action, meaning_of(code), code);
}
