/* The driver for libFuzzer. */
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* libFuzzer's own limit is on the wall clock. SIGUSR1 makes it stop too, with its figures. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *seconds = getenv("FUZZ_CPU_SECONDS");
    struct sigevent stop = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    const struct itimerspec limit = {.it_value.tv_sec = seconds ? strtol(seconds, NULL, 10) : 0};
    timer_t timer;
    (void)argc, (void)argv;
    if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &stop, &timer) != 0 ||
        timer_settime(timer, 0, &limit, NULL) != 0)
        fuzz_fail("cannot limit the CPU time");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ulna_error err;
    (void)fuzz_try((ulna_bytes){data, size}, &err);
    return 0;
}
