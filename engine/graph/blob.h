/* Memory that kernels read: aligned, with slack at the end so that a vector load may run past the data. */
#ifndef ULNA_GRAPH_BLOB_H
#define ULNA_GRAPH_BLOB_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum { ULNA_ALIGNMENT = 64, ULNA_SLACK = 64 };

/* Uninitialized but for the slack; release it with free(). NULL when memory runs out. */
void *ulna_allocate(size_t size);

/* Shared bytes, such as weights. Its maker fills it; after that it is immutable and any thread may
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
