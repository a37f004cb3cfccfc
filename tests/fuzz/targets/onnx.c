#include "tests/fuzz/fuzz.h"

ulna_status fuzz_target(ulna_bytes input, ulna_error *err)
{
    return fuzz_model(".onnx", input, err);
}
