/* The driver for libFuzzer. */
#include <signal.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* libFuzzer's own limit is on the wall clock. This signal makes it stop, with its figures. */
static void stop(int signal)
{
    (void)signal;
    raise(SIGUSR1);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    return sigaction(SIGXCPU, &(struct sigaction){.sa_handler = stop}, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ulna_error err;
    (void)fuzz_try((ulna_bytes){data, size}, &err);
    return 0;
}
