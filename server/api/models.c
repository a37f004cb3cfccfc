/* /models */
#include <string.h>
#include <strings.h>

#include "server/api/describe.h"
#include "server/api/routes.h"
#include "server/codec/json_writer.h"

static void write_model(ulna_buffer *out, const ulna_slot *slot)
{
    ulna_write_text(out, "{\"name\":", slot->name);
    ulna_write_text(out, ",\"state\":", ulna_state_name(slot));
    if (*ulna_state_reason(slot))
        ulna_write_text(out, ",\"reason\":", ulna_state_reason(slot));
    if (slot->served) {
        const ulna_served_info *about = ulna_served_describe(slot->served);
        ulna_write_text(out, ",\"version\":", about->version);
        ulna_write_signature(out, about, false);
        ulna_buffer_text(out, ",\"backends\":[");
        for (size_t i = 0; i < about->info->backends.count; i++)
            ulna_write_text(out, i ? "," : "", about->info->backends.at[i]->name);
        ulna_buffer_print(out, "],\"stateful\":%s,\"labels\":%zu", about->info->has_state ? "true" : "false",
                          about->label_count);
        if (about->picture_layout)
            ulna_write_text(out, ",\"picture_layout\":", about->picture_layout);
        if (about->task)
            ulna_write_text(out, ",\"task\":", about->task);
    }
    ulna_buffer_text(out, "}");
}

ulna_outcome ulna_get_models(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    (void)err;
    ulna_buffer_text(out, "{\"models\":[");
    for (const ulna_slot *slot = call->api->registry->first; slot; slot = slot->next) {
        write_model(out, slot);
        ulna_buffer_text(out, slot->next ? "," : "");
    }
    ulna_buffer_text(out, "]}\n");
    return ULNA_HTTP_OK;
}

ulna_outcome ulna_get_model(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    ulna_slot *slot;
    const ulna_outcome outcome = ulna_call_model(call, &slot, err);
    if (!slot)
        return outcome;
    write_model(out, slot);
    ulna_buffer_text(out, "\n");
    return ULNA_HTTP_OK;
}

ulna_outcome ulna_get_profile(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    const char *format = ulna_exchange_query(call->exchange, "format");
    const bool as_trace = format && strcasecmp(format, "trace") == 0;
    if (format && !as_trace && strcasecmp(format, "json") != 0)
        return ulna_refuse(err, ULNA_HTTP_BAD_REQUEST, "format is '%.40s', expected json or trace", format);
    ulna_slot *slot;
    const ulna_outcome outcome = ulna_call_model(call, &slot, err);
    if (outcome != ULNA_HTTP_OK)
        return outcome;
    cJSON *profile = ulna_served_profile(slot->served, as_trace);
    ulna_json_document(out, profile);
    ulna_buffer_text(out, "\n");
    cJSON_Delete(profile);
    return ULNA_HTTP_OK;
}
