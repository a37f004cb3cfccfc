#include <stdio.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"

/* JSON holds no NUL, so the first is taken as the start of binary tensors. */
ulna_status fuzz_target(ulna_bytes input, ulna_error *err)
{
    char length[24];
    const uint8_t *binary = memchr(input.at, 0, input.size);
    const ulna_status status = fuzz_request(input, NULL, err);
    if (!binary)
        return status;
    snprintf(length, sizeof length, "%td", binary - input.at);
    return fuzz_request(input, length, err) == ULNA_OK ? ULNA_OK : status;
}
