/* The state of one import of a model file. Its first failure sticks, and whatever takes a failed reader
 * does nothing and returns a dummy, so callers check once, at the end. One thread at a time. */
#ifndef ULNA_IMPORT_PROTOBUF_READER_H
#define ULNA_IMPORT_PROTOBUF_READER_H

#include <stdint.h>

#include "engine/base/error.h"
#include "engine/import/names.h"

typedef struct {
    ulna_status status;
    ulna_error *err;
    bool names_node;     /* the message names one; enclosing nodes then add no prefix of their own */
    ulna_region scratch; /* the reader's maker frees it */
    size_t max_bytes, constant_bytes;
    const struct ulna_file_observer *files; /* for a format that has further files */
} ulna_reader;

__attribute__((format(printf, 3, 4))) void ulna_reader_fail(ulna_reader *reader, ulna_status status,
                                                            const char *format, ...);

/* Zeroed scratch memory. NULL when the import has failed, as it does when memory runs out. */
void *ulna_reader_array(ulna_reader *reader, size_t count, size_t item_size);
#define ulna_reader_new(reader, type, count) ((type *)ulna_reader_array(reader, count, sizeof(type)))

/* Counts bytes of constants against `max_bytes`. False when the import has failed, as it does past that. */
bool ulna_reader_reserve(ulna_reader *reader, uint64_t bytes);

/* Adds to a table in scratch memory. A name that is taken fails the import. */
void ulna_reader_define(ulna_reader *reader, ulna_names *names, const char *name, void *value);

#endif
