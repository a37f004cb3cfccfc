#include "engine/base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"

enum { FIRST_CAPACITY = 1000, READ_SIZE = 1 << 16 };

uint8_t *ulna_buffer_room(ulna_buffer *buffer, size_t size)
{
    buffer->failed |= size > SIZE_MAX / 2 - buffer->size;
    if (buffer->failed)
        return NULL;
    if (!buffer->bytes || size > buffer->capacity - buffer->size) {
        const size_t doubled = ULNA_MAX(2 * buffer->capacity, FIRST_CAPACITY);
        const size_t capacity = ULNA_MAX(buffer->size + size, doubled);
        uint8_t *bytes = ulna_realloc(buffer->bytes, capacity);
        buffer->failed = !bytes;
        if (!bytes)
            return NULL;
        buffer->bytes = bytes;
        buffer->capacity = capacity;
    }
    return buffer->bytes + buffer->size;
}

void ulna_buffer_add(ulna_buffer *buffer, const void *bytes, size_t size)
{
    uint8_t *room = ulna_buffer_room(buffer, size);
    if (room && size) {
        memcpy(room, bytes, size);
        buffer->size += size;
    }
}

void ulna_buffer_text(ulna_buffer *buffer, const char *text)
{
    ulna_buffer_add(buffer, text, strlen(text));
}

void ulna_buffer_print(ulna_buffer *buffer, const char *format, ...)
{
    for (size_t size = 128;;) {
        char *room = (char *)ulna_buffer_room(buffer, size);
        if (!room)
            return;
        va_list arguments;
        va_start(arguments, format);
        const int length = vsnprintf(room, size, format, arguments);
        va_end(arguments);
        buffer->failed = length < 0;
        if (length >= 0 && (size_t)length < size) {
            buffer->size += (size_t)length;
            return;
        }
        size = (size_t)length + 1;
    }
}

ulna_status ulna_buffer_status(const ulna_buffer *buffer, ulna_error *err)
{
    return buffer->failed ? ulna_no_memory(err) : ULNA_OK;
}

static ulna_status read_to_end(ulna_buffer *buffer, FILE *file, size_t limit, ulna_error *err)
{
    for (size_t total = 0;;) {
        uint8_t *room = ulna_buffer_room(buffer, READ_SIZE + 1);
        if (!room)
            return ulna_no_memory(err);
        const size_t got = fread(room, 1, READ_SIZE, file);
        room[got] = 0;
        buffer->size += got;
        total += got;
        if (total > limit)
            return ulna_fail(err, ULNA_TOO_LARGE, "the file is past the limit of %zu bytes", limit);
        if (got < READ_SIZE)
            return ferror(file) ? ulna_fail(err, ULNA_SYSTEM, "%s", strerror(errno)) : ULNA_OK;
    }
}

ulna_status ulna_buffer_read(ulna_buffer *buffer, const char *path, size_t limit, ulna_error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        const int cause = errno;
        if (cause == ENOMEM)
            return ulna_no_memory(err);
        return ulna_fail(err, cause == ENOENT ? ULNA_NOT_FOUND : ULNA_SYSTEM, "%s: %s", path,
                         strerror(cause));
    }
    const ulna_status status = read_to_end(buffer, file, limit, err);
    fclose(file);
    return status == ULNA_OK ? ULNA_OK : ulna_fail_in(err, status, "%s", path);
}

ulna_status ulna_buffer_write(const ulna_buffer *buffer, const char *path, ulna_error *err)
{
    ULNA_TRY(ulna_buffer_status(buffer, err));
    FILE *file = fopen(path, "wbe");
    bool written = file && (!buffer->size || fwrite(buffer->bytes, buffer->size, 1, file) == 1);
    if (file)
        written &= fclose(file) == 0;
    return written ? ULNA_OK : ulna_fail(err, ULNA_SYSTEM, "cannot write %s: %s", path, strerror(errno));
}
