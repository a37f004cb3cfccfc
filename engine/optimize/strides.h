/* Where each element of a tensor lies in an earlier one, after a chain of views, transposes and slices.
 * The element's flat index is read as a number of mixed radix, and each of its digits has a stride. */
#ifndef ULNA_OPTIMIZE_STRIDES_H
#define ULNA_OPTIMIZE_STRIDES_H

#include "engine/graph/graph.h"

enum { ULNA_MAX_DIGITS = 32, ULNA_MAX_CHAIN = 8 }; /* a digit counts to 2 or more, a tensor to below 2^31 */

typedef struct {
    int64_t size, stride;
} ulna_digit;

/* The outermost digit is first, and neighbours that could be one are one. */
typedef struct {
    int count;
    ulna_digit at[ULNA_MAX_DIGITS];
    int64_t offset;
} ulna_strides;

/* The inferred layers that lead to a tensor and only pick or arrange elements, the last one first. */
typedef struct {
    int count;
    const ulna_tensor *outputs[ULNA_MAX_CHAIN];
} ulna_chain;

ulna_chain ulna_chain_to(const ulna_tensor *tensor);

/* The input of the earliest of the chain's last `length` layers. */
ulna_tensor *ulna_chain_source(const ulna_chain *chain, int length);

/* From the chain's end into that source; false when strides cannot say it. */
bool ulna_chain_strides(const ulna_chain *chain, int length, ulna_strides *strides);

/* The digits of each axis of `shape`; false when an axis ends inside a digit that it does not divide. */
bool ulna_strides_by_axis(const ulna_strides *strides, const ulna_shape *shape,
                          ulna_strides axes[ULNA_MAX_RANK]);

#endif
