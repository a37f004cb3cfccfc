#include "server/service/runners.h"

ulna_runner *ulna_runners_lend(ulna_runners *idle)
{
    return idle->count ? idle->at[--idle->count] : ulna_runner_create();
}

void ulna_runners_return(ulna_runners *idle, ulna_runner *runner)
{
    if (runner)
        idle->at[idle->count++] = runner;
}

ulna_runners ulna_runners_take_oversized(ulna_runners *idle, uint64_t since_ns)
{
    ulna_runners taken = {0};
    const size_t count = idle->count;
    idle->count = 0;
    for (size_t i = 0; i < count; i++)
        ulna_runners_return(ulna_runner_is_oversized(idle->at[i], since_ns) ? &taken : idle, idle->at[i]);
    return taken;
}

void ulna_runners_free(ulna_runners *runners)
{
    while (runners->count)
        ulna_runner_free(runners->at[--runners->count]);
}
