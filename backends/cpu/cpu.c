#include "backends/cpu/cpu.h"

ulna_status ulna_cpu_open(bool fp16, const ulna_backend **out, ulna_error *err)
{
    (void)fp16, (void)err;
    *out = NULL;
    return ULNA_OK;
}
