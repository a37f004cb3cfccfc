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

#endif
