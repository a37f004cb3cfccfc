/* A thread pool for the parallel loops of one inference. Its workers spin briefly between the steps of a run,
 * and sleep otherwise. The caller always works too, and never waits for a worker that has not woken. */
#ifndef ULNA_RUNTIME_THREADS_H
#define ULNA_RUNTIME_THREADS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/base/error.h"

typedef struct ulna_thread_pool ulna_thread_pool;

enum { ULNA_MAX_THREADS = 64 };

/* `size` counts the caller. Workers block all signals. */
ulna_status ulna_thread_pool_create(size_t size, ulna_thread_pool **out, ulna_error *err);
void ulna_thread_pool_free(ulna_thread_pool *pool);         /* accepts NULL */
size_t ulna_thread_pool_size(const ulna_thread_pool *pool); /* 1 for NULL */

/* A pool serves one run at a time. Any thread may try to borrow it; false when another has it. */
bool ulna_thread_pool_borrow(ulna_thread_pool *pool);
void ulna_thread_pool_return(ulna_thread_pool *pool);

/* `thread` is below the pool's size, and no two calls run with the same one at a time. */
typedef void ulna_parallel_task(const void *context, size_t item, size_t thread);

/* Calls `task` once for each of at most 2^31 items and returns when all are done; with a NULL pool, on this
 * thread alone. Each thread runs its own range of items in order, and then steals from the others. */
void ulna_parallel(ulna_thread_pool *pool, size_t items, ulna_parallel_task *task, const void *context);

/* Arithmetic on denormal floats is many times slower on some cores, so computing threads treat them as zero.
 * Returns the calling thread's former mode. */
uintptr_t ulna_flush_denormals(void);
void ulna_restore_denormals(uintptr_t mode);

#endif
