#include "engine/base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "engine/base/memory.h"

void ulna_error_set(ulna_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
}

void ulna_error_prefix(ulna_error *err, const char *format, ...)
{
    /* A long name must not crowd out the cause. */
    char context[sizeof err->message / 4];
    const ulna_error cause = *err;
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    ulna_error_set(err, "%s: %s", context, cause.message);
}

void ulna_error_set_no_memory(ulna_error *err)
{
    if (ulna_memory_was_refused())
        ulna_error_set(err, "out of memory within the max_memory of %zu bytes", ulna_memory_limit());
    else
        ulna_error_set(err, "out of memory");
}
