/* The process's one budget of memory. All that Ulna allocates comes from these functions, which reserve it
 * before it is used, and goes back through ulna_free. Past the limit they fail as if the system had no more.
 * Any thread. */
#ifndef ULNA_BASE_MEMORY_H
#define ULNA_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ULNA_ALIGNMENT = 64, ULNA_SLACK = 64 };

/* As the C library's, but ulna_realloc never frees. */
__attribute__((malloc, alloc_size(1))) void *ulna_malloc(size_t size);
__attribute__((malloc, alloc_size(1, 2))) void *ulna_calloc(size_t count, size_t size);
__attribute__((alloc_size(2))) void *ulna_realloc(void *block, size_t size);
void ulna_free(void *block);

/* Memory that kernels read: aligned, with zeroed slack at the end so that a vector load may run past the
 * data. The rest is uninitialized. NULL when memory runs out. */
void *ulna_allocate(size_t size);

/* Gives the system back the whole pages among these bytes of a block, which then hold zeros. */
void ulna_discard_pages(void *bytes, size_t size);

/* ulna_free for a block whose place is unlikely to be taken soon, so its pages go back to the system. */
void ulna_free_for_good(void *block);

/* For what a library or a driver allocates on Ulna's behalf. False, with nothing reserved, past the limit. */
bool ulna_memory_reserve(size_t bytes);
void ulna_memory_unreserve(size_t bytes);

/* SIZE_MAX, which is the limit at first, stands for none. Set it before other threads start. */
void ulna_memory_set_limit(size_t bytes);
size_t ulna_memory_limit(void);
size_t ulna_memory_reserved(void);

/* From now on the calling thread leaves a part of the budget free, so that its work cannot starve that of the
 * others. */
void ulna_memory_give_way(void);

/* What the calling thread has reserved, less what it has given back. The difference of two readings is what
 * the work between them has kept. */
int64_t ulna_memory_of_thread(void);

/* Whether the limit has refused the calling thread since it last asked. */
bool ulna_memory_was_refused(void);

#endif
