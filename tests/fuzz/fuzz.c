#include "tests/fuzz/fuzz.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

fuzz_limits fuzz_limit = {
    .memory = 1 << 20, .work = 1 << 21, .run_ns = 20000000, .cpu_seconds = 3, .with_reference = true};

/* The linker puts this in the place of the shape rules' own limit, which allows hours. */
ulna_status __wrap_ulna_expect_work(double steps, ulna_error *err);

ulna_status __wrap_ulna_expect_work(double steps, ulna_error *err)
{
    return steps > fuzz_limit.work ? ulna_fail(err, ULNA_TOO_LARGE, "too much work for a test") : ULNA_OK;
}

void fuzz_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    abort();
}

static void end_hang(int signal)
{
    static const char message[] = "the input takes too long\n";
    (void)signal;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    abort();
}

/* CPU time, so that a busy machine is no find. */
static void allow_seconds(int seconds)
{
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = end_hang}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

ulna_status fuzz_try(ulna_bytes input, ulna_error *err)
{
    err->message[0] = '\0';
    allow_seconds(fuzz_limit.cpu_seconds);
    const ulna_status status = fuzz_target(input, err);
    allow_seconds(0);
    if (status == ULNA_NO_MEMORY || (status && !err->message[0]))
        fuzz_fail("a refusal that does not name its cause: '%s'", err->message);
    return status;
}
