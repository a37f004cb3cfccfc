#include "engine/media/npy.h"

#include "tests/fuzz/fuzz.h"

ulna_status fuzz_target(ulna_bytes input, ulna_error *err)
{
    return ulna_is_npy(input) ? fuzz_request(input, NULL, err)
                              : ulna_fail(err, ULNA_INVALID, "it is not a .npy file");
}
