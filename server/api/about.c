/* The routes about the server itself: its probes and its description. */
#include "server/api/routes.h"

extern const unsigned char ulna_openapi[];
extern const size_t ulna_openapi_size;

ulna_outcome ulna_get_health(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    const size_t stuck = ulna_pool_measure(call->api->pool).stuck;
    if (stuck)
        return ulna_refuse(err, ULNA_HTTP_UNAVAILABLE, "%zu of %zu workers are stuck", stuck,
                           call->api->settings->workers);
    ulna_buffer_text(out, "{\"live\":true}\n");
    return ULNA_HTTP_OK;
}

ulna_outcome ulna_get_readiness(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    if (call->api->is_draining)
        return ulna_refuse(err, ULNA_HTTP_UNAVAILABLE, "the server is stopping");
    if (!call->api->registry->has_started)
        return ulna_refuse(err, ULNA_HTTP_UNAVAILABLE, "models are still loading");
    if (!ulna_registry_ready_count(call->api->registry))
        return ulna_refuse(err, ULNA_HTTP_UNAVAILABLE, "no model is serving");
    ulna_buffer_text(out, "{\"ready\":true}\n");
    return ULNA_HTTP_OK;
}

ulna_outcome ulna_get_openapi(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    (void)call, (void)err;
    ulna_buffer_add(out, ulna_openapi, ulna_openapi_size);
    return ULNA_HTTP_OK;
}
