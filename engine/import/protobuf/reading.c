#include "engine/import/protobuf/reading.h"

#include <stdarg.h>
#include <stdio.h>

void ulna_reading_fail(ulna_reading *reading, ulna_status status, const char *format, ...)
{
    if (reading->status)
        return;
    reading->status = status;
    va_list args;
    va_start(args, format);
    vsnprintf(reading->err->message, sizeof reading->err->message, format, args);
    va_end(args);
}

void *ulna_reading_array(ulna_reading *reading, size_t count, size_t item_size)
{
    if (reading->status)
        return NULL;
    void *items = ulna_region_array(&reading->scratch, count, item_size);
    if (!items)
        reading->status = ulna_no_memory(reading->err);
    return items;
}

bool ulna_reading_spend(ulna_reading *reading, uint64_t bytes)
{
    if (bytes > reading->max_bytes - reading->constant_bytes)
        ulna_reading_fail(reading, ULNA_TOO_LARGE, "the model's constants are past the limit of %zu bytes",
                          reading->max_bytes);
    else
        reading->constant_bytes += (size_t)bytes;
    return !reading->status;
}

void ulna_reading_define(ulna_reading *reading, ulna_names *names, const char *name, void *value)
{
    if (reading->status)
        return;
    const void *defined = ulna_names_add(names, &reading->scratch, name, value);
    if (!defined)
        reading->status = ulna_no_memory(reading->err);
    else if (defined != value)
        ulna_reading_fail(reading, ULNA_INVALID, "the name '%s' is defined twice", name);
}
