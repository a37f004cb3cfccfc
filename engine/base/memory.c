#include "engine/base/memory.h"

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/base/util.h"

/* Large blocks leave room for small ones, so that probes and refusals can still be answered. */
enum { LARGE_BLOCK = 64 << 10, ROOM_FOR_SMALL_BLOCKS = 2 << 20 };

static size_t limit = SIZE_MAX;
static atomic_size_t reserved;
/* What is reserved, and what the allocator may have kept of the blocks freed since its last trim. */
static _Atomic uint64_t touched;

static _Thread_local struct {
    int64_t balance;
    bool gives_way, was_refused;
} this_thread;

static size_t ceiling_for(size_t bytes)
{
    const size_t spare =
        (bytes >= LARGE_BLOCK ? ROOM_FOR_SMALL_BLOCKS : 0) + (this_thread.gives_way ? limit / 16 : 0);
    return limit - ULNA_MIN(spare, limit);
}

bool ulna_memory_reserve(size_t bytes)
{
    const size_t ceiling = ceiling_for(bytes);
    size_t before = reserved;
    do {
        if (bytes > ceiling || before > ceiling - bytes) {
            this_thread.was_refused = true;
            errno = ENOMEM;
            return false;
        }
    } while (!atomic_compare_exchange_weak(&reserved, &before, before + bytes));
    this_thread.balance += (int64_t)bytes;
    if (limit != SIZE_MAX && atomic_fetch_add(&touched, bytes) + bytes > limit) {
        touched = before + bytes;
        malloc_trim(0);
    }
    return true;
}

void ulna_memory_unreserve(size_t bytes)
{
    reserved -= bytes;
    this_thread.balance -= (int64_t)bytes;
}

/* With the allocator's header, which is much of what a tree of small nodes takes. */
static size_t cost_of(void *block)
{
    return block ? malloc_usable_size(block) + sizeof(size_t) : 0;
}

/* A large block takes no memory until it is written, so it may be paid for once its exact size is known. */
static void *pay_for(void *block)
{
    if (!block || ulna_memory_reserve(cost_of(block)))
        return block;
    free(block);
    return NULL;
}

void *ulna_malloc(size_t size)
{
    return pay_for(malloc(size));
}

void *ulna_calloc(size_t count, size_t size)
{
    return pay_for(calloc(count, size));
}

void *ulna_realloc(void *block, size_t size)
{
    const size_t before = cost_of(block), growth = size - ULNA_MIN(size, before);
    if (!ulna_memory_reserve(growth))
        return NULL;
    void *resized = realloc(block, ULNA_MAX(size, 1));
    const size_t after = resized ? cost_of(resized) : before;
    reserved += after;
    this_thread.balance += (int64_t)after;
    ulna_memory_unreserve(before + growth);
    return resized;
}

void ulna_free(void *block)
{
    if (!block)
        return;
    const size_t cost = cost_of(block);
    free(block);
    ulna_memory_unreserve(cost);
}

void *ulna_allocate(size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    char *data = pay_for(aligned_alloc(ULNA_ALIGNMENT, ulna_round_up(size + ULNA_SLACK, ULNA_ALIGNMENT)));
    if (data)
        memset(data + size, 0, ULNA_SLACK);
    return data;
}

void ulna_discard_pages(void *bytes, size_t size)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), head = -(uintptr_t)bytes % page;
    if (size >= head + page)
        madvise((char *)bytes + head, (size - head) / page * page, MADV_DONTNEED);
}

void ulna_free_for_good(void *block)
{
    if (block)
        ulna_discard_pages(block, malloc_usable_size(block));
    ulna_free(block);
}

void ulna_memory_set_limit(size_t bytes)
{
    limit = bytes;
    touched = reserved;
}

size_t ulna_memory_limit(void)
{
    return limit;
}

size_t ulna_memory_reserved(void)
{
    return reserved;
}

void ulna_memory_give_way(void)
{
    this_thread.gives_way = true;
}

int64_t ulna_memory_of_thread(void)
{
    return this_thread.balance;
}

bool ulna_memory_was_refused(void)
{
    const bool was_refused = this_thread.was_refused;
    this_thread.was_refused = false;
    return was_refused;
}
