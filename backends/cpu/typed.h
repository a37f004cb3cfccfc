/* Elementwise loops over plain integers and booleans, and those that test or convert floats. They are simple
 * enough for the compiler to vectorize. The output may be an input of its own size. */
#ifndef ULNA_CPU_TYPED_H
#define ULNA_CPU_TYPED_H

#include "engine/graph/graph.h"

typedef void ulna_typed_unary(const void *x, void *y, size_t count);
typedef void ulna_typed_binary(const void *a, const void *b, void *y, size_t count);
typedef void ulna_typed_select(const uint8_t *condition, const void *yes, const void *no, void *y,
                               size_t count);

/* For a cast or unary layer, a binary layer, and a select. NULL where there is no loop. */
ulna_typed_unary *ulna_typed_unary_of(const ulna_layer *layer);
ulna_typed_binary *ulna_typed_binary_of(const ulna_layer *layer);
ulna_typed_select *ulna_typed_select_of(const ulna_layer *layer);

#endif
