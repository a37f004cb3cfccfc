/* Shared bytes, such as weights, from ulna_allocate. */
#ifndef ULNA_GRAPH_BLOB_H
#define ULNA_GRAPH_BLOB_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/base/memory.h"

/* Its maker fills it; after that it is immutable and any thread may
 * read, retain or release it. */
typedef struct {
    void *data;
    size_t size;
    uint64_t serial; /* never repeats, so it names the contents in a cache key */
    atomic_size_t references;
} ulna_blob;

/* The caller holds the one reference. NULL when memory runs out. */
ulna_blob *ulna_blob_create(size_t size);
/* Both accept NULL. */
ulna_blob *ulna_blob_retain(ulna_blob *blob);
void ulna_blob_release(ulna_blob *blob);

#endif
