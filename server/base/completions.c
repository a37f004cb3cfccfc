#include "server/base/completions.h"

static void on_wakeup(uv_async_t *wakeup)
{
    ulna_completions_drain(wakeup->data);
}

ulna_status ulna_completions_open(ulna_completions *completions, uv_loop_t *loop, ulna_error *err)
{
    *completions = (ulna_completions){.wakeup.data = completions};
    const int code = uv_async_init(loop, &completions->wakeup, on_wakeup);
    return code ? ulna_fail(err, ULNA_SYSTEM, "cannot start the loop: %s", uv_strerror(code)) : ULNA_OK;
}

void ulna_completions_post(ulna_completions *completions, ulna_completion *completion)
{
    ulna_completion *latest = completions->latest;
    do
        completion->next = latest;
    while (!atomic_compare_exchange_weak(&completions->latest, &latest, completion));
    uv_async_send(&completions->wakeup);
}

void ulna_completions_drain(ulna_completions *completions)
{
    ulna_completion *oldest = NULL;
    for (ulna_completion *completion = atomic_exchange(&completions->latest, NULL), *next; completion;
         completion = next) {
        next = completion->next;
        completion->next = oldest;
        oldest = completion;
    }
    for (ulna_completion *next; oldest; oldest = next) {
        next = oldest->next;
        oldest->complete(oldest);
    }
}
