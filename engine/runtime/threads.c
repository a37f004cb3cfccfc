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
    PATIENCE_IN_RUN_NS = 1000000,
    PATIENCE_AFTER_RUN_NS = 50000,
};

typedef struct {
    alignas(ULNA_ALIGNMENT) _Atomic uint64_t share; /* its next item, and above that the end of its items */
    ulna_thread_pool *team;
    pthread_t thread;
} member;

struct ulna_thread_pool {
    atomic_uint round; /* odd while a job is open; helpers sleep on it */
    ulna_parallel_task *task;
    const void *context;
    size_t size;
    atomic_bool borrowed, closing;
    alignas(ULNA_ALIGNMENT) atomic_uint working, sleeping;
    member members[];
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
static void relax(unsigned spins)
{
    if (spins % SPINS_BEFORE_YIELD == 0)
        sched_yield();
    else
        SPIN_HINT();
}

/* Others take from the far end, so that the owner goes on with items that follow each other. */
static bool take(member *owner, bool from_front, size_t *item)
{
    for (uint64_t share = owner->share; (uint32_t)share < share >> 32;) {
        *item = (size_t)(from_front ? (uint32_t)share : (share >> 32) - 1);
        if (atomic_compare_exchange_weak(&owner->share, &share,
                                         from_front ? share + 1 : share - ((uint64_t)1 << 32)))
            return true;
    }
    return false;
}

static void work(ulna_thread_pool *team, size_t thread)
{
    for (size_t i = 0; i < team->size; i++)
        for (size_t item; take(&team->members[(thread + i) % team->size], i == 0, &item);)
            team->task(team->context, item, thread);
}

static unsigned await_round(ulna_thread_pool *team, unsigned seen)
{
    const uint64_t start = ulna_now_ns();
    for (unsigned spins = 1; team->round == seen; spins++) {
        relax(spins);
        if (spins % 64 == 0 &&
            ulna_now_ns() - start > (team->borrowed ? PATIENCE_IN_RUN_NS : PATIENCE_AFTER_RUN_NS)) {
            team->sleeping++;
            syscall(SYS_futex, &team->round, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
            team->sleeping--;
        }
    }
    return team->round;
}

static void announce(ulna_thread_pool *team, unsigned step)
{
    team->round += step;
    if (team->sleeping)
        syscall(SYS_futex, &team->round, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void *help(void *argument)
{
    member *self = argument;
    ulna_thread_pool *team = self->team;
    ulna_flush_denormals();
    for (unsigned round = 0; !team->closing; round = await_round(team, round)) {
        if (round % 2 == 0)
            continue;
        /* Counted in first: either the caller waits for us, or we see that it has closed the job. */
        team->working++;
        if (team->round == round)
            work(team, (size_t)(self - team->members));
        team->working--;
    }
    return NULL;
}

void ulna_parallel(ulna_thread_pool *team, size_t items, ulna_parallel_task *task, const void *context)
{
    if (ulna_thread_pool_size(team) == 1 || items < 2) {
        for (size_t item = 0; item < items; item++)
            task(context, item, 0);
        return;
    }
    team->task = task;
    team->context = context;
    for (uint64_t i = 0, start = 0, end; i < team->size; i++, start = end) {
        end = start + items / team->size + (i < items % team->size);
        atomic_store_explicit(&team->members[i].share, end << 32 | start, memory_order_relaxed);
    }
    announce(team, 1);
    work(team, 0);
    team->round++;
    for (unsigned spins = 1; team->working; spins++)
        relax(spins);
}

ulna_status ulna_thread_pool_create(size_t size, ulna_thread_pool **out, ulna_error *err)
{
    *out = NULL;
    if (size < 1 || size > ULNA_MAX_THREADS)
        return ulna_fail(err, ULNA_INVALID, "%zu threads, expected 1 to %d", size, ULNA_MAX_THREADS);
    const size_t bytes = sizeof(ulna_thread_pool) + size * sizeof(member);
    ulna_thread_pool *team = ulna_allocate(bytes);
    if (!team)
        return ulna_no_memory(err);
    memset(team, 0, bytes);

    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    int failure = 0;
    for (team->size = 1; team->size < size && !failure; team->size += !failure) {
        member *helper = &team->members[team->size];
        helper->team = team;
        failure = pthread_create(&helper->thread, NULL, help, helper);
    }
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    if (failure) {
        ulna_thread_pool_free(team);
        return ulna_fail(err, ULNA_SYSTEM, "cannot start %zu threads: %s", size, strerror(failure));
    }
    *out = team;
    return ULNA_OK;
}

void ulna_thread_pool_free(ulna_thread_pool *team)
{
    if (!team)
        return;
    team->closing = true;
    announce(team, 2);
    for (size_t i = 1; i < team->size; i++)
        pthread_join(team->members[i].thread, NULL);
    ulna_free(team);
}

size_t ulna_thread_pool_size(const ulna_thread_pool *team)
{
    return team ? team->size : 1;
}

bool ulna_thread_pool_borrow(ulna_thread_pool *team)
{
    return !atomic_exchange(&team->borrowed, true);
}

void ulna_thread_pool_return(ulna_thread_pool *team)
{
    team->borrowed = false;
}
