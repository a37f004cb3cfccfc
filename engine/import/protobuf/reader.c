#include "engine/import/protobuf/reader.h"

#include <stdarg.h>
#include <stdio.h>

void ulna_reader_fail(ulna_reader *reader, ulna_status status, const char *format, ...)
{
    if (reader->status)
        return;
    reader->status = status;
    va_list args;
    va_start(args, format);
    vsnprintf(reader->err->message, sizeof reader->err->message, format, args);
    va_end(args);
}

void *ulna_reader_array(ulna_reader *reader, size_t count, size_t item_size)
{
    if (reader->status)
        return NULL;
    void *items = ulna_region_array(&reader->scratch, count, item_size);
    if (!items)
        reader->status = ulna_no_memory(reader->err);
    return items;
}

bool ulna_reader_reserve(ulna_reader *reader, uint64_t bytes)
{
    if (bytes > reader->max_bytes - reader->constant_bytes)
        ulna_reader_fail(reader, ULNA_TOO_LARGE, "the model's constants are past the limit of %zu bytes",
                         reader->max_bytes);
    else
        reader->constant_bytes += (size_t)bytes;
    return !reader->status;
}

void ulna_reader_define(ulna_reader *reader, ulna_names *names, const char *name, void *value)
{
    if (reader->status)
        return;
    const void *defined = ulna_names_add(names, &reader->scratch, name, value);
    if (!defined)
        reader->status = ulna_no_memory(reader->err);
    else if (defined != value)
        ulna_reader_fail(reader, ULNA_INVALID, "the name '%s' is defined twice", name);
}
