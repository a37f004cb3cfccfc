/* Largest first, each into the lowest gap that is free for its whole life. */
#include "engine/runtime/arena.h"

#include <stdbool.h>
#include <stdlib.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"

/* A buffer that lives beside more than this many goes on top of the arena, which keeps the time linear. */
enum { MAX_NEIGHBOURS = 512 };

#define UNPLACED UINT64_MAX

typedef struct {
    ulna_arena_block *buffers;
    size_t count;
    const size_t *outliver; /* for each buffer, one past the nearest earlier one that lives longer; or 0 */
} arena;

static uint64_t end_of(const ulna_arena_block *buffer)
{
    return (buffer->offset + buffer->size + ULNA_ALIGNMENT - 1) / ULNA_ALIGNMENT * ULNA_ALIGNMENT;
}

static int by_falling_size(const void *left, const void *right)
{
    const ulna_arena_block *a = *(ulna_arena_block *const *)left, *b = *(ulna_arena_block *const *)right;
    return a->size != b->size ? (a->size < b->size ? 1 : -1) : (a > b) - (a < b);
}

static int by_offset(const void *left, const void *right)
{
    const ulna_arena_block *a = *(ulna_arena_block *const *)left, *b = *(ulna_arena_block *const *)right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static size_t find_neighbours(const arena *all, size_t index, const ulna_arena_block *found[MAX_NEIGHBOURS])
{
    const ulna_arena_block *buffers = all->buffers, *self = &buffers[index];
    size_t count = 0;
    for (size_t i = index + 1; i < all->count && buffers[i].first <= self->last && count < MAX_NEIGHBOURS;
         i++)
        found[count++] = &buffers[i];
    for (size_t i = index; i > 0 && count < MAX_NEIGHBOURS;) {
        if (buffers[i - 1].last >= self->first)
            found[count++] = &buffers[--i];
        else
            i = all->outliver[i - 1];
    }
    return count;
}

static uint64_t lowest_gap(const arena *all, size_t index, uint64_t top)
{
    const ulna_arena_block *neighbours[MAX_NEIGHBOURS];
    const size_t count = find_neighbours(all, index, neighbours);
    if (count == MAX_NEIGHBOURS)
        return top;
    qsort(neighbours, count, sizeof(ulna_arena_block *), by_offset);
    uint64_t offset = 0;
    for (size_t i = 0; i < count && neighbours[i]->offset < offset + all->buffers[index].size; i++)
        offset = ULNA_MAX(offset, end_of(neighbours[i]));
    return offset;
}

ulna_status ulna_arena_plan(ulna_arena_block *buffers, size_t count, uint64_t *arena_size, ulna_error *err)
{
    ulna_arena_block **order = ulna_calloc(count + 1, sizeof(ulna_arena_block *));
    size_t *outliver = ulna_calloc(count + 1, sizeof *outliver);
    const bool allocated = order && outliver;
    *arena_size = 0;
    if (allocated) {
        for (size_t i = 0; i < count; i++) {
            order[i] = &buffers[i];
            buffers[i].offset = UNPLACED;
            outliver[i] = i;
            while (outliver[i] && buffers[outliver[i] - 1].last <= buffers[i].last)
                outliver[i] = outliver[outliver[i] - 1];
        }
        qsort(order, count, sizeof(ulna_arena_block *), by_falling_size);
        const arena all = {buffers, count, outliver};
        for (size_t i = 0; i < count; i++) {
            order[i]->offset = lowest_gap(&all, (size_t)(order[i] - buffers), *arena_size);
            *arena_size = ULNA_MAX(*arena_size, end_of(order[i]));
        }
    }
    ulna_free(order);
    ulna_free(outliver);
    return allocated ? ULNA_OK : ulna_no_memory(err);
}
