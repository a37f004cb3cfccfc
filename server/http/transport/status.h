/* HTTP's status codes, and those that Ulna's own statuses get. */
#ifndef ULNA_HTTP_TRANSPORT_STATUS_H
#define ULNA_HTTP_TRANSPORT_STATUS_H

#include "engine/base/error.h"

typedef enum {
    ULNA_HTTP_PENDING = 0,
    ULNA_HTTP_OK = 200,
    ULNA_HTTP_NO_CONTENT = 204,
    ULNA_HTTP_BAD_REQUEST = 400,
    ULNA_HTTP_UNAUTHORIZED = 401,
    ULNA_HTTP_FORBIDDEN = 403,
    ULNA_HTTP_NOT_FOUND = 404,
    ULNA_HTTP_BAD_METHOD = 405,
    ULNA_HTTP_TOO_LARGE = 413,
    ULNA_HTTP_CLIENT_LEFT = 499,
    ULNA_HTTP_FAULT = 500,
    ULNA_HTTP_UNAVAILABLE = 503,
    ULNA_HTTP_TOO_LATE = 504,
} ulna_http_status;

#define ulna_refuse(err, status, ...) (ulna_error_set(err, __VA_ARGS__), (ulna_http_status)(status))

static inline ulna_http_status ulna_http_status_of(ulna_status status)
{
    static const ulna_http_status codes[] = {
        [ULNA_OK] = ULNA_HTTP_OK,
        [ULNA_INVALID] = ULNA_HTTP_BAD_REQUEST,
        [ULNA_UNSUPPORTED] = ULNA_HTTP_BAD_REQUEST,
        [ULNA_NOT_FOUND] = ULNA_HTTP_NOT_FOUND,
        [ULNA_TOO_LARGE] = ULNA_HTTP_TOO_LARGE,
        [ULNA_NO_MEMORY] = ULNA_HTTP_UNAVAILABLE,
        [ULNA_CANCELLED] = ULNA_HTTP_CLIENT_LEFT,
        [ULNA_BUSY] = ULNA_HTTP_UNAVAILABLE,
        [ULNA_DEADLINE] = ULNA_HTTP_TOO_LATE,
        [ULNA_SYSTEM] = ULNA_HTTP_FAULT,
    };
    return codes[status];
}

#endif
