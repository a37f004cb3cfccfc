/* What the kernel's files say of the machine and of the process's control groups. They are read under `root`,
 * which is "" but in tests. Any thread. */
#ifndef ULNA_RUNTIME_MACHINE_H
#define ULNA_RUNTIME_MACHINE_H

#include <stddef.h>
#include <stdint.h>

/* 0 where the kernel does not rate its cores, as it need not when they are all alike. */
long ulna_core_capacity(const char *root, int core);

/* An Arm core's maker and part number, as 0x41d0b is Arm's Cortex-A76. 0 where the kernel does not say. */
uint32_t ulna_core_part(const char *root, int core);

/* The second-level cache of a core, divided by the cores that share it. 0 where the kernel does not say. */
size_t ulna_second_cache_bytes(const char *root, int core);

/* The tightest limit of the process's group and those above it, in version 1 or 2. */
size_t ulna_core_quota(const char *root);     /* rounded up; SIZE_MAX for none */
uint64_t ulna_group_memory(const char *root); /* in bytes; UINT64_MAX for none */

/* The default for the budget: most of the machine's memory or of the group's, whichever is less. */
size_t ulna_memory_to_spare(void);

#endif
