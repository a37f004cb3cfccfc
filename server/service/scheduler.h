/* Runs jobs on worker threads. A job waits in the unread list until it is read, then in its model's queue;
 * with nothing else waiting, one worker carries it straight through. A timer thread expires jobs and
 * sequences, gives back idle memory, and reads jobs while all workers are busy, so that no refusal waits for
 * an inference to end. The functions are for one thread, the front ends'. */
#ifndef ULNA_SERVICE_SCHEDULER_H
#define ULNA_SERVICE_SCHEDULER_H

#include "config/settings.h"
#include "server/service/job.h"

typedef struct ulna_scheduler ulna_scheduler;

/* The registry must outlive the scheduler. The caller stops *out, after a failure too. */
ulna_status ulna_scheduler_start(ulna_registry *registry, const ulna_settings *settings, ulna_scheduler **out,
                                 ulna_error *err);

/* Takes up the limits that a reload may change. */
void ulna_scheduler_use_limits(ulna_scheduler *scheduler, const ulna_settings *settings);

/* All jobs must be done or cancelled. False, with nothing freed, when a worker is stuck. Accepts NULL. */
bool ulna_scheduler_stop(ulna_scheduler *scheduler);

/* Waking a thread costs more than reading a small request, or than a small model's whole inference. So the
 * caller may offer to do the one, or both; it runs the job only if that is brief and the workers are idle. */
typedef enum { ULNA_CALLER_WAITS, ULNA_CALLER_READS, ULNA_CALLER_RUNS } ulna_caller_offer;

/* Do not hold the registry's lock. */
void ulna_scheduler_submit(ulna_scheduler *scheduler, ulna_job *job, ulna_caller_offer offer);

/* Drops a job that waits, and stops one that runs after its current layer. */
void ulna_scheduler_cancel(ulna_scheduler *scheduler, ulna_job *job);

typedef struct {
    size_t waiting, running, sequences;
    size_t stuck; /* workers whose job should have ended stuck_timeout ago */
} ulna_scheduler_load;

ulna_scheduler_load ulna_scheduler_measure(ulna_scheduler *scheduler);

#endif
