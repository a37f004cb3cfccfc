#include "server/pool/job.h"

#include <inttypes.h>

#include "engine/graph/memory.h"
#include "engine/graph/util.h"

void ulna_job_free(ulna_job *job)
{
    ulna_request_free(job->request);
    ulna_served_release(job->served);
    ulna_slot_release(job->slot);
    ulna_free(job->answer.body.bytes);
    ulna_free((void *)job->message.body.at);
    ulna_budget_give(job->account.budget, job->account.held);
    ulna_region_free(&job->region);
    ulna_free(job);
}

static ulna_outcome find_model(ulna_job *job, ulna_registry *registry, const char *name, const char *version)
{
    ulna_registry_lock(registry);
    const ulna_outcome outcome = ulna_registry_choose(registry, name, version, &job->slot, &job->err);
    if (job->slot)
        ulna_slot_retain(job->slot);
    if (job->slot && outcome == ULNA_HTTP_OK)
        job->served = ulna_served_retain(job->slot->served);
    ulna_registry_unlock(registry);
    return outcome;
}

ulna_outcome ulna_job_read(ulna_job *job, ulna_registry *registry)
{
    ulna_outcome outcome = job->model ? find_model(job, registry, job->model, job->version) : ULNA_HTTP_OK;
    if (outcome == ULNA_HTTP_OK)
        outcome = ulna_outcome_of(ulna_request_parse(&job->message, &job->request, &job->err));
    if (outcome != ULNA_HTTP_OK)
        return outcome;
    const ulna_envelope *envelope = ulna_request_envelope(job->request);
    if (envelope->timeout_us && envelope->timeout_us < UINT64_MAX / 2000)
        job->deadline_ns = job->submitted_ns + envelope->timeout_us * 1000;
    if (!job->model)
        outcome = find_model(job, registry, envelope->model, envelope->version);
    if (outcome != ULNA_HTTP_OK)
        return outcome;
    job->decoding = ulna_request_memory(job->request, job->served);
    return ulna_outcome_of(ulna_account_book_run(&job->account, job->decoding, &job->err));
}

bool ulna_job_is_brief(const ulna_job *job)
{
    enum { BRIEF_NS = 200000, LITTLE_DECODING = 64 << 10 };
    return job->decoding <= LITTLE_DECODING && ulna_served_foresee_ns(job->served, job->decoding) <= BRIEF_NS;
}

ulna_outcome ulna_job_refuse_late(ulna_job *job)
{
    return ulna_refuse(&job->err, ULNA_HTTP_TOO_LATE,
                       "no answer within the request's timeout of %" PRIu64 " microseconds",
                       ulna_request_envelope(job->request)->timeout_us);
}

ulna_status ulna_job_answer(ulna_job *job, ulna_runner *runner, ulna_team *team)
{
    const uint64_t now = ulna_now_ns();
    job->queue_ns = now - job->submitted_ns;
    if (job->deadline_ns && now >= job->deadline_ns)
        return ULNA_CANCELLED;
    ulna_served *served = job->recurrence ? job->recurrence->served : job->served;
    const ulna_run_options options = {team, job->recurrence ? &job->recurrence->state : NULL,
                                      &job->is_cancelled, job->deadline_ns};
    const ulna_status status =
        ulna_request_answer(job->request, served, runner, &options, job->queue_ns, &job->answer, &job->err);

    if (status == ULNA_OK)
        ulna_served_note_time(served, job->decoding, ulna_now_ns() - now);
    ulna_runner_rest(runner);
    if (status != ULNA_NO_MEMORY) {
        ulna_served_release(job->served); /* here, so that the loop seldom has a model to free */
        job->served = NULL;
    }
    return status;
}
