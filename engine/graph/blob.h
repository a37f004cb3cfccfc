/* Shared bytes, such as weights. They are aligned, and may be read ULNA_SLACK past their end. */
#ifndef ULNA_GRAPH_BLOB_H
#define ULNA_GRAPH_BLOB_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/base/memory.h"

/* Its maker fills it; after that it is immutable and any thread may read, retain or release it. */
typedef struct ulna_blob {
    void *data;
    size_t size;
    uint64_t serial; /* never repeats, so it names the contents in a cache key */
    atomic_size_t references;
    enum { ULNA_BLOB_ALLOCATED, ULNA_BLOB_MAPPED, ULNA_BLOB_PART, ULNA_BLOB_HOLLOW } kind;
    struct ulna_blob *whole; /* of a part; retained */
} ulna_blob;

/* The caller holds the one reference. NULL when memory runs out. */
ulna_blob *ulna_blob_create(size_t size);
/* The same for the first bytes of a file that nobody will write to. They count in the memory budget. `flags`
 * go to mmap. */
ulna_blob *ulna_blob_map(int file, size_t size, int flags);
/* The same for bytes of another blob, from an aligned offset. */
ulna_blob *ulna_blob_part(ulna_blob *whole, size_t offset, size_t size);
/* The same for weights that exist only in packed form. Its `data` is not NULL, but must not be read. */
ulna_blob *ulna_blob_hollow(size_t size);

/* Both accept NULL. */
ulna_blob *ulna_blob_retain(ulna_blob *blob);
void ulna_blob_release(ulna_blob *blob);

#endif
