/* Counts and times of inference requests. A zeroed struct has seen none. One thread at a time. */
#ifndef ULNA_SERVICE_STATISTICS_H
#define ULNA_SERVICE_STATISTICS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ULNA_BUCKETS = 16, ULNA_MAX_OUTCOMES = 12 };

/* The upper bound of each bucket. */
extern const uint64_t ulna_bucket_ns[ULNA_BUCKETS];

typedef struct {
    uint64_t count, ns;
    uint64_t buckets[ULNA_BUCKETS]; /* not cumulative */
} ulna_histogram;

typedef struct {
    uint64_t total_ns, queue_ns, decode_ns, infer_ns, encode_ns;
} ulna_request_times;

typedef struct {
    struct {
        int code;       /* as the front end tells it to its clients */
        uint64_t count; /* 0 in the places not yet used */
    } outcomes[ULNA_MAX_OUTCOMES];
    uint64_t failures, failure_ns;
    /* The rest is of requests that were answered. */
    ulna_histogram total, queue;
    uint64_t decode_ns, infer_ns, encode_ns;
    uint64_t latest_ms; /* since the epoch */
} ulna_statistics;

void ulna_statistics_add(ulna_statistics *statistics, int code, bool is_answered,
                         const ulna_request_times *times);

#endif
