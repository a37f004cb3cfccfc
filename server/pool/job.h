/* An inference request on its way through the pool. It owns all that it needs, so it may outlive its
 * connection. */
#ifndef ULNA_POOL_JOB_H
#define ULNA_POOL_JOB_H

#include <sys/queue.h>

#include "server/base/budget.h"
#include "server/base/mailbox.h"
#include "server/infer/request.h"
#include "server/models/registry.h"

/* A sequence's state, and the copy of the model that it belongs to. */
typedef struct ulna_recurrence {
    ulna_served *served;
    ulna_state state;
    struct ulna_recurrence *next;
} ulna_recurrence;

typedef struct ulna_job {
    /* Set by its maker. From ulna_pool_submit until the letter comes back, the job is the pool's. */
    ulna_letter letter;
    ulna_region region;          /* for the message's text, and for `model` and `version` */
    ulna_message message;        /* its body is freed with the job */
    const char *model, *version; /* as the route names them, which beats the envelope; or NULL */
    ulna_account account;        /* settled when the job is freed */

    /* The result. */
    ulna_outcome outcome;
    ulna_error err;
    ulna_answer answer;
    ulna_slot *slot; /* NULL when no model was found */
    uint64_t queue_ns;

    /* The pool's. */
    ulna_request *request;
    ulna_served *served;
    size_t decoding; /* bytes */
    uint64_t serial, submitted_ns, deadline_ns;
    atomic_bool is_cancelled;
    bool is_in_intake, is_in_lane;
    bool lacked_memory;     /* so it gets one more try, while nothing else runs */
    struct ulna_lane *lane; /* while it waits there or runs */
    struct ulna_sequence *sequence;
    ulna_recurrence *recurrence; /* while it runs in a sequence that has state */
    TAILQ_ENTRY(ulna_job) link;
} ulna_job;

TAILQ_HEAD(ulna_jobs, ulna_job);

void ulna_job_free(ulna_job *job);

/* The first phase: reads the envelope and finds the model. */
ulna_outcome ulna_job_read(ulna_job *job, ulna_registry *registry);

/* True when a job that has been read will be answered in less time than waking another thread would add. */
bool ulna_job_is_brief(const ulna_job *job);

/* The second phase, once its account's run has started: decodes, runs and encodes. `team` may be NULL. After
 * ULNA_NO_MEMORY it may be tried again. */
ulna_status ulna_job_answer(ulna_job *job, ulna_runner *runner, ulna_team *team);

/* Sets the message for a job whose own timeout has passed. */
ulna_outcome ulna_job_refuse_late(ulna_job *job);

#endif
