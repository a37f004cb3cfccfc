/* The bytes that all requests hold together. Any thread. */
#ifndef ULNA_BASE_BUDGET_H
#define ULNA_BASE_BUDGET_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t limit;
    atomic_size_t used;
} ulna_budget;

/* Bodies may take only this much, so that a crowd of uploads leaves room to decode them. */
static inline size_t ulna_budget_for_bodies(const ulna_budget *budget)
{
    return budget->limit / 2;
}

/* False, with nothing taken, when the use would pass `ceiling`. */
static inline bool ulna_budget_take(ulna_budget *budget, size_t bytes, size_t ceiling)
{
    size_t used = budget->used;
    do {
        if (bytes > ceiling || used > ceiling - bytes)
            return false;
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used + bytes));
    return true;
}

static inline void ulna_budget_give(ulna_budget *budget, size_t bytes)
{
    budget->used -= bytes;
}

#endif
