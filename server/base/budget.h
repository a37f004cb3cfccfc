/* The bytes that all requests hold together. Requests that arrive or wait may take half, so that a crowd of
 * them leaves room to run them. Any thread. */
#ifndef ULNA_BASE_BUDGET_H
#define ULNA_BASE_BUDGET_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/base/error.h"

typedef struct {
    size_t limit;
    atomic_size_t used;
    atomic_size_t working; /* of those, what running requests will give back as they end */
} ulna_budget;

static inline size_t ulna_budget_for_bodies(const ulna_budget *budget)
{
    return budget->limit / 2;
}

/* How high a request that is not running may bring the use. */
size_t ulna_budget_ceiling(const ulna_budget *budget);

/* False, with nothing taken, when the use would pass `ceiling`. */
bool ulna_budget_take(ulna_budget *budget, size_t bytes, size_t ceiling);

static inline void ulna_budget_give(ulna_budget *budget, size_t bytes)
{
    budget->used -= bytes;
}

/* What one request owes the budget. One thread at a time. */
typedef struct {
    ulna_budget *budget;
    size_t held, working;
    size_t held_before_run;
    bool is_running;
} ulna_account;

/* ULNA_TOO_LARGE when so many more bytes could never be had, ULNA_NO_MEMORY while other requests hold them.
 * `what` says in the message what they are for. A NULL account has no limit. */
ulna_status ulna_account_take(ulna_account *account, uint64_t bytes, const char *what, ulna_error *err);

/* Says what the run will need for decoding, and fails now if waiting for other runs to end may not free that.
 */
ulna_status ulna_account_book_run(ulna_account *account, size_t bytes, ulna_error *err);

/* Takes what was booked, and gives it back. The start may be tried again after ULNA_NO_MEMORY. */
ulna_status ulna_account_start_run(ulna_account *account, ulna_error *err);
void ulna_account_end_run(ulna_account *account);

/* After the end of a run that failed, gives back what it took for an answer, so that it may start again. */
void ulna_account_undo_run(ulna_account *account);

#endif
