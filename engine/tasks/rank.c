#include "engine/tasks/rank.h"

#include <math.h>
#include <stdlib.h>

#include "engine/graph/element.h"

static int by_rank(const void *left, const void *right)
{
    const ulna_ranked *a = left, *b = right;
    if (!isnan(a->score) != !isnan(b->score))
        return isnan(a->score) ? 1 : -1;
    return a->score > b->score ? -1 : a->score < b->score ? 1 : (a->index > b->index) - (a->index < b->index);
}

void ulna_rank_sort(ulna_ranked *items, size_t count)
{
    qsort(items, count, sizeof *items, by_rank);
}

/* Candidates gather until there are twice as many as wanted; the worse half then goes, and sets the bar. */
void ulna_rank_best(const ulna_tensor *tensor, size_t first, size_t count, size_t top, ulna_ranked *best)
{
    size_t held = 0;
    float bar = NAN;
    for (size_t i = 0; top && i < count; i++) {
        const float score = ulna_get_real(tensor, tensor->data, first + i);
        if (score <= bar)
            continue;
        best[held++] = (ulna_ranked){i, score};
        if (held == 2 * top) {
            ulna_rank_sort(best, held);
            held = top;
            bar = best[top - 1].score;
        }
    }
    ulna_rank_sort(best, held);
}
