/* DeepStack's and CodeProject.AI's detection routes. */
#include "server/api/inference.h"
#include "server/api/routes.h"
#include "server/codec/json_writer.h"

static bool is_detector(const ulna_slot *slot)
{
    return slot->served && slot->may_detect;
}

static ulna_outcome find_only_detector(const ulna_registry *registry, ulna_slot **found, ulna_error *err)
{
    if (!registry->has_started)
        return ulna_refuse(err, ULNA_HTTP_UNAVAILABLE, "models are still loading; try again");
    for (ulna_slot *slot = registry->first; slot; slot = slot->next) {
        if (is_detector(slot) && *found)
            return ulna_refuse(
                err, ULNA_HTTP_BAD_REQUEST,
                "both '%s' and '%s' detect objects; set detection_model, or post to /v1/vision/custom/NAME",
                (*found)->name, slot->name);
        if (is_detector(slot))
            *found = ulna_slot_retain(slot);
    }
    for (const ulna_slot *slot = registry->first; slot && *found; slot = slot->next)
        if (slot->may_detect && !slot->served)
            return ulna_refuse(
                err, ULNA_HTTP_BAD_REQUEST,
                "'%s' detects objects, but '%s', which is not serving, may be the one that is meant; "
                "set detection_model, or post to /v1/vision/custom/NAME",
                (*found)->name, slot->name);
    return *found ? ULNA_HTTP_OK
                  : ulna_refuse(err, ULNA_HTTP_NOT_FOUND, "no model that detects objects is serving");
}

ulna_outcome ulna_post_detection(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    const char *name = call->name ? call->name : call->api->settings->detection_model;
    (void)out;
    if (name)
        return ulna_call_infer(call, ULNA_DIALECT_DEEPSTACK, name, err);
    ulna_slot *only = NULL;
    ulna_registry_lock(call->api->registry);
    ulna_outcome outcome = find_only_detector(call->api->registry, &only, err);
    ulna_registry_unlock(call->api->registry);
    if (outcome == ULNA_HTTP_OK)
        outcome = ulna_call_infer(call, ULNA_DIALECT_DEEPSTACK, only->name, err);
    ulna_slot_release(only);
    return outcome;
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
