/* Matrix products. convolution.h has their quantized arithmetic. */
#ifndef ULNA_LAYERS_MATMUL_H
#define ULNA_LAYERS_MATMUL_H

#include "engine/graph/graph.h"
#include "engine/graph/quantize.h"

/* Inputs: x, weights [outputs, depth], an optional bias. x is read as rows of `depth` values. The output is
 * [rows, outputs], or with `keep_dims` the shape of x with its last axis replaced. */
typedef struct {
    bool keep_dims;
    ulna_clamp clamp;
} ulna_fully_connected_params;

extern const ulna_op ulna_op_fully_connected;

/* a times b as in NumPy's matmul: batch axes broadcast, and a side of rank 1 is a vector. */
typedef struct {
    bool transpose_a, transpose_b;
} ulna_batch_matmul_params;

extern const ulna_op ulna_op_batch_matmul;

/* Checks the types of any layer that sums products of its first two inputs, its clamp and the length of its
 * bias. The weights have an axis of `channels` outputs, or -1 for none. Floats are all of one type. An INT8
 * or UINT8 input has weights of either; an INT16 one may also have INT16 weights; plain INT32 and INT64 are
 * all of one type, and wrap. */
ulna_status ulna_expect_product(const ulna_layer *layer, int channel_axis, int64_t channels, ulna_clamp clamp,
                                ulna_error *err);

/* Each of `batch`'s matrices is [rows, depth] times [depth, columns]. The depth may be 0. `a_batch` and
 * `b_batch` broadcast to `batch`. */
typedef struct {
    ulna_shape batch, a_batch, b_batch;
    int64_t rows, depth, columns;
} ulna_matmul_sizes;

ulna_matmul_sizes ulna_batch_matmul_sizes(const ulna_layer *layer);

#endif
