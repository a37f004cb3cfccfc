#include "server/message/inflate.h"

#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>

#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "engine/base/util.h"

enum { GZIP_OR_ZLIB = MAX_WBITS + 32, USUAL_RATIO = 8, LEAST_GUESS = 1 << 16, LARGEST_GUESS = 8 << 20 };

bool ulna_is_gzip(ulna_bytes bytes)
{
    return ulna_bytes_start_with(bytes, "\x1f\x8b\x08");
}

/* Sets out->size to the inflated size. Past the capacity it only counts, writing over what it has. */
static ulna_status inflate_all(z_stream *stream, size_t limit, ulna_buffer *out, ulna_error *err)
{
    for (out->size = 0;;) {
        const size_t offset = out->size % out->capacity;
        const uInt room = (uInt)ULNA_MIN(out->capacity - offset, UINT_MAX);
        stream->next_out = out->bytes + offset;
        stream->avail_out = room;
        const int result = inflate(stream, Z_NO_FLUSH);
        out->size += room - stream->avail_out;
        if (out->size > limit)
            return ulna_fail(err, ULNA_TOO_LARGE, "the body inflates past the limit of %zu bytes", limit);
        if (result == Z_STREAM_END && !stream->avail_in)
            return ULNA_OK;
        if (result == Z_STREAM_END)
            inflateReset(stream); /* gzip files may be joined end to end */
        else if (result == Z_MEM_ERROR)
            return ulna_no_memory(err);
        else if (result != Z_OK)
            return ulna_fail(err, ULNA_INVALID, "the body is not whole gzip or zlib data: %s",
                             stream->msg ? stream->msg : "it ends too soon");
    }
}

static ulna_status inflate_into(ulna_bytes packed, size_t limit, size_t capacity, ulna_buffer *out,
                                ulna_error *err)
{
    z_stream stream = {.next_in = packed.at, .avail_in = (uInt)packed.size};
    ulna_free(out->bytes);
    *out = (ulna_buffer){0};
    if (!ulna_buffer_room(out, capacity) || inflateInit2(&stream, GZIP_OR_ZLIB) != Z_OK)
        return ulna_no_memory(err);
    const ulna_status status = inflate_all(&stream, limit, out, err);
    inflateEnd(&stream);
    return status;
}

ulna_status ulna_inflate(ulna_bytes packed, size_t limit, ulna_buffer *out, ulna_error *err)
{
    if (packed.size > UINT_MAX / 2)
        return ulna_fail(err, ULNA_TOO_LARGE, "the compressed body is past the limit of 2 GiB");
    const size_t guess = ULNA_MIN(packed.size, LARGEST_GUESS / USUAL_RATIO) * USUAL_RATIO + LEAST_GUESS;
    return inflate_into(packed, limit, out->size ? out->size : guess, out, err);
}
