/* Short names for the layers that lowerings are made of. Shapes and axes are INT64 tensors. */
#ifndef ULNA_IMPORT_LOWER_FORMULAS_H
#define ULNA_IMPORT_LOWER_FORMULAS_H

#include "engine/import/lower/emit.h"
#include "engine/layers/binary.h"
#include "engine/layers/reduce.h"
#include "engine/layers/unary.h"

ulna_tensor *emit_unary(ulna_emitter *e, ulna_unary_function function, ulna_tensor *x);
ulna_tensor *emit_unary_with(ulna_emitter *e, ulna_unary_params params, ulna_tensor *x);
ulna_tensor *emit_clamp(ulna_emitter *e, ulna_tensor *x, float min, float max);
ulna_tensor *emit_cast(ulna_emitter *e, ulna_tensor *x, ulna_type type);
ulna_tensor *emit_as_float(ulna_emitter *e, ulna_tensor *x); /* FP32, or FP64 where that would lose digits */

ulna_tensor *emit_binary(ulna_emitter *e, ulna_binary_function function, ulna_tensor *a, ulna_tensor *b);
ulna_tensor *emit_binary_scalar(ulna_emitter *e, ulna_binary_function function, ulna_tensor *a, double b);
ulna_tensor *emit_chain(ulna_emitter *e, ulna_binary_function function, ulna_tensor *const *inputs,
                        size_t count);
ulna_tensor *emit_scaled(ulna_emitter *e, ulna_tensor *x, double factor);
ulna_tensor *emit_add(ulna_emitter *e, ulna_tensor *x, ulna_tensor *addend); /* which may be NULL */
ulna_tensor *emit_select(ulna_emitter *e, ulna_tensor *condition, ulna_tensor *yes, ulna_tensor *no);

/* NULL axes are all. */
ulna_tensor *emit_reduce(ulna_emitter *e, ulna_reduce_function function, ulna_tensor *x, ulna_tensor *axes,
                         bool keep_dims);

/* a times b, as a fully connected layer where b is a constant matrix, since those get packed. */
ulna_tensor *emit_matmul(ulna_emitter *e, ulna_tensor *a, bool transpose_a, ulna_tensor *b, bool transpose_b);

ulna_tensor *emit_shape(ulna_emitter *e, ulna_tensor *x);
ulna_tensor *emit_dims(ulna_emitter *e, ulna_tensor *x, int64_t first, int64_t end); /* part of the shape */
ulna_tensor *emit_size(ulna_emitter *e, ulna_tensor *x);                             /* a scalar */
ulna_tensor *emit_axes_from(ulna_emitter *e, ulna_tensor *x, int32_t first);         /* up to the last */
ulna_tensor *emit_iota(ulna_emitter *e, ulna_tensor *count);                         /* 0, 1, ... */
ulna_tensor *emit_fill(ulna_emitter *e, ulna_type type, double value, ulna_tensor *shape);

ulna_tensor *emit_reshape(ulna_emitter *e, ulna_tensor *x, ulna_tensor *shape);
ulna_tensor *emit_to_scalar(ulna_emitter *e, ulna_tensor *x);
ulna_tensor *emit_to_vector(ulna_emitter *e, ulna_tensor *x);
ulna_tensor *emit_squeeze(ulna_emitter *e, ulna_tensor *x, int64_t axis);
ulna_tensor *emit_unsqueeze(ulna_emitter *e, ulna_tensor *x, int64_t axis);

/* A value for each index of an axis of x, shaped to broadcast against x. */
ulna_tensor *emit_along_axis(ulna_emitter *e, ulna_tensor *values, ulna_tensor *x, int32_t axis);

ulna_tensor *emit_transpose(ulna_emitter *e, ulna_tensor *x, ulna_axes order);
ulna_tensor *emit_move_axis(ulna_emitter *e, ulna_tensor *x, int rank, int from, int to);
ulna_tensor *emit_concat(ulna_emitter *e, int32_t axis, ulna_tensor *const *inputs, size_t count);
ulna_tensor *emit_slice(ulna_emitter *e, ulna_tensor *x, int64_t axis, int64_t first, int64_t end);
ulna_tensor *emit_gather(ulna_emitter *e, ulna_tensor *x, int32_t axis, ulna_tensor *indices);
ulna_tensor *emit_index(ulna_emitter *e, ulna_tensor *x, int64_t index); /* x[index] */

/* The first `count` rows, where that is a tensor of shape [1]. */
ulna_tensor *emit_first_rows(ulna_emitter *e, ulna_tensor *x, ulna_tensor *count);

/* The coordinates [elements, rank] of what is not zero. */
ulna_tensor *emit_nonzero(ulna_emitter *e, ulna_tensor *x);

/* Between [N, C, spatial axes] and what spatial layers take, where a single axis gains a height of 1. */
ulna_tensor *emit_channels_last(ulna_emitter *e, ulna_tensor *x, int spatial_axes);
ulna_tensor *emit_channels_first(ulna_emitter *e, ulna_tensor *x, int spatial_axes);

/* An Einstein sum in NumPy's notation, as transposes, sums and matrix products. `count` is at least 1. */
ulna_tensor *emit_einsum(ulna_emitter *e, const char *equation, ulna_tensor *const *inputs, size_t count);

#endif
