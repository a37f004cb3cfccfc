/* Graphs written as formulas, short enough for the rows of a table:
 *
 *     x: FP32[1,4,4,3]; y = conv(x, FP32[5,3,3,3], stride=[2,2]); a, b = split(y, axis=3); > relu(a), b
 *
 * `name: type[shape]` is an input, and `>` lists the outputs. A call names a layer, a unary or binary
 * function, or one of the short forms in formula.c; `->type` after it gives its outputs another type than its
 * first input's. An operand is a name, a call, `_` for none, an FP32 scalar, a [list] of INT64, or a constant
 * `type[shape]` of seeded noise or of {values}; `{ formula }` is a subgraph. A type may go on with
 * @scale/zero point, and with /axis for a scale that differs by channel. */
#ifndef ULNA_TESTS_FORMULA_H
#define ULNA_TESTS_FORMULA_H

#include "engine/graph/graph.h"

/* The caller releases the graph. A mistake in the text fails the test. */
ulna_graph *test_formula(const char *text);

/* The kinds of the layers in order, with spaces between. Unary and binary layers go by their function. */
typedef struct {
    char text[2048];
} test_kinds;
test_kinds test_kinds_of(const ulna_graph *graph);

#endif
