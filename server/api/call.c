#include "server/api/call.h"

#include "engine/graph/util.h"
#include "server/codec/json_writer.h"

static unsigned flags_of(const ulna_call *call)
{
    return call->route ? call->route->flags : 0;
}

void ulna_call_count(const ulna_call *call, ulna_outcome outcome, const ulna_request_times *times)
{
    ulna_registry *registry = call->api->registry;
    const char *name = call->name ? call->name : ulna_exchange_query(call->exchange, "model");
    ulna_registry_lock(registry);
    ulna_slot *slot = name ? ulna_registry_find(registry, name) : NULL;
    ulna_statistics_add(slot ? &slot->statistics : &call->api->unrouted, outcome, times);
    ulna_registry_unlock(registry);
}

/* Neither here nor below is the query logged: it may hold a key. */
void ulna_call_reply(ulna_call *call, ulna_outcome outcome, const char *content_type, ulna_buffer body)
{
    if (outcome < ULNA_HTTP_BAD_REQUEST)
        ulna_log(ULNA_LOG_DEBUG, "%.16s %.200s: %d in %.3f ms", call->method, call->path, (int)outcome,
                 (double)(ulna_now_ns() - call->begun_ns) / 1e6);
    call->errand = NULL;
    ulna_exchange_reply(call->exchange, outcome, content_type, body);
}

void ulna_call_refuse(ulna_call *call, ulna_outcome outcome, const char *message)
{
    ulna_errand *errand = call->errand;
    if (errand)
        errand->call = NULL;
    if (errand && errand->abandon)
        errand->abandon(errand, outcome);
    if (flags_of(call) & ULNA_ROUTE_INFERS && !call->is_counted)
        ulna_call_count(call, outcome, &(ulna_request_times){0});
    /* Some clients never show an error, so the log must. A probe's refusal is only an answer. */
    if (!(flags_of(call) & ULNA_ROUTE_OPEN) && ulna_log_admits(&call->api->refusals))
        ulna_log(outcome == ULNA_HTTP_FAULT ? ULNA_LOG_ERROR : ULNA_LOG_WARNING, "%.16s %.200s: %d %s",
                 call->method, call->path, (int)outcome, message);
    if (outcome == ULNA_HTTP_UNAUTHORIZED)
        ulna_exchange_add_header(call->exchange, "WWW-Authenticate", "Bearer");
    ulna_buffer body = {0};
    ulna_buffer_text(&body,
                     flags_of(call) & ULNA_ROUTE_DEEPSTACK ? "{\"success\":false,\"error\":" : "{\"error\":");
    ulna_json_string(&body, message);
    ulna_buffer_text(&body, "}\n");
    ulna_call_reply(call, outcome, "application/json", body);
}
