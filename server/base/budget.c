#include "server/base/budget.h"

#include "engine/base/util.h"

size_t ulna_budget_ceiling(const ulna_budget *budget)
{
    const size_t working = budget->working;
    return ULNA_MIN(ulna_budget_for_bodies(budget) + working, budget->limit);
}

bool ulna_budget_take(ulna_budget *budget, size_t bytes, size_t ceiling)
{
    size_t used = budget->used;
    do {
        if (bytes > ceiling || used > ceiling - bytes)
            return false;
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used + bytes));
    return true;
}

static ulna_status check_limit(const ulna_account *account, uint64_t bytes, const char *what, ulna_error *err)
{
    const size_t limit = account->budget->limit;
    if (bytes <= limit - account->held)
        return ULNA_OK;
    return ulna_fail(err, ULNA_TOO_LARGE, "%s needs %llu more bytes, past the limit of %zu for all requests",
                     what, (unsigned long long)bytes, limit);
}

ulna_status ulna_account_take(ulna_account *account, uint64_t bytes, const char *what, ulna_error *err)
{
    if (!account || !bytes)
        return ULNA_OK;
    ULNA_TRY(check_limit(account, bytes, what, err));
    ulna_budget *budget = account->budget;
    const bool fits_no_half = account->held + bytes > ulna_budget_for_bodies(budget);
    const size_t ceiling = account->is_running || fits_no_half ? budget->limit : ulna_budget_ceiling(budget);
    if (!ulna_budget_take(budget, (size_t)bytes, ceiling))
        return ulna_fail(err, ULNA_NO_MEMORY, "other requests hold the memory that %s needs; try again",
                         what);
    account->held += (size_t)bytes;
    return ULNA_OK;
}

/* Runs are sure of the half that waiting requests may not take. What one needs beyond that it takes now. */
ulna_status ulna_account_book_run(ulna_account *account, size_t bytes, ulna_error *err)
{
    const size_t assured = account->budget->limit - ulna_budget_for_bodies(account->budget);
    ULNA_TRY(check_limit(account, bytes, "decoding", err));
    account->working = ULNA_MIN(bytes, assured);
    return ulna_account_take(account, bytes - account->working, "decoding", err);
}

ulna_status ulna_account_start_run(ulna_account *account, ulna_error *err)
{
    account->is_running = true;
    account->held_before_run = account->held;
    ULNA_TRY(ulna_account_take(account, account->working, "decoding", err));
    account->budget->working += account->working;
    return ULNA_OK;
}

void ulna_account_end_run(ulna_account *account)
{
    account->budget->working -= account->working;
    account->held -= account->working;
    ulna_budget_give(account->budget, account->working);
}

void ulna_account_undo_run(ulna_account *account)
{
    ulna_budget_give(account->budget, account->held - account->held_before_run);
    account->held = account->held_before_run;
}
