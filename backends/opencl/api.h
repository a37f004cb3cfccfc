/* OpenCL 1.2, loaded at run time so that Ulna starts on a machine without it. */
#ifndef ULNA_OPENCL_API_H
#define ULNA_OPENCL_API_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "engine/base/error.h"

// clang-format off
#define ULNA_CL_FUNCTIONS(F)                                                                        \
    F(GetPlatformIDs) F(GetPlatformInfo) F(GetDeviceIDs) F(GetDeviceInfo) F(CreateContext)          \
    F(CreateCommandQueue) F(ReleaseCommandQueue) F(Flush) F(Finish)                                 \
    F(CreateBuffer) F(CreateSubBuffer) F(ReleaseMemObject) F(SetMemObjectDestructorCallback)        \
    F(EnqueueFillBuffer) F(EnqueueMapBuffer) F(EnqueueUnmapMemObject)                               \
    F(CreateProgramWithSource) F(CreateProgramWithBinary) F(BuildProgram) F(GetProgramInfo)         \
    F(GetProgramBuildInfo) F(ReleaseProgram)                                                        \
    F(CreateKernel) F(GetKernelInfo) F(GetKernelWorkGroupInfo) F(SetKernelArg) F(ReleaseKernel)     \
    F(EnqueueNDRangeKernel) F(WaitForEvents) F(GetEventProfilingInfo) F(ReleaseEvent)
// clang-format on

/* ulna_cl.Finish is clFinish, and so on, once ulna_cl_load has succeeded. */
#define ULNA_CL_MEMBER(name) __typeof__(cl##name) *(name);
typedef struct {
    ULNA_CL_FUNCTIONS(ULNA_CL_MEMBER)
} ulna_cl_functions;

extern ulna_cl_functions ulna_cl;

/* The library stays loaded. Any thread. */
ulna_status ulna_cl_load(ulna_error *err);

/* Sets the message to "OpenCL cannot <action>: <what the code means>". */
void ulna_cl_explain(cl_int code, const char *action, ulna_error *err);

/* Any code but CL_SUCCESS is ULNA_SYSTEM. */
static inline ulna_status ulna_cl_check(cl_int code, const char *action, ulna_error *err)
{
    if (code == CL_SUCCESS)
        return ULNA_OK;
    ulna_cl_explain(code, action, err);
    return ULNA_SYSTEM;
}

#endif
