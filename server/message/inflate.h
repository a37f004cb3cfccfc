/* Compressed request bodies. */
#ifndef ULNA_MESSAGE_INFLATE_H
#define ULNA_MESSAGE_INFLATE_H

#include "engine/base/buffer.h"

bool ulna_is_gzip(ulna_bytes bytes);

/* Reads gzip or zlib into an empty buffer, taking a few megabytes at most. When that was too little, `size`
 * ends above `capacity`: call again with the same buffer to spend the memory. */
ulna_status ulna_inflate(ulna_bytes packed, size_t limit, ulna_buffer *out, ulna_error *err);

#endif
