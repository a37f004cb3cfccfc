#include "server/pool/sequences.h"

#include <stdlib.h>
#include <string.h>

#include "engine/graph/util.h"

enum { LONGEST_ID = 256 };

static void shut(ulna_sequences *sequences, ulna_sequence *sequence)
{
    sequences->open_count -= sequence->served != NULL;
    ulna_state_reset(&sequence->state);
    ulna_served_release(sequence->served);
    sequence->served = NULL;
}

static void drop(ulna_sequences *sequences, ulna_sequence **link)
{
    ulna_sequence *sequence = *link;
    *link = sequence->next;
    shut(sequences, sequence);
    ulna_slot_release(sequence->slot);
    free(sequence);
}

static ulna_sequence **place_of(ulna_sequences *sequences, const ulna_slot *slot, const char *id)
{
    ulna_sequence **link = &sequences->first;
    while (*link && ((*link)->slot != slot || strcmp((*link)->id, id) != 0))
        link = &(*link)->next;
    return link;
}

ulna_outcome ulna_sequence_join(ulna_sequences *sequences, ulna_job *job)
{
    const ulna_envelope *envelope = ulna_request_envelope(job->request);
    const char *id = envelope->sequence_id;
    if (!id && (envelope->sequence_start || envelope->sequence_end))
        return ulna_refuse(&job->err, ULNA_HTTP_BAD_REQUEST,
                           "sequence_start or sequence_end came without a sequence_id");
    if (!id)
        return ULNA_HTTP_OK;
    if (strlen(id) > LONGEST_ID)
        return ulna_refuse(&job->err, ULNA_HTTP_BAD_REQUEST, "sequence_id is past the limit of %d bytes",
                           LONGEST_ID);
    ulna_sequence **link = place_of(sequences, job->slot, id);
    if (!*link) {
        *link = calloc(1, sizeof **link + strlen(id) + 1);
        if (!*link)
            return ulna_outcome_of(ulna_no_memory(&job->err));
        (*link)->slot = ulna_slot_retain(job->slot);
        memcpy((*link)->id, id, strlen(id) + 1);
    }
    job->sequence = *link;
    job->sequence->jobs++;
    return ULNA_HTTP_OK;
}

ulna_outcome ulna_sequence_enter(ulna_sequences *sequences, ulna_job *job)
{
    ulna_sequence *sequence = job->sequence;
    if (!sequence)
        return ULNA_HTTP_OK;
    if (ulna_request_envelope(job->request)->sequence_start) {
        shut(sequences, sequence);
        if (sequences->open_count >= sequences->limit)
            return ulna_refuse(&job->err, ULNA_HTTP_UNAVAILABLE,
                               "the limit of %zu open sequences is reached; try again", sequences->limit);
        sequence->served = ulna_served_retain(job->served);
        sequences->open_count++;
    } else if (sequence->served) {
        ulna_served_release(job->served);
        job->served = ulna_served_retain(sequence->served);
    } else {
        return ulna_refuse(
            &job->err, ULNA_HTTP_BAD_REQUEST,
            "sequence '%s' is not open: its first request needs sequence_start, and it ends after %g s "
            "without a request",
            sequence->id, (double)sequences->timeout_ns / 1e9);
    }
    sequence->is_running = true;
    return ULNA_HTTP_OK;
}

/* A request that fails leaves the state as it was, so it may be sent again. */
void ulna_sequence_leave(ulna_sequences *sequences, ulna_job *job, bool has_entered)
{
    ulna_sequence *sequence = job->sequence;
    if (!sequence)
        return;
    job->sequence = NULL;
    sequence->last_used_ns = ulna_now_ns();
    if (has_entered) {
        const ulna_envelope *envelope = ulna_request_envelope(job->request);
        sequence->is_running = false;
        if (job->outcome == ULNA_HTTP_OK ? envelope->sequence_end : envelope->sequence_start)
            shut(sequences, sequence);
    }
    if (--sequence->jobs || sequence->served)
        return;
    ulna_sequence **link = &sequences->first;
    while (*link != sequence)
        link = &(*link)->next;
    drop(sequences, link);
}

uint64_t ulna_sequences_expire(ulna_sequences *sequences, uint64_t now_ns)
{
    uint64_t next = UINT64_MAX;
    for (ulna_sequence **link = &sequences->first; *link;) {
        const uint64_t due = (*link)->jobs ? UINT64_MAX : (*link)->last_used_ns + sequences->timeout_ns;
        if (!(*link)->jobs && due <= now_ns) {
            drop(sequences, link);
        } else {
            next = ULNA_MIN(next, due);
            link = &(*link)->next;
        }
    }
    return next;
}
