#include "engine/graph/blob.h"

#include <sys/mman.h>

static ulna_blob *wrap(ulna_blob contents)
{
    static atomic_uint_fast64_t last_serial;
    ulna_blob *blob = ulna_malloc(sizeof *blob);
    if (blob) {
        *blob = contents;
        blob->serial = ++last_serial;
        blob->references = 1;
    }
    return blob;
}

ulna_blob *ulna_blob_create(size_t size)
{
    void *data = ulna_allocate(size);
    ulna_blob *blob = data ? wrap((ulna_blob){data, size, .kind = ULNA_BLOB_ALLOCATED}) : NULL;
    if (!blob)
        ulna_free(data);
    return blob;
}

ulna_blob *ulna_blob_map(int file, size_t size, int flags)
{
    if (!ulna_memory_reserve(size))
        return NULL;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE | flags, file, 0);
    ulna_blob *blob = data != MAP_FAILED ? wrap((ulna_blob){data, size, .kind = ULNA_BLOB_MAPPED}) : NULL;
    if (!blob && data != MAP_FAILED)
        munmap(data, size);
    if (!blob)
        ulna_memory_unreserve(size);
    return blob;
}

ulna_blob *ulna_blob_part(ulna_blob *whole, size_t offset, size_t size)
{
    ulna_blob *blob = wrap((ulna_blob){(char *)whole->data + offset, size, .kind = ULNA_BLOB_PART});
    if (blob)
        blob->whole = ulna_blob_retain(whole);
    return blob;
}

ulna_blob *ulna_blob_hollow(size_t size)
{
    /* An address that faults, so that a mistake cannot give a wrong answer. */
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return wrap((ulna_blob){(void *)ULNA_ALIGNMENT, size, .kind = ULNA_BLOB_HOLLOW});
}

ulna_blob *ulna_blob_retain(ulna_blob *blob)
{
    if (blob)
        blob->references++;
    return blob;
}

void ulna_blob_release(ulna_blob *blob)
{
    if (!blob || --blob->references > 0)
        return;
    if (blob->kind == ULNA_BLOB_ALLOCATED) {
        ulna_free(blob->data);
    } else if (blob->kind == ULNA_BLOB_MAPPED) {
        munmap(blob->data, blob->size);
        ulna_memory_unreserve(blob->size);
    }
    ulna_blob_release(blob->whole);
    ulna_free(blob);
}
