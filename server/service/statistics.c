#include "server/service/statistics.h"

#include <time.h>

const uint64_t ulna_bucket_ns[ULNA_BUCKETS] = {
    100000,   250000,    500000,    1000000,   2500000,    5000000,    10000000,   25000000,
    50000000, 100000000, 250000000, 500000000, 1000000000, 2500000000, 5000000000, 10000000000};

static void observe(ulna_histogram *histogram, uint64_t ns)
{
    histogram->count++;
    histogram->ns += ns;
    size_t bucket = 0;
    while (bucket < ULNA_BUCKETS && ns > ulna_bucket_ns[bucket])
        bucket++;
    if (bucket < ULNA_BUCKETS)
        histogram->buckets[bucket]++;
}

void ulna_statistics_add(ulna_statistics *statistics, int code, bool is_answered,
                         const ulna_request_times *times)
{
    size_t place = 0;
    while (place + 1 < ULNA_MAX_OUTCOMES && statistics->outcomes[place].count &&
           statistics->outcomes[place].code != code)
        place++;
    statistics->outcomes[place].code = code;
    statistics->outcomes[place].count++;
    if (!is_answered) {
        statistics->failures++;
        statistics->failure_ns += times->total_ns;
        return;
    }
    observe(&statistics->total, times->total_ns);
    observe(&statistics->queue, times->queue_ns);
    statistics->decode_ns += times->decode_ns;
    statistics->infer_ns += times->infer_ns;
    statistics->encode_ns += times->encode_ns;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    statistics->latest_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}
