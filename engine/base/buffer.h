/* Bytes that grow at their end. A zeroed struct is empty, and its owner frees `bytes`. Running out of memory
 * is sticky: later additions do nothing, so a writer checks `failed` once, when it is done. */
#ifndef ULNA_BASE_BUFFER_H
#define ULNA_BASE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/base/error.h"

/* Bytes that belong to someone else. */
typedef struct {
    const uint8_t *at;
    size_t size;
} ulna_bytes;

typedef struct {
    uint8_t *bytes;
    size_t size, capacity;
    bool failed;
} ulna_buffer;

/* Room for `size` more bytes, of which the caller adds what it writes to buffer->size. NULL on failure. */
uint8_t *ulna_buffer_room(ulna_buffer *buffer, size_t size);
void ulna_buffer_add(ulna_buffer *buffer, const void *bytes, size_t size);
void ulna_buffer_text(ulna_buffer *buffer, const char *text);
/* Leaves a NUL after the text that `size` does not count. */
__attribute__((format(printf, 2, 3))) void ulna_buffer_print(ulna_buffer *buffer, const char *format, ...);
ulna_status ulna_buffer_status(const ulna_buffer *buffer, ulna_error *err);

/* Adds a file's bytes, and puts a NUL after them that `size` does not count. Messages name the file. */
ulna_status ulna_buffer_read(ulna_buffer *buffer, const char *path, size_t limit, ulna_error *err);
ulna_status ulna_buffer_write(const ulna_buffer *buffer, const char *path, ulna_error *err);

static inline ulna_bytes ulna_buffer_bytes(const ulna_buffer *buffer)
{
    return (ulna_bytes){buffer->bytes, buffer->size};
}

#endif
