/* What the fuzz targets and their two drivers share. One thread. A fault ends the process. */
#ifndef ULNA_TESTS_FUZZ_H
#define ULNA_TESTS_FUZZ_H

#include "engine/base/buffer.h"

typedef struct {
    size_t memory;       /* for a model */
    double work;         /* operations in one layer */
    uint64_t run_ns;     /* the deadline of an inference, which ends a loop that does not */
    int cpu_seconds;     /* for one input in all; past that it has hung */
    bool with_reference; /* models run on the reference too */
} fuzz_limits;

/* Small at first, so that inputs are quick. A driver may raise them. */
extern fuzz_limits fuzz_limit;

/* Each file of targets/ defines this. It succeeds when the input was taken, and not refused. */
ulna_status fuzz_target(ulna_bytes input, ulna_error *err);

/* For drivers: runs the target, which must not hang, and must give a cause for a refusal. */
ulna_status fuzz_try(ulna_bytes input, ulna_error *err);

/* Loads a model whose file has this ending, and runs it on noise. */
ulna_status fuzz_model(const char *ending, ulna_bytes file, ulna_error *err);

/* Parses a body and answers it with each of models/. The length is that of Triton's JSON header, or NULL. */
ulna_status fuzz_request(ulna_bytes body, const char *header_length, ulna_error *err);

__attribute__((format(printf, 1, 2), noreturn)) void fuzz_fail(const char *format, ...);

#endif
