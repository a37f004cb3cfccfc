/* Holds the optimizer against the unoptimized graph, evaluated layer by layer. */
#ifndef ULNA_TESTS_OPTIMIZED_H
#define ULNA_TESTS_OPTIMIZED_H

#include "tests/unit/support/formula.h"
#include "tests/unit/support/test.h"

ulna_status test_optimize(ulna_graph *graph);

typedef struct {
    const char *name, *formula;
    const char *kinds;         /* of the layers that are left; NULL for any */
    int steps;                 /* how far a quantized result may move */
    const char *kinds_at_load; /* likewise, while the inputs' shapes are unknown */
} test_rewrite;

/* Optimizes the graph with its shapes, and also first without and then with them, as for a plan. Each way the
 * results must be the original's, and another run must change nothing. With `kinds`, memory also runs out at
 * each point in turn. */
void test_rewrites(const test_rewrite *rows, size_t count);

#endif
