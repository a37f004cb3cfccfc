#include "engine/api/call.h"

static _Thread_local ulna_error last_error;

const char *ulna_version(void)
{
    return ULNA_VERSION;
}

const char *ulna_last_error(void)
{
    return last_error.message;
}

void ulna_api_enter(ulna_api_call *call)
{
    /* For "C", the C library gives a static object. */
    call->host = uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    call->err.message[0] = '\0';
}

ulna_status ulna_api_leave(const ulna_api_call *call, ulna_status status)
{
    uselocale(call->host);
    if (status != ULNA_OK)
        last_error = call->err;
    return status;
}

void ulna_api_refuse(const char *function, const char *message)
{
    ulna_error_set(&last_error, "%s: %s", function, message);
}
