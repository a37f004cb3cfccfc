#include "engine/runtime/packings.h"

#include <pthread.h>
#include <search.h>
#include <string.h>

#include "engine/base/memory.h"
#include "engine/runtime/backend.h"

typedef struct {
    ulna_packings *owner;
    size_t references, bytes, key_size;
    void *packed;
    ulna_status (*make)(const void *, void **, size_t *, ulna_error *);
    void (*destroy)(void *);
    uint8_t key[];
} entry;

struct ulna_packings {
    pthread_mutex_t lock;
    void *tree; /* of entries */
};

ulna_packings *ulna_packings_create(void)
{
    ulna_packings *packings = ulna_calloc(1, sizeof *packings);
    if (packings)
        pthread_mutex_init(&packings->lock, NULL);
    return packings;
}

void ulna_packings_free(ulna_packings *packings)
{
    if (packings)
        pthread_mutex_destroy(&packings->lock);
    ulna_free(packings);
}

static int compare(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    if (a->make != b->make)
        return (uintptr_t)a->make < (uintptr_t)b->make ? -1 : 1;
    if (a->key_size != b->key_size)
        return a->key_size < b->key_size ? -1 : 1;
    return memcmp(a->key, b->key, a->key_size);
}

static void release(void *object)
{
    entry *held = object;
    ulna_packings *packings = held->owner;
    pthread_mutex_lock(&packings->lock);
    if (--held->references == 0) {
        tdelete(held, &packings->tree, compare);
        held->destroy(held->packed);
        ulna_free(held);
    }
    pthread_mutex_unlock(&packings->lock);
}

static ulna_status find_or_make(ulna_packings *packings, const ulna_packing *packing, entry **out,
                                ulna_error *err)
{
    entry *made = ulna_malloc(sizeof *made + packing->key_size);
    if (!made)
        return ulna_no_memory(err);
    *made = (entry){
        .owner = packings, .key_size = packing->key_size, .make = packing->make, .destroy = packing->destroy};
    memcpy(made->key, packing->key, packing->key_size);
    entry *const *found = tsearch(made, &packings->tree, compare);
    *out = found ? *found : NULL;
    if (*out != made) {
        ulna_free(made);
        return found ? ULNA_OK : ulna_no_memory(err);
    }
    const ulna_status status = packing->make(packing->context, &made->packed, &made->bytes, err);
    if (status) {
        tdelete(made, &packings->tree, compare);
        ulna_free(made);
    }
    return status;
}

ulna_status ulna_pack(ulna_builder *builder, const ulna_packing *packing, const void **packed,
                      ulna_error *err)
{
    entry *held;
    pthread_mutex_lock(&builder->packings->lock);
    const ulna_status status = find_or_make(builder->packings, packing, &held, err);
    if (!status)
        held->references++;
    pthread_mutex_unlock(&builder->packings->lock);
    ULNA_TRY(status);

    if (!ulna_region_defer(builder->region, release, held))
        return ulna_no_memory(err);
    *packed = held->packed;
    return ulna_take_room(builder, (double)held->bytes, err);
}
