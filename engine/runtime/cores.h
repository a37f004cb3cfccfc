/* Which cores to compute on. */
#ifndef ULNA_RUNTIME_CORES_H
#define ULNA_RUNTIME_CORES_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The number of big cores within the affinity mask and the cgroup's quota: the default for threads and
 * workers. */
size_t ulna_core_count(void);

/* Keeps the calling thread, and those that it starts, on the big cores if `threads` fit there. */
void ulna_prefer_big_cores(size_t threads);

/* The choice behind them, by the files under `root`, which is "" but in tests. */
void ulna_keep_big_cores(const char *root, cpu_set_t *cores);

/* Whether all the big cores within the affinity mask are of this part, as ulna_core_part gives it. */
bool ulna_big_cores_are(uint32_t part);

/* A big core's share of its second-level cache, or 512 KiB where that is not known. */
size_t ulna_core_cache_bytes(void);

#endif
