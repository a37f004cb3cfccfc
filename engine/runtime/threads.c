/* A fork-join pool with work stealing and no locks.
 *
 * ulna_parallel gives each thread a contiguous range of items, and opens the loop by making `generation` odd.
 * The workers spin on that counter, and after a while sleep on it as a futex. A thread takes items from the
 * front of its own range, then steals from the back of the others'. Both ends of a range share one atomic
 * word, so one compare-and-swap claims an item.
 *
 * When the caller finds no item left, it closes the loop by making `generation` even, and waits until
 * `working` is 0. A worker adds itself to `working` before it checks `generation` again. So either the caller
 * waits for it, or it sees that the loop has closed and touches nothing. This needs sequentially consistent
 * atomics. */
#include "engine/runtime/threads.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"
#include "engine/graph/blob.h"

enum {
    SPINS_BEFORE_YIELD = 512,
    /* Within a run the next step comes soon, and waking a sleeper costs as much as a small layer. */
    SPIN_IN_RUN_NS = 1000000,
    SPIN_AFTER_RUN_NS = 50000,
};

typedef struct {
    alignas(ULNA_ALIGNMENT) _Atomic uint64_t range; /* low half: the next item; high half: the end */
    ulna_thread_pool *pool;
    pthread_t thread;
} worker;

struct ulna_thread_pool {
    atomic_uint generation; /* odd while a loop is open; workers sleep on it */
    ulna_parallel_task *task;
    const void *context;
    size_t size;
    atomic_bool borrowed, closing;
    alignas(ULNA_ALIGNMENT) atomic_uint working, sleeping;
    worker workers[];
};

#if defined(__x86_64__)
#define DENORMAL_BITS 0x8040U
#define READ_MODE(mode) ((mode) = __builtin_ia32_stmxcsr())
#define WRITE_MODE(mode) __builtin_ia32_ldmxcsr((unsigned)(mode))
#define SPIN_HINT() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define DENORMAL_BITS (1U << 24)
#define READ_MODE(mode) __asm__ volatile("mrs %0, fpcr" : "=r"(mode))
#define WRITE_MODE(mode) __asm__ volatile("msr fpcr, %0" : : "r"(mode))
#define SPIN_HINT() __asm__ volatile("yield")
#elif defined(__arm__) && defined(__ARM_FP)
#define DENORMAL_BITS (1U << 24)
#define READ_MODE(mode) __asm__ volatile("vmrs %0, fpscr" : "=r"(mode))
#define WRITE_MODE(mode) __asm__ volatile("vmsr fpscr, %0" : : "r"(mode))
#define SPIN_HINT() __asm__ volatile("nop")
#else
#define DENORMAL_BITS 0U
#define READ_MODE(mode) ((mode) = 0)
#define WRITE_MODE(mode) (void)(mode)
#define SPIN_HINT() (void)0
#endif

uintptr_t ulna_flush_denormals(void)
{
    uintptr_t mode;
    READ_MODE(mode);
    WRITE_MODE(mode | DENORMAL_BITS);
    return mode;
}

void ulna_restore_denormals(uintptr_t mode)
{
    WRITE_MODE(mode);
}

/* The thread that we wait for may need this very core. */
static void spin_once(unsigned spins)
{
    if (spins % SPINS_BEFORE_YIELD == 0)
        sched_yield();
    else
        SPIN_HINT();
}

/* Thieves take from the back, so that the owner's items stay consecutive. False when the range is empty. */
static bool take_item(worker *owner, bool from_front, size_t *item)
{
    uint64_t range = owner->range;
    for (;;) {
        const uint32_t next = (uint32_t)range, end = (uint32_t)(range >> 32);
        if (next >= end)
            return false;
        const uint64_t rest = from_front ? range + 1 : range - (UINT64_C(1) << 32);
        if (atomic_compare_exchange_weak(&owner->range, &range, rest)) {
            *item = from_front ? next : end - 1;
            return true;
        }
    }
}

