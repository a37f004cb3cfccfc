/* A region holds the many small things that share one lifetime and frees them at once.
 * A zeroed struct is an empty region. One thread at a time. */
#ifndef ULNA_BASE_REGION_H
#define ULNA_BASE_REGION_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    struct ulna_region_block *blocks;
    struct ulna_region_cleanup *cleanups;
} ulna_region;

/* `count` zeroed items, aligned for any type. NULL only when memory runs out, even for no items. */
void *ulna_region_array(ulna_region *region, size_t count, size_t item_size);
#define ulna_region_new(region, type, count) ((type *)ulna_region_array(region, count, sizeof(type)))

/* A copy of `size` bytes with a NUL after them, so it serves for text too. NULL when memory runs out. */
void *ulna_region_copy(ulna_region *region, const void *bytes, size_t size);
__attribute__((format(printf, 2, 3))) char *ulna_region_print(ulna_region *region, const char *format, ...);

/* Calls `cleanup(object)` when the region is freed, latest first. When memory runs out it calls it at
 * once and returns false, so the object never leaks. */
bool ulna_region_defer(ulna_region *region, void (*cleanup)(void *), void *object);

size_t ulna_region_bytes(const ulna_region *region);

/* Leaves the region empty and usable. */
void ulna_region_free(ulna_region *region);

#endif
