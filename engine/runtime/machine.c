#include "engine/runtime/machine.h"

#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/util.h"

enum { TEXT_SIZE = 8192 };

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

long ulna_core_capacity(const char *root, int core)
{
    char text[TEXT_SIZE];
    return strtol(read_text(text, "%s/sys/devices/system/cpu/cpu%d/cpu_capacity", root, core), NULL, 10);
}

uint32_t ulna_core_part(const char *root, int core)
{
    char text[TEXT_SIZE];
    const uint32_t midr = (uint32_t)strtoull(
        read_text(text, "%s/sys/devices/system/cpu/cpu%d/regs/identification/midr_el1", root, core), NULL,
        16);
    return midr >> 24 << 12 | (midr >> 4 & 0xfff);
}

/* The number in this place of the file. "max", -1 and a missing file all stand for no limit. */
static uint64_t read_limit(const char *folder, const char *name, int place)
{
    char text[TEXT_SIZE], *rest = read_text(text, "%s/%s", folder, name);
    long long number = 0;
    for (int i = 0; i <= place; i++)
        number = strtoll(rest, &rest, 10);
    return number > 0 ? (uint64_t)number : UINT64_MAX;
}

size_t ulna_second_cache_bytes(const char *root, int core)
{
    char folder[PATH_MAX], text[TEXT_SIZE];
    snprintf(folder, sizeof folder, "%s/sys/devices/system/cpu/cpu%d/cache/index2", root, core);
    const uint64_t kibibytes = read_limit(folder, "size", 0);
    size_t sharers = 0;
    for (const char *digit = read_text(text, "%s/shared_cpu_map", folder); *digit; digit++)
        sharers += (size_t)__builtin_popcountl(strtoul((const char[]){*digit, '\0'}, NULL, 16));
    return sharers && kibibytes < 1 << 20 ? (size_t)kibibytes * 1024 / sharers : 0;
}

static bool lists(char *controllers, const char *wanted)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), wanted) == 0)
            return true;
    return false;
}

/* From the lines ID:CONTROLLERS:GROUP. Version 2's has no controllers. Empty when there is no such line. */
static const char *group_of(char *lines, const char *controller)
{
    while (lines) {
        char *line = strsep(&lines, "\n");
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && lists(controllers, controller))
            return line;
    }
    return "";
}

/* A container may be told its group's whole path, yet see only that group, at the top. */
static uint64_t tightest(const char *root, const char *controller, uint64_t (*limit_in)(const char *folder))
{
    char lines[TEXT_SIZE], folder[PATH_MAX];
    const char *group = group_of(read_text(lines, "%s/proc/self/cgroup", root), controller);
    uint64_t least = UINT64_MAX;
    for (const char *end = group + strlen(group); end; end = memrchr(group, '/', (size_t)(end - group))) {
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%.*s", root, controller, (int)(end - group),
                 group);
        const uint64_t limit = limit_in(folder);
        least = ULNA_MIN(least, limit);
    }
    return least;
}

static uint64_t in_cores(uint64_t quota, uint64_t period)
{
    return quota == UINT64_MAX || period == UINT64_MAX ? UINT64_MAX : (quota + period - 1) / period;
}

static uint64_t cores_in_version_1(const char *folder)
{
    return in_cores(read_limit(folder, "cpu.cfs_quota_us", 0), read_limit(folder, "cpu.cfs_period_us", 0));
}

static uint64_t cores_in_version_2(const char *folder)
{
    return in_cores(read_limit(folder, "cpu.max", 0), read_limit(folder, "cpu.max", 1));
}

size_t ulna_core_quota(const char *root)
{
    const uint64_t first = tightest(root, "cpu", cores_in_version_1),
                   second = tightest(root, "", cores_in_version_2);
    return (size_t)ULNA_MIN(ULNA_MIN(first, second), SIZE_MAX);
}

static uint64_t memory_in_version_1(const char *folder)
{
    return read_limit(folder, "memory.limit_in_bytes", 0);
}

/* Past memory.high a process is not killed, but slowed to a crawl. */
static uint64_t memory_in_version_2(const char *folder)
{
    const uint64_t hard = read_limit(folder, "memory.max", 0), soft = read_limit(folder, "memory.high", 0);
    return ULNA_MIN(hard, soft);
}

uint64_t ulna_group_memory(const char *root)
{
    const uint64_t first = tightest(root, "memory", memory_in_version_1),
                   second = tightest(root, "", memory_in_version_2);
    return ULNA_MIN(first, second);
}

/* The machine has the system to run as well; a group only its sockets' buffers and page tables. */
size_t ulna_memory_to_spare(void)
{
    const uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / 4 * 3,
                   group = ulna_group_memory("") / 10 * 9;
    return (size_t)ULNA_MIN(ULNA_MIN(machine, group), SIZE_MAX / 8 * 5);
}
