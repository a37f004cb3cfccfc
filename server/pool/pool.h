/* The workers and their two queues. A job waits in the intake until its envelope is read, then in its model's
 * lane until it is answered; with nothing else waiting, one worker carries it straight through. While all
 * workers are busy a clerk reads the envelopes, so that refusals and timeouts never wait for an inference to
 * end. The functions are for the loop's thread, which reads light envelopes itself, and runs a brief job when
 * the pool is idle. */
#ifndef ULNA_POOL_POOL_H
#define ULNA_POOL_POOL_H

#include "config/settings.h"
#include "server/pool/job.h"

typedef struct ulna_pool ulna_pool;

/* All three must outlive the pool. The caller stops *out, after a failure too. */
ulna_status ulna_pool_start(ulna_registry *registry, const ulna_settings *settings, ulna_mailbox *mailbox,
                            ulna_pool **out, ulna_error *err);

/* All jobs must be done or cancelled. False, with nothing freed, when a worker is stuck. Accepts NULL. */
bool ulna_pool_stop(ulna_pool *pool);

/* The job always comes back through the mailbox, with its outcome. Do not hold the registry's lock. */
void ulna_pool_submit(ulna_pool *pool, ulna_job *job);

/* Drops a job that waits, and stops one that runs after its current step. */
void ulna_pool_cancel(ulna_pool *pool, ulna_job *job);

typedef struct {
    size_t waiting, running, sequences;
    size_t stuck; /* workers whose job should have ended stuck_timeout ago */
} ulna_pool_load;

ulna_pool_load ulna_pool_measure(ulna_pool *pool);

#endif
