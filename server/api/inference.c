#include "server/api/inference.h"

#include <stdio.h>
#include <string.h>

#include "engine/graph/memory.h"
#include "engine/graph/util.h"
#include "server/api/routes.h"

enum { MAX_QUERY_OPTIONS = 32 };

typedef struct {
    ulna_job job; /* first, so freeing it frees all */
    ulna_errand errand;
    ulna_api *api;
    ulna_outcome abandoned_as;
    bool lacks_memory;
    ulna_query_option query[MAX_QUERY_OPTIONS];
} inference;

static void on_done(ulna_letter *letter)
{
    inference *done = (inference *)letter;
    ulna_job *job = &done->job;
    ulna_call *call = done->errand.call;
    const ulna_request_times times = {ulna_now_ns() - job->submitted_ns, job->queue_ns, job->answer.decode_ns,
                                      job->answer.infer_ns, job->answer.encode_ns};
    if (call && !job->slot)
        ulna_call_count(call, job->outcome, &times);
    else
        ulna_statistics_add(job->slot ? &job->slot->statistics : &done->api->unrouted,
                            call ? job->outcome : done->abandoned_as, &times);
    if (call && job->outcome == ULNA_HTTP_OK) {
        char length[24];
        if (job->answer.header_length) {
            snprintf(length, sizeof length, "%zu", job->answer.header_length);
            ulna_exchange_add_header(call->exchange, "Inference-Header-Content-Length", length);
        }
        ulna_call_reply(call, job->outcome, job->answer.content_type, job->answer.body);
        job->answer.body = (ulna_buffer){0};
    } else if (call) {
        call->errand = NULL;
        ulna_call_refuse(call, job->outcome, job->err.message);
    }
    ulna_job_free(job);
}

static void abandon(ulna_errand *errand, ulna_outcome outcome)
{
    inference *unwanted = (inference *)((char *)errand - offsetof(inference, errand));
    unwanted->abandoned_as = outcome;
    ulna_pool_cancel(unwanted->api->pool, &unwanted->job);
}

static const char *keep(inference *made, const char *text)
{
    const char *copy = text ? ulna_region_copy(&made->job.region, text, strlen(text)) : NULL;
    made->lacks_memory |= text && !copy;
    return copy;
}

static void keep_option(void *visitor, const char *key, const char *value)
{
    inference *made = visitor;
    const size_t place = made->job.message.query_count++;
    if (place < MAX_QUERY_OPTIONS)
        made->query[place] = (ulna_query_option){keep(made, key), keep(made, value)};
}

ulna_outcome ulna_call_infer(ulna_call *call, ulna_dialect dialect, const char *model, ulna_error *err)
{
    ulna_api *api = call->api;
    const ulna_settings *settings = api->settings;
    inference *made = ulna_malloc(sizeof *made);
    if (!made)
        return ulna_outcome_of(ulna_no_memory(err));
    ulna_buffer *body = ulna_exchange_body(call->exchange);
    *made = (inference){{{on_done}, .account = {api->budget, body->size}}, {call, abandon}, api};
    ulna_job *job = &made->job;
    job->model = keep(made, model);
    job->version = keep(made, call->version);
    job->message = (ulna_message){
        dialect,
        ulna_buffer_bytes(body),
        made->query,
        .content_encoding = keep(made, ulna_exchange_header(call->exchange, "Content-Encoding")),
        .inference_header_content_length =
            keep(made, ulna_exchange_header(call->exchange, "Inference-Header-Content-Length")),
        .limits = {ULNA_MIN(settings->max_body, ulna_budget_for_bodies(api->budget)), settings->max_json,
                   settings->max_nesting, settings->max_pixels},
        .account = &job->account};
    *body = (ulna_buffer){0};
    ulna_exchange_each_query(call->exchange, keep_option, made);

    if (made->lacks_memory || job->message.query_count > MAX_QUERY_OPTIONS) {
        const ulna_status status =
            made->lacks_memory ? ulna_no_memory(err)
                               : ulna_fail(err, ULNA_INVALID, "the query is past the limit of %d options",
                                           MAX_QUERY_OPTIONS);
        ulna_job_free(job);
        return ulna_outcome_of(status);
    }
    call->errand = &made->errand;
    call->is_counted = true;
    ulna_pool_submit(api->pool, job);
    return ULNA_HTTP_PENDING;
}

ulna_outcome ulna_post_infer(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    (void)out;
    return ulna_call_infer(call, ULNA_DIALECT_ULNA, NULL, err);
}

ulna_outcome ulna_post_oip_infer(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    (void)out;
    return ulna_call_infer(call, ULNA_DIALECT_OIP, call->name, err);
}
