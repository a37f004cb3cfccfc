#include "engine/runtime/cores.h"

#include <pthread.h>

#include "engine/base/util.h"
#include "engine/runtime/machine.h"
#include "engine/runtime/threads.h"

void ulna_keep_big_cores(const char *root, cpu_set_t *cores)
{
    long best = 0;
    for (int core = 0; core < CPU_SETSIZE; core++) {
        const long capacity = CPU_ISSET(core, cores) ? ulna_core_capacity(root, core) : 0;
        best = ULNA_MAX(best, capacity);
    }
    /* The middle tier of a three-tier chip is worth having. A Cortex-A53 beside an A73 is not. */
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, cores) && ulna_core_capacity(root, core) < best * 2 / 3)
            CPU_CLR(core, cores);
}

static size_t big_cores(cpu_set_t *cores)
{
    if (sched_getaffinity(0, sizeof *cores, cores) != 0)
        return 0;
    ulna_keep_big_cores("", cores);
    return (size_t)CPU_COUNT(cores);
}

size_t ulna_core_count(void)
{
    cpu_set_t cores;
    const size_t big = big_cores(&cores), quota = ulna_core_quota("");
    const size_t count = ULNA_MIN(big, quota);
    return count < 1 ? 1 : ULNA_MIN(count, ULNA_MAX_THREADS);
}

void ulna_prefer_big_cores(size_t threads)
{
    cpu_set_t cores;
    if (threads && threads <= big_cores(&cores))
        sched_setaffinity(0, sizeof cores, &cores);
}

bool ulna_big_cores_are(uint32_t part)
{
    cpu_set_t cores;
    bool are_all = big_cores(&cores) > 0;
    for (int core = 0; are_all && core < CPU_SETSIZE; core++)
        are_all = !CPU_ISSET(core, &cores) || ulna_core_part("", core) == part;
    return are_all;
}

static size_t cache_bytes = 512 << 10;

static void read_cache_bytes(void)
{
    cpu_set_t cores;
    const bool has_cores = big_cores(&cores) > 0;
    int core = 0;
    while (has_cores && !CPU_ISSET(core, &cores))
        core++;
    const size_t bytes = ulna_second_cache_bytes("", core);
    cache_bytes = bytes ? bytes : cache_bytes;
}

size_t ulna_core_cache_bytes(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_cache_bytes);
    return cache_bytes;
}
