/* Scaled dot-product attention as one layer, so that no backend has to store the whole matrix of scores. */
#ifndef ULNA_LAYERS_ATTENTION_H
#define ULNA_LAYERS_ATTENTION_H

#include "engine/graph/graph.h"

enum { ULNA_QUERIES, ULNA_KEYS, ULNA_VALUES, ULNA_SCORE_BIAS };

/* softmax(scale * queries * keys + bias) * values, in FP32. Inputs, with the same batch axes in front:
 * queries [rows, depth]; keys [keys, depth], or [depth, keys] with `keys_last`; values [keys, width]; an
 * optional bias that broadcasts to [rows, keys]. The softmax of a row that is wholly masked is NaN. With
 * `nan_to_zero` it is 0, as in PyTorch. */
typedef struct {
    float scale;
    bool keys_last, nan_to_zero;
} ulna_attention_params;

extern const ulna_op ulna_op_attention;

typedef struct {
    size_t matrices, rows, keys, depth, width;
    ulna_shape scores; /* it may be larger than any tensor can be */
} ulna_attention_sizes;

ulna_attention_sizes ulna_attention_sizes_of(const ulna_layer *layer);

/* Where a row of scores, counted through the batch, starts in the bias. */
size_t ulna_attention_bias_at(const ulna_layer *layer, size_t row);

#endif
