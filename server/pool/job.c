#include "server/pool/job.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/graph/util.h"

void ulna_job_free(ulna_job *job)
{
    ulna_request_free(job->request);
    ulna_served_release(job->served);
    ulna_slot_release(job->slot);
    free(job->answer.body.bytes);
    free((void *)job->message.body.at);
    ulna_budget_give(job->budget, job->held);
    ulna_region_free(&job->region);
    free(job);
}

static ulna_outcome reserve(ulna_job *job, size_t bytes)
{
    const size_t limit = job->budget->limit;
    if (bytes > limit - job->held)
        return ulna_refuse(
            &job->err, ULNA_HTTP_TOO_LARGE,
            "the request needs %zu more bytes once decoded, past the limit of %zu for all requests", bytes,
            limit);
    if (bytes && !ulna_budget_take(job->budget, bytes, limit))
        return ulna_refuse(&job->err, ULNA_HTTP_UNAVAILABLE,
                           "other requests hold the memory that this one needs; try again");
    job->held += bytes;
    return ULNA_HTTP_OK;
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
    return outcome == ULNA_HTTP_OK ? reserve(job, ulna_request_held(job->request)) : outcome;
}

ulna_outcome ulna_job_refuse_late(ulna_job *job)
{
    return ulna_refuse(&job->err, ULNA_HTTP_TOO_LATE,
                       "no answer within the request's timeout of %" PRIu64 " microseconds",
                       ulna_request_envelope(job->request)->timeout_us);
}

ulna_outcome ulna_job_answer(ulna_job *job, ulna_runner *runner, ulna_team *team, ulna_state *state)
{
    const uint64_t now = ulna_now_ns();
    job->queue_ns = now - job->submitted_ns;
    if (job->deadline_ns && now >= job->deadline_ns)
        return ulna_job_refuse_late(job);
    const size_t bytes = ulna_request_memory(job->request, job->served);
    const ulna_outcome outcome = reserve(job, bytes);
    if (outcome != ULNA_HTTP_OK)
        return outcome;
    const ulna_run_options options = {team, state, &job->is_cancelled, job->deadline_ns};
    const ulna_status status = ulna_request_answer(job->request, job->served, runner, &options, job->queue_ns,
                                                   &job->answer, &job->err);
    ulna_budget_give(job->budget, bytes);
    job->held -= bytes;
    ulna_runner_rest(runner);
    ulna_served_release(job->served); /* here, so that the loop seldom has a model to free */
    job->served = NULL;
    return status == ULNA_CANCELLED ? ulna_job_refuse_late(job) : ulna_outcome_of(status);
}
