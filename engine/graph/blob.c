#include "engine/graph/blob.h"

ulna_blob *ulna_blob_create(size_t size)
{
    static atomic_uint_fast64_t last_serial;
    ulna_blob *blob = ulna_malloc(sizeof *blob);
    void *data = ulna_allocate(size);
    if (!blob || !data) {
        ulna_free(blob);
        ulna_free(data);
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
        ulna_free(blob->data);
        ulna_free(blob);
    }
}
