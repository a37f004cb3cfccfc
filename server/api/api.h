/* The routes. The loop's thread only. */
#ifndef ULNA_API_API_H
#define ULNA_API_API_H

#include "server/base/log.h"
#include "server/http/http.h"
#include "server/http/listener.h"
#include "server/models/loader.h"
#include "server/pool/pool.h"

/* What the routes work with. All that it points to is borrowed. */
typedef struct {
    const ulna_settings *settings;
    const char *key; /* NULL when none is needed */
    ulna_registry *registry;
    ulna_loader *loader;
    ulna_pool *pool;
    ulna_budget *budget;
    ulna_http *http;
    const ulna_address *address;
    bool is_draining;

    ulna_statistics unrouted; /* of inference requests that were refused before their model was known */
    ulna_log_throttle refusals;
} ulna_api;

ulna_http_handler ulna_api_handler(ulna_api *api);

#endif
