/* Picks the best of a list of scores. */
#ifndef ULNA_TASKS_RANK_H
#define ULNA_TASKS_RANK_H

#include "engine/graph/tensor.h"

typedef struct {
    size_t index;
    float score; /* real */
} ulna_ranked;

/* Best first; among equals the lower index; NaN last. */
void ulna_rank_sort(ulna_ranked *items, size_t count);

/* The `top` best of `count` elements from `first`, sorted, with indices counted from `first`. `top` is at
 * most `count`, and `best` has room for twice as many. */
void ulna_rank_best(const ulna_tensor *tensor, size_t first, size_t count, size_t top, ulna_ranked *best);

#endif
