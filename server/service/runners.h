/* The runners that no job is using, with their arenas. The one that was used last is lent first, so a light
 * load keeps to one warm arena. A zeroed struct is empty. The scheduler guards its own with its lock. */
#ifndef ULNA_SERVICE_RUNNERS_H
#define ULNA_SERVICE_RUNNERS_H

#include "config/settings.h"
#include "engine/runtime/runner.h"

typedef struct {
    ulna_runner *at[ULNA_MAX_WORKERS + 1]; /* the front ends' thread runs jobs too */
    size_t count;
} ulna_runners;

/* A new one if none is idle. NULL when memory runs out. */
ulna_runner *ulna_runners_lend(ulna_runners *idle);
void ulna_runners_return(ulna_runners *idle, ulna_runner *runner); /* accepts NULL */

/* Takes out those whose memory no run has needed since that time, for the caller to free. */
ulna_runners ulna_runners_take_oversized(ulna_runners *idle, uint64_t since_ns);
void ulna_runners_free(ulna_runners *runners);

#endif
