/* The models' queues. Between models, workers and their time are shared evenly; within one, jobs go by
 * priority and then by arrival, and those of a sequence strictly by arrival. A zeroed struct is empty. The
 * pool's lock guards it. */
#ifndef ULNA_POOL_LANES_H
#define ULNA_POOL_LANES_H

#include "server/pool/job.h"

typedef struct {
    struct ulna_lane *first;
    size_t waiting;
    uint64_t clock_ns; /* the workers' time that the lane last chosen had had: where a new lane starts */
    uint64_t looks;
} ulna_lanes;

/* For a job that has been read. False when memory runs out. */
bool ulna_lanes_add(ulna_lanes *lanes, ulna_job *job);

/* Takes out a job that waits. */
void ulna_lanes_remove(ulna_lanes *lanes, ulna_job *job);

/* The job to run next among those that need at most so many bytes for decoding, or NULL. A sequence's job
 * waits while an earlier one, which may be of its sequence, is still being read: `oldest_unread` is the
 * serial of the first such. */
ulna_job *ulna_lanes_next(ulna_lanes *lanes, uint64_t oldest_unread, size_t most_decoding);

/* Takes that job to run it, and puts it back in its place if it must wait after all. */
void ulna_lanes_take(ulna_lanes *lanes, ulna_job *job);
void ulna_lanes_put_back(ulna_lanes *lanes, ulna_job *job);

/* A job that was taken is done, after `ns` of a worker's time. */
void ulna_lanes_finish(ulna_lanes *lanes, ulna_job *job, uint64_t ns);

/* The job to refuse when too many wait: the last to be served in the longest lane. A tie goes against
 * `newest`. */
ulna_job *ulna_lanes_least_deserving(const ulna_job *newest, const ulna_lanes *lanes);

/* The waiting job whose deadline comes first, or NULL when none has one. */
ulna_job *ulna_lanes_most_urgent(const ulna_lanes *lanes);

#endif
