/* Which host names a daemon without a key answers to. A web page can point its own name at the daemon's
 * address (DNS rebinding) and so pass for the same origin; only the Host header then gives it away. */
#ifndef ULNA_HTTP_HOST_H
#define ULNA_HTTP_HOST_H

#include <stdbool.h>

#include "config/settings.h"

/* `host` is a Host header. Localhost and addresses are always allowed; with `is_on_network`, so are the names
 * that public DNS cannot give. */
bool ulna_host_is_allowed(const char *host, const ulna_list *allowed_hosts, bool is_on_network);

#endif
