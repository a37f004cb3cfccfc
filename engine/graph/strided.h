/* The one routine that moves elements by a regular pattern: transposes, slices, tiles, fills and the like. */
#ifndef ULNA_GRAPH_STRIDED_H
#define ULNA_GRAPH_STRIDED_H

#include "engine/graph/tensor.h"

/* `count` steps, each `from` elements on in the source and `to` in the destination. */
typedef struct {
    size_t count;
    ptrdiff_t from, to;
} ulna_stride;

/* A source stride may be 0 or negative. No element of the destination is written twice, so the axes may
 * come in any order. */
typedef struct {
    size_t element_size;
    size_t from_offset, to_offset; /* of the first element */
    int rank;
    ulna_stride axes[2 * ULNA_MAX_RANK];
} ulna_strided;

/* The elements between neighbours along each axis of a dense tensor. */
void ulna_dense_strides(const ulna_shape *shape, ptrdiff_t strides[ULNA_MAX_RANK]);

/* The same for each axis of `wide`, to which `shape` broadcasts: 0 where it repeats. */
void ulna_broadcast_strides(const ulna_shape *shape, const ulna_shape *wide,
                            ptrdiff_t strides[ULNA_MAX_RANK]);

/* The same copy with the fewest axes, at least one, from the destination's outermost to its innermost. */
ulna_strided ulna_strided_simplify(const ulna_strided *copy);

/* The buffers do not overlap. With `parts` above 1 it does one share of the work, so that threads can split
 * it. It simplifies the copy itself. */
void ulna_strided_copy_part(const ulna_strided *copy, void *to, const void *from, size_t part, size_t parts);

static inline void ulna_strided_copy(const ulna_strided *copy, void *to, const void *from)
{
    ulna_strided_copy_part(copy, to, from, 0, 1);
}

/* `count` copies of one element. */
void ulna_fill(void *to, const void *element, size_t element_size, size_t count);

#endif
