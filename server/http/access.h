/* Who may call: the API key, and web pages of other origins. */
#ifndef ULNA_HTTP_ACCESS_H
#define ULNA_HTTP_ACCESS_H

#include "server/http/call.h"

/* Refuses what another origin's page sends to change state and, without a key, any request for a foreign host
 * name. For an origin that the settings allow, it adds the CORS headers to the reply. */
ulna_http_status ulna_check_origin(const ulna_call *call, ulna_error *err);

/* A key in a form can be seen only once the body has come. */
ulna_http_status ulna_check_key(const ulna_call *call, ulna_error *err);

#endif
