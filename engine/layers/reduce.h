/* Layers that work along axes. A negative axis counts from the end, here and in every layer. */
#ifndef ULNA_LAYERS_REDUCE_H
#define ULNA_LAYERS_REDUCE_H

#include "engine/graph/graph.h"

typedef enum {
    ULNA_REDUCE_SUM,
    ULNA_REDUCE_MEAN,
    ULNA_REDUCE_MAX,
    ULNA_REDUCE_MIN,
    ULNA_REDUCE_PROD,
    ULNA_REDUCE_ANY,
    ULNA_REDUCE_ALL,
} ulna_reduce_function;

/* Inputs: x, optional axes. Without the axes all are reduced; an empty list reduces none, or all with
 * `empty_means_all`. Quantized, but for the product: the sum or extreme of the values less their zero
 * point, times ulna_sum_multiplier. */
typedef struct {
    ulna_reduce_function function;
    bool keep_dims, empty_means_all;
} ulna_reduce_params;

extern const ulna_op ulna_op_reduce;

/* Bit i is set when axis i of the input is reduced. */
uint32_t ulna_reduced_axes(const ulna_layer *layer);

/* The INT32 or INT64 index of the largest or smallest value; the first among equals, unless `last`. */
typedef struct {
    int32_t axis;
    bool smallest, last, keep_dims;
} ulna_arg_extreme_params;

extern const ulna_op ulna_op_arg_extreme;

/* Inputs: x, k. Outputs: values, best first, and their INT32 or INT64 indices, lowest first among equals. */
typedef struct {
    int32_t axis;
    bool smallest;
} ulna_top_k_params;

extern const ulna_op ulna_op_top_k;

/* Inputs: x, the axis. */
typedef struct {
    bool exclusive, reverse;
    bool multiplies; /* a running product instead */
} ulna_cumulative_sum_params;

extern const ulna_op ulna_op_cumulative_sum;

#endif
