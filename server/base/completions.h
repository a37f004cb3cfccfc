/* A completion queue: carries finished work from other threads back to the loop. */
#ifndef ULNA_BASE_COMPLETIONS_H
#define ULNA_BASE_COMPLETIONS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <uv.h>

#include "engine/base/error.h"

/* A member of what is sent. `complete` runs on the loop, and may free it. */
typedef struct ulna_completion {
    void (*complete)(struct ulna_completion *completion);
    struct ulna_completion *next;
} ulna_completion;

typedef struct {
    uv_async_t wakeup;
    _Atomic(ulna_completion *) latest;
} ulna_completions;

/* The owner closes `wakeup` once no thread can post. */
ulna_status ulna_completions_open(ulna_completions *completions, uv_loop_t *loop, ulna_error *err);

/* Any thread. The completion is no longer the sender's. */
void ulna_completions_post(ulna_completions *completions, ulna_completion *completion);

static inline bool ulna_completions_are_waiting(const ulna_completions *completions)
{
    return completions->latest != NULL;
}

/* Completes what has come, in order. The loop does so by itself while it runs. */
void ulna_completions_drain(ulna_completions *completions);

#endif
