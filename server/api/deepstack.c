/* DeepStack's and CodeProject.AI's detection routes. */
#include <string.h>

#include "server/api/inference.h"
#include "server/api/routes.h"
#include "server/codec/json_writer.h"

static bool is_detector(const ulna_slot *slot)
{
    const char *task = slot->served ? ulna_served_describe(slot->served)->task : NULL;
    return task && strcmp(task, "detect") == 0;
}

static ulna_outcome find_only_detector(const ulna_registry *registry, const char **name, ulna_error *err)
{
    if (!registry->has_started)
        return ulna_refuse(err, ULNA_HTTP_UNAVAILABLE, "models are still loading; try again");
    for (const ulna_slot *slot = registry->first; slot; slot = slot->next) {
        if (is_detector(slot) && *name)
            return ulna_refuse(
                err, ULNA_HTTP_BAD_REQUEST,
                "both '%s' and '%s' detect objects; set detection_model, or post to /v1/vision/custom/NAME",
                *name, slot->name);
        if (is_detector(slot))
            *name = slot->name;
    }
    return *name ? ULNA_HTTP_OK
                 : ulna_refuse(err, ULNA_HTTP_NOT_FOUND, "no model that detects objects is serving");
}

ulna_outcome ulna_post_detection(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    const char *name = call->name ? call->name : call->api->settings->detection_model;
    const ulna_outcome outcome = name ? ULNA_HTTP_OK : find_only_detector(call->api->registry, &name, err);
    (void)out;
    return outcome == ULNA_HTTP_OK ? ulna_call_infer(call, ULNA_DIALECT_DEEPSTACK, name, err) : outcome;
}

ulna_outcome ulna_list_detectors(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    size_t count = 0;
    (void)err;
    ulna_buffer_text(out, "{\"success\":true,\"models\":[");
    for (const ulna_slot *slot = call->api->registry->first; slot; slot = slot->next) {
        if (is_detector(slot)) {
            ulna_buffer_text(out, count++ ? "," : "");
            ulna_json_string(out, slot->name);
        }
    }
    ulna_buffer_text(out, "]}\n");
    return ULNA_HTTP_OK;
}
