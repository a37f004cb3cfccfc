/* Triton's repository extension. A request picks among the models in the configured folders; it never gives a
 * path or a file. */
#include <string.h>

#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "engine/base/util.h"
#include "server/http/describe.h"
#include "server/http/routes.h"
#include "server/message/json_reader.h"

/* Leaves *member NULL when the body is empty or lacks the key. The caller frees `json`. */
static ulna_status read_member(const ulna_call *call, const char *key, ulna_json_input *json,
                               const cJSON **member, ulna_error *err)
{
    const ulna_bytes body = ulna_bytes_trim(ulna_buffer_bytes(ulna_exchange_body(call->exchange)));
    const ulna_json_rules rules = {call->api->settings->max_json, call->api->settings->max_nesting};
    *member = NULL;
    if (!body.size)
        return ULNA_OK;
    ULNA_TRY(ulna_json_read(body, &rules, json, err));
    if (!cJSON_IsObject(json->root))
        return ulna_fail(err, ULNA_INVALID, "%s came, expected an object", ulna_json_kind(json, json->root));
    return ulna_json_member(json->root, key, member, err);
}

ulna_http_status ulna_post_index(ulna_call *call, ulna_error *err)
{
    ulna_json_input json = {0};
    const cJSON *ready;
    ulna_status status = read_member(call, "ready", &json, &ready, err);
    if (status == ULNA_OK && ready && !cJSON_IsBool(ready))
        status =
            ulna_fail(err, ULNA_INVALID, "ready is %s, expected true or false", ulna_json_kind(&json, ready));
    const ulna_json list = ulna_json_array(ulna_json_top(&call->json), NULL);
    for (const ulna_slot *slot = call->api->registry->first; slot && status == ULNA_OK; slot = slot->next) {
        if (!slot->session && cJSON_IsTrue(ready))
            continue;
        const ulna_json model = ulna_json_object(list, NULL);
        ulna_json_text(model, "name", slot->name);
        if (slot->session)
            ulna_json_text(model, "version", slot->session->version);
        ulna_json_text(model, "state", ulna_state_name(slot));
        ulna_json_text(model, "reason", ulna_state_reason(slot));
    }
    ulna_json_free(&json);
    return ulna_http_status_of(status);
}

static ulna_status refuse_uploads(const ulna_call *call, ulna_error *err)
{
    ulna_json_input json = {0};
    const cJSON *parameters;
    ulna_status status = read_member(call, "parameters", &json, &parameters, err);
    for (const cJSON *item = status == ULNA_OK && parameters ? parameters->child : NULL; item;
         item = item->next)
        if (item->string && (strcmp(item->string, "config") == 0 || strncmp(item->string, "file:", 5) == 0))
            status = ulna_fail(err, ULNA_UNSUPPORTED,
                               "the parameter '%.80s' came, but models and their settings are "
                               "read only from the server's own files",
                               item->string);
    ulna_json_free(&json);
    return status;
}

typedef struct {
    ulna_order order;
    ulna_completion completion;
    ulna_completions *completions;
    ulna_pending pending;
    char name[];
} control;

static void post_to_loop(ulna_order *order)
{
    control *done = (control *)order;
    ulna_completions_post(done->completions, &done->completion);
}

static void reply(ulna_completion *completion)
{
    control *done = ULNA_CONTAINER(completion, control, completion);
    ulna_call *call = done->pending.call;
    if (call && done->order.status == ULNA_OK) {
        ulna_json_root_object(&call->json);
        ulna_call_answer(call, ULNA_HTTP_OK);
    } else if (call) {
        ulna_call_refuse(call, ulna_http_status_of(done->order.status), done->order.err.message);
    }
    ulna_free(done);
}

static ulna_http_status order(ulna_call *call, ulna_order_kind kind, ulna_error *err)
{
    if (call->api->settings->model_control != ULNA_SWITCH_ON)
        return ulna_refuse(err, ULNA_HTTP_FORBIDDEN,
                           "loading and unloading by request is off; set model_control = yes");
    const ulna_status status = refuse_uploads(call, err);
    if (status != ULNA_OK)
        return ulna_http_status_of(status);
    control *made = ulna_malloc(sizeof *made + strlen(call->name) + 1);
    if (!made)
        return ulna_http_status_of(ulna_no_memory(err));
    *made = (control){{post_to_loop, kind, made->name}, {reply}, call->api->completions, {call}};
    memcpy(made->name, call->name, strlen(call->name) + 1);
    if (!ulna_loader_order(call->api->loader, &made->order)) {
        ulna_free(made);
        return ulna_refuse(err, ULNA_HTTP_UNAVAILABLE, "too many loads and unloads are waiting; try again");
    }
    call->pending = &made->pending;
    return ULNA_HTTP_PENDING;
}

ulna_http_status ulna_post_load(ulna_call *call, ulna_error *err)
{
    return order(call, ULNA_ORDER_LOAD, err);
}

ulna_http_status ulna_post_unload(ulna_call *call, ulna_error *err)
{
    return order(call, ULNA_ORDER_UNLOAD, err);
}
