#include "engine/graph/blob.h"

#include <stdlib.h>
#include <string.h>

#include "engine/graph/util.h"

void *ulna_allocate(size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    char *data = aligned_alloc(ULNA_ALIGNMENT, ulna_round_up(size + ULNA_SLACK, ULNA_ALIGNMENT));
    if (data)
        memset(data + size, 0, ULNA_SLACK);
    return data;
}

ulna_blob *ulna_blob_create(size_t size)
{
    static atomic_uint_fast64_t last_serial;
    ulna_blob *blob = malloc(sizeof *blob);
    void *data = ulna_allocate(size);
    if (!blob || !data) {
        free(blob);
        free(data);
        return NULL;
    }
    *blob = (ulna_blob){.data = data, .size = size, .serial = ++last_serial, .references = 1};
    return blob;
}

ulna_blob *ulna_blob_retain(ulna_blob *blob)
{
    if (blob)
        blob->references++;
    return blob;
}

void ulna_blob_release(ulna_blob *blob)
{
    if (blob && --blob->references == 0) {
        free(blob->data);
        free(blob);
    }
}
