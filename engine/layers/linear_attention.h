/* Linear attention: a recurrence over a matrix of state for each head, in place of a softmax over the past.
 */
#ifndef ULNA_LAYERS_LINEAR_ATTENTION_H
#define ULNA_LAYERS_LINEAR_ATTENTION_H

#include "engine/graph/graph.h"

/* All FP32. Inputs: queries, keys and values, each [batch, steps, heads * length]; the state [batch, heads,
 * depth, width]; an optional decay [batch, steps, heads or heads * depth]; an optional rate [batch, steps, 1
 * or heads]. Queries and keys may have other numbers of heads, where neighbours then share. At each step the
 * state's rows are multiplied by exp(decay), and it gains key x value. With a rate, the value is rate *
 * (value
 * - key * state). Outputs: query * state at each step, and the last state. */
extern const ulna_op ulna_op_linear_attention;

enum { ULNA_LINEAR_STATE = 3, ULNA_LINEAR_DECAY, ULNA_LINEAR_RATE };

#endif
