/* The state of one reading of a model file. Its first failure sticks, and whatever takes a failed reading
 * does nothing and returns something harmless, so callers check once, at the end. One thread at a time. */
#ifndef ULNA_IMPORT_PROTOBUF_READING_H
#define ULNA_IMPORT_PROTOBUF_READING_H

#include <stdint.h>

#include "engine/base/error.h"
#include "engine/import/names.h"

typedef struct {
    ulna_status status;
    ulna_error *err;
    bool names_node;     /* the message does; the nodes around that one would only crowd out the cause */
    ulna_region scratch; /* the reading's maker frees it */
    size_t max_bytes, constant_bytes;
    const struct ulna_file_observer *files; /* for a format that has further files */
} ulna_reading;

__attribute__((format(printf, 3, 4))) void ulna_reading_fail(ulna_reading *reading, ulna_status status,
                                                             const char *format, ...);

/* Zeroed scratch memory. NULL when the reading has failed, as it does when memory runs out. */
void *ulna_reading_array(ulna_reading *reading, size_t count, size_t item_size);
#define ulna_reading_new(reading, type, count) ((type *)ulna_reading_array(reading, count, sizeof(type)))

/* Counts bytes of constants against `max_bytes`. False when the reading has failed, as it does past that. */
bool ulna_reading_spend(ulna_reading *reading, uint64_t bytes);

/* Adds to a table in scratch memory. A name that is taken fails the reading. */
void ulna_reading_define(ulna_reading *reading, ulna_names *names, const char *name, void *value);

#endif