static void run_items(ulna_thread_pool *pool, size_t thread)
{
    for (size_t i = 0; i < pool->size; i++) {
        worker *owner = &pool->workers[(thread + i) % pool->size];
        size_t item;
        while (take_item(owner, i == 0, &item))
            pool->task(pool->context, item, thread);
    }
}

static unsigned wait_for_generation(ulna_thread_pool *pool, unsigned seen)
{
    const uint64_t start = ulna_now_ns();
    for (unsigned spins = 1; pool->generation == seen; spins++) {
        spin_once(spins);
        if (spins % 64 == 0 &&
            ulna_now_ns() - start > (pool->borrowed ? SPIN_IN_RUN_NS : SPIN_AFTER_RUN_NS)) {
            pool->sleeping++;
            syscall(SYS_futex, &pool->generation, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
            pool->sleeping--;
        }
    }
    return pool->generation;
}

static void wake_workers(ulna_thread_pool *pool, unsigned step)
{
    pool->generation += step;
    if (pool->sleeping)
        syscall(SYS_futex, &pool->generation, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void *worker_main(void *argument)
{
    worker *self = argument;
    ulna_thread_pool *pool = self->pool;
    ulna_flush_denormals();
    for (unsigned generation = 0; !pool->closing; generation = wait_for_generation(pool, generation)) {
        if (generation % 2 == 0)
            continue;
        /* The order of these two matters: see the top of this file. */
        pool->working++;
        if (pool->generation == generation)
            run_items(pool, (size_t)(self - pool->workers));
        pool->working--;
    }
    return NULL;
}

void ulna_parallel(ulna_thread_pool *pool, size_t items, ulna_parallel_task *task, const void *context)
{
    if (ulna_thread_pool_size(pool) == 1 || items < 2) {
        for (size_t item = 0; item < items; item++)
            task(context, item, 0);
        return;
    }
    pool->task = task;
    pool->context = context;
    const size_t each = items / pool->size, extra = items % pool->size;
    uint64_t start = 0;
    for (size_t i = 0; i < pool->size; i++) {
        const uint64_t end = start + (i < extra ? each + 1 : each);
        atomic_store_explicit(&pool->workers[i].range, end << 32 | start, memory_order_relaxed);
        start = end;
    }
    wake_workers(pool, 1);
    run_items(pool, 0);
    pool->generation++;
    for (unsigned spins = 1; pool->working; spins++)
        spin_once(spins);
}

ulna_status ulna_thread_pool_create(size_t size, ulna_thread_pool **out, ulna_error *err)
{
    *out = NULL;
    if (size < 1 || size > ULNA_MAX_THREADS)
        return ulna_fail(err, ULNA_INVALID, "%zu threads, expected 1 to %d", size, ULNA_MAX_THREADS);
    const size_t bytes = sizeof(ulna_thread_pool) + size * sizeof(worker);
    ulna_thread_pool *pool = ulna_allocate(bytes);
    if (!pool)
        return ulna_no_memory(err);
    memset(pool, 0, bytes);

    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int failure = 0;
    for (pool->size = 1; pool->size < size; pool->size++) {
        worker *added = &pool->workers[pool->size];
        added->pool = pool;
        failure = pthread_create(&added->thread, NULL, worker_main, added);
        if (failure)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (failure) {
        ulna_thread_pool_free(pool);
        return ulna_fail(err, ULNA_SYSTEM, "cannot start %zu threads: %s", size, strerror(failure));
    }
    *out = pool;
    return ULNA_OK;
}

void ulna_thread_pool_free(ulna_thread_pool *pool)
{
    if (!pool)
        return;
    pool->closing = true;
    wake_workers(pool, 2); /* a new generation, but no open loop */
    for (size_t i = 1; i < pool->size; i++)
        pthread_join(pool->workers[i].thread, NULL);
    ulna_free(pool);
}

size_t ulna_thread_pool_size(const ulna_thread_pool *pool)
{
    return pool ? pool->size : 1;
}

bool ulna_thread_pool_borrow(ulna_thread_pool *pool)
{
    return !atomic_exchange(&pool->borrowed, true);
}

void ulna_thread_pool_return(ulna_thread_pool *pool)
{
    pool->borrowed = false;
}
