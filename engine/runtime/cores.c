#include "engine/runtime/cores.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/graph/util.h"
#include "engine/runtime/threads.h"

enum { TEXT_SIZE = 2048 };

/* The start of a small file; empty when there is none. */
__attribute__((format(printf, 2, 3))) static char *read_text(char text[TEXT_SIZE], const char *format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(path, sizeof path, format, args);
    va_end(args);
    FILE *file = fopen(path, "re");
    text[file ? fread(text, 1, TEXT_SIZE - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
    return text;
}

/* 0 where the kernel does not rate its cores, as it need not when they are all alike. */
static long capacity_of(const char *root, int core)
{
    char text[TEXT_SIZE];
    return strtol(read_text(text, "%s/sys/devices/system/cpu/cpu%d/cpu_capacity", root, core), NULL, 10);
}

void ulna_keep_big_cores(const char *root, cpu_set_t *cores)
{
    long best = 0;
    for (int core = 0; core < CPU_SETSIZE; core++) {
        const long capacity = CPU_ISSET(core, cores) ? capacity_of(root, core) : 0;
        best = ULNA_MAX(best, capacity);
    }
    /* The middle tier of a three-tier chip is worth having. A Cortex-A53 beside an A73 is not. */
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, cores) && capacity_of(root, core) < best * 2 / 3)
            CPU_CLR(core, cores);
}

static size_t quota_in_cores(long quota, long period)
{
    return quota > 0 && period > 0 ? ulna_divide_up((size_t)quota, (size_t)period) : SIZE_MAX;
}

size_t ulna_core_quota(const char *root)
{
    char text[TEXT_SIZE], groups[TEXT_SIZE];
    /* Version 1, as a container sees it. */
    const long quota = strtol(read_text(text, "%s/sys/fs/cgroup/cpu/cpu.cfs_quota_us", root), NULL, 10);
    const long period = strtol(read_text(text, "%s/sys/fs/cgroup/cpu/cpu.cfs_period_us", root), NULL, 10);
    size_t least = quota_in_cores(quota, period);

    /* Version 2: our group's limit, and those of the groups above it. */
    char *group = strstr(read_text(groups, "%s/proc/self/cgroup", root), "0::/");
    for (char *end = group ? strchrnul(group, '\n') : NULL; end; end = strrchr(group, '/')) {
        *end = '\0';
        char *rest;
        const long limit = strtol(read_text(text, "%s/sys/fs/cgroup%s/cpu.max", root, group + 3), &rest, 10);
        const size_t cores = quota_in_cores(limit, strtol(rest, NULL, 10));
        least = ULNA_MIN(least, cores);
    }
    return least;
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
