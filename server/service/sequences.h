/* Recurrent state, kept between the requests that give one sequence id to one model. State stays on the
 * version that made it. The scheduler's lock guards all but the state of a sequence that is running. */
#ifndef ULNA_SERVICE_SEQUENCES_H
#define ULNA_SERVICE_SEQUENCES_H

#include "server/service/job.h"

typedef struct ulna_sequence {
    struct ulna_sequence *next;
    ulna_slot *slot;
    ulna_sequence_state *kept; /* NULL unless it is open and has state */
    size_t jobs;               /* that wait for it or run in it */
    const ulna_job *current;   /* has entered, and not yet left */
    bool is_open;
    uint64_t last_used_ns;
    uint64_t last_search; /* for the queues: the search that last passed one of its jobs */
    char id[];
} ulna_sequence;

typedef struct {
    size_t limit;
    uint64_t timeout_ns;
    ulna_sequence *first;
    size_t open_count; /* with those whose first request is running */
    ulna_sequence_state
        *retired; /* for the scheduler to free outside its lock, as each may be a model's last user */
} ulna_sequences;

/* Gives a job that has been read its sequence, if it names one. */
ulna_status ulna_sequence_join(ulna_sequences *sequences, ulna_job *job);

/* The job's turn has come: checks that its sequence is open or may be started, and gives the job its state.
 * It does nothing for a job that has entered, or has no sequence. */
ulna_status ulna_sequence_enter(ulna_sequences *sequences, ulna_job *job);

/* The job is done, whether it entered or not. One that has failed leaves the sequence as it was, so it may be
 * sent again. */
void ulna_sequence_leave(ulna_sequences *sequences, ulna_job *job);

void ulna_sequence_states_free(ulna_sequence_state *first);

/* Drops those that were idle for too long, and tells when the next will have been, or UINT64_MAX. */
uint64_t ulna_sequences_expire(ulna_sequences *sequences, uint64_t now_ns);

#endif
