#include "server/pool/sequences.h"

#include <string.h>

#include "engine/graph/memory.h"
#include "engine/graph/util.h"

enum { LONGEST_ID = 256 };

static void retire(ulna_sequences *sequences, ulna_recurrence **recurrence)
{
    if (!*recurrence)
        return;
    (*recurrence)->next = sequences->retired;
    sequences->retired = *recurrence;
    *recurrence = NULL;
}

void ulna_recurrences_free(ulna_recurrence *first)
{
    for (ulna_recurrence *next; first; first = next) {
        next = first->next;
        ulna_state_reset(&first->state);
        ulna_served_release(first->served);
        ulna_free(first);
    }
}

static void drop(ulna_sequences *sequences, ulna_sequence **link)
{
    ulna_sequence *sequence = *link;
    *link = sequence->next;
    sequences->open_count -= sequence->is_open;
    retire(sequences, &sequence->kept);
    ulna_slot_release(sequence->slot);
    ulna_free(sequence);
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
        *link = ulna_calloc(1, sizeof **link + strlen(id) + 1);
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
    const bool starts = ulna_request_envelope(job->request)->sequence_start;
    if (!sequence->is_open && !starts)
        return ulna_refuse(
            &job->err, ULNA_HTTP_BAD_REQUEST,
            "sequence '%s' is not open: its first request needs sequence_start, and it ends after %g s "
            "without a request",
            sequence->id, (double)sequences->timeout_ns / 1e9);
    if (!sequence->is_open && sequences->open_count >= sequences->limit)
        return ulna_refuse(&job->err, ULNA_HTTP_UNAVAILABLE,
                           "the limit of %zu open sequences is reached; try again", sequences->limit);
    job->recurrence = starts ? NULL : sequence->kept;
    if (!job->recurrence && ulna_served_describe(job->served)->info->has_state) {
        job->recurrence = ulna_calloc(1, sizeof *job->recurrence);
        if (!job->recurrence)
            return ulna_outcome_of(ulna_no_memory(&job->err));
        job->recurrence->served = ulna_served_retain(job->served);
    }
    sequences->open_count += !sequence->is_open;
    sequence->is_running = true;
    return ULNA_HTTP_OK;
}

void ulna_sequence_exit(ulna_sequences *sequences, ulna_job *job, bool has_succeeded)
{
    ulna_sequence *sequence = job->sequence;
    if (!sequence)
        return;
    sequence->is_running = false;
    if (job->recurrence != sequence->kept)
        retire(sequences, has_succeeded ? &sequence->kept : &job->recurrence);
    if (has_succeeded) {
        sequence->kept = job->recurrence;
        sequence->is_open = !ulna_request_envelope(job->request)->sequence_end;
    }
    job->recurrence = NULL;
    if (!sequence->is_open) {
        sequences->open_count--;
        retire(sequences, &sequence->kept);
    }
}

void ulna_sequence_leave(ulna_sequences *sequences, ulna_job *job)
{
    ulna_sequence *sequence = job->sequence;
    if (!sequence)
        return;
    job->sequence = NULL;
    sequence->last_used_ns = ulna_now_ns();
    if (--sequence->jobs || sequence->is_open)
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
