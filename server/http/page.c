/* The web page: / and /web/FILE. */
#include <string.h>

#include "server/http/routes.h"
#include "server/web/files.h"

/* Only the page's own files run, and the browser refuses to turn any text into markup. */
static const char policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; connect-src "
    "'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

ulna_http_status ulna_get_page(ulna_call *call, ulna_error *err)
{
    const char *name = call->name ? call->name : "index.html";
    const ulna_web_file *file = ulna_web_files;
    while (file->name && strcmp(file->name, name) != 0)
        file++;
    if (!file->name)
        return ulna_refuse(err, ULNA_HTTP_NOT_FOUND, "the web page has no file %.200s", name);
    ulna_exchange_add_header(call->exchange, "Content-Security-Policy", policy);
    /* After an upgrade, a browser must not mix old files with new. */
    ulna_exchange_add_header(call->exchange, "Cache-Control", "no-cache");
    call->content_type = file->content_type;
    ulna_buffer_add(&call->body, file->bytes, *file->size);
    return ULNA_HTTP_OK;
}
