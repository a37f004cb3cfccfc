#include "engine/runtime/packings.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "engine/runtime/backend.h"

enum { BUCKETS = 1024 };

typedef struct entry {
    struct entry *next;
    ulna_packings *owner;
    size_t references, bytes, key_size;
    void *packed;
    ulna_status (*make)(const void *, void **, size_t *, ulna_error *);
    void (*destroy)(void *);
    uint8_t key[];
} entry;

struct ulna_packings {
    pthread_mutex_t lock;
    entry *buckets[BUCKETS];
};

ulna_packings *ulna_packings_create(void)
{
    ulna_packings *packings = calloc(1, sizeof *packings);
    if (packings)
        pthread_mutex_init(&packings->lock, NULL);
    return packings;
}

void ulna_packings_free(ulna_packings *packings)
{
    if (packings)
        pthread_mutex_destroy(&packings->lock);
    free(packings);
}

static entry **bucket_of(ulna_packings *packings, const uint8_t *key, size_t size)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < size; i++)
        hash = hash * 31 + key[i];
    return &packings->buckets[hash % BUCKETS];
}

static void release(void *object)
{
    entry *held = object;
    ulna_packings *packings = held->owner;
    pthread_mutex_lock(&packings->lock);
    if (--held->references == 0) {
        entry **link = bucket_of(packings, held->key, held->key_size);
        while (*link != held)
            link = &(*link)->next;
        *link = held->next;
        held->destroy(held->packed);
        free(held);
    }
    pthread_mutex_unlock(&packings->lock);
}

static ulna_status find_or_make(ulna_packings *packings, const ulna_packing *packing, entry **out,
                                ulna_error *err)
{
    entry **bucket = bucket_of(packings, packing->key, packing->key_size);
    for (*out = *bucket; *out; *out = (*out)->next)
        if ((*out)->make == packing->make && (*out)->key_size == packing->key_size &&
            memcmp((*out)->key, packing->key, packing->key_size) == 0)
            return ULNA_OK;

    entry *made = malloc(sizeof *made + packing->key_size);
    if (!made)
        return ulna_no_memory(err);
    *made = (entry){.next = *bucket,
                    .owner = packings,
                    .key_size = packing->key_size,
                    .make = packing->make,
                    .destroy = packing->destroy};
    memcpy(made->key, packing->key, packing->key_size);
    const ulna_status status = packing->make(packing->context, &made->packed, &made->bytes, err);
    if (status)
        free(made);
    else
        *out = *bucket = made;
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
