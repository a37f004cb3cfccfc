#include "server/message/multipart.h"

#include "tests/fuzz/fuzz.h"

ulna_status fuzz_target(ulna_bytes input, ulna_error *err)
{
    return ulna_form_open(input, &(ulna_form){0}) ? fuzz_request(input, NULL, err)
                                                  : ulna_fail(err, ULNA_INVALID, "it is not a form");
}
