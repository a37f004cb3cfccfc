/* Triton's repository extension. A request picks among the models in the configured folders; it never gives a
 * path or a file. */
#include <string.h>

#include "engine/graph/memory.h"
#include "server/api/describe.h"
#include "server/api/routes.h"
#include "server/codec/json_reader.h"
#include "server/codec/text.h"

/* Leaves *member NULL when the body is empty or lacks the key. The caller frees `json`. */
static ulna_status read_member(const ulna_call *call, const char *key, ulna_json *json, const cJSON **member,
                               ulna_error *err)
{
    const ulna_bytes body = ulna_bytes_trim(ulna_buffer_bytes(ulna_exchange_body(call->exchange)));
    const ulna_json_rules rules = {"inputs", call->api->settings->max_json, call->api->settings->max_nesting};
    *member = NULL;
    if (!body.size)
        return ULNA_OK;
    ULNA_TRY(ulna_json_read(body, &rules, json, err));
    if (!cJSON_IsObject(json->root))
        return ulna_fail(err, ULNA_INVALID, "%s came, expected an object", ulna_json_kind(json, json->root));
    return ulna_json_member(json->root, key, member, err);
}

ulna_outcome ulna_post_index(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    ulna_json json = {0};
    const cJSON *ready;
    ulna_status status = read_member(call, "ready", &json, &ready, err);
    if (status == ULNA_OK && ready && !cJSON_IsBool(ready))
        status =
            ulna_fail(err, ULNA_INVALID, "ready is %s, expected true or false", ulna_json_kind(&json, ready));
    size_t count = 0;
    ulna_buffer_text(out, "[");
    for (const ulna_slot *slot = call->api->registry->first; slot && status == ULNA_OK; slot = slot->next) {
        if (!slot->served && cJSON_IsTrue(ready))
            continue;
        ulna_write_text(out, count++ ? ",{\"name\":" : "{\"name\":", slot->name);
        if (slot->served)
            ulna_write_text(out, ",\"version\":", ulna_served_describe(slot->served)->version);
        ulna_write_text(out, ",\"state\":", ulna_state_name(slot));
        ulna_write_text(out, ",\"reason\":", ulna_state_reason(slot));
        ulna_buffer_text(out, "}");
    }
    ulna_buffer_text(out, "]\n");
    ulna_json_free(&json);
    return ulna_outcome_of(status);
}

static ulna_status refuse_uploads(const ulna_call *call, ulna_error *err)
{
    ulna_json json = {0};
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
    ulna_errand errand;
    char name[];
} control;

static void on_done(ulna_letter *letter)
{
    control *done = (control *)letter;
    ulna_call *call = done->errand.call;
    if (call && done->order.status == ULNA_OK) {
        ulna_buffer body = {0};
        ulna_buffer_text(&body, "{}\n");
        ulna_call_reply(call, ULNA_HTTP_OK, "application/json", body);
    } else if (call) {
        ulna_call_refuse(call, ulna_outcome_of(done->order.status), done->order.err.message);
    }
    ulna_free(done);
}

static ulna_outcome order(ulna_call *call, ulna_order_kind kind, ulna_error *err)
{
    if (call->api->settings->model_control != ULNA_SWITCH_ON)
        return ulna_refuse(err, ULNA_HTTP_FORBIDDEN,
                           "loading and unloading by request is off; set model_control = yes");
    const ulna_status status = refuse_uploads(call, err);
    if (status != ULNA_OK)
        return ulna_outcome_of(status);
    control *made = ulna_malloc(sizeof *made + strlen(call->name) + 1);
    if (!made)
        return ulna_outcome_of(ulna_no_memory(err));
    *made = (control){{{on_done}, kind, made->name}, {call}};
    memcpy(made->name, call->name, strlen(call->name) + 1);
    if (!ulna_loader_order(call->api->loader, &made->order)) {
        ulna_free(made);
        return ulna_refuse(err, ULNA_HTTP_UNAVAILABLE, "too many loads and unloads are waiting; try again");
    }
    call->errand = &made->errand;
    return ULNA_HTTP_PENDING;
}

ulna_outcome ulna_post_load(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    (void)out;
    return order(call, ULNA_ORDER_LOAD, err);
}

ulna_outcome ulna_post_unload(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    (void)out;
    return order(call, ULNA_ORDER_UNLOAD, err);
}
