/* Small arithmetic that every part needs. */
#ifndef ULNA_BASE_UTIL_H
#define ULNA_BASE_UTIL_H

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define ULNA_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ULNA_CONTAINER(member_address, type, member) \
    ((type *)((char *)(member_address)-offsetof(type, member)))
#define ULNA_MIN(a, b) ((a) < (b) ? (a) : (b))
#define ULNA_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline size_t ulna_divide_up(size_t value, size_t step)
{
    return (value + step - 1) / step;
}

static inline size_t ulna_round_up(size_t value, size_t step)
{
    return ulna_divide_up(value, step) * step;
}

static inline uint64_t ulna_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

#endif
