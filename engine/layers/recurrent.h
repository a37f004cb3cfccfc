/* Recurrent layers. Their state is explicit: it comes in as inputs and goes out as outputs.
 *
 * x is [batch, time, depth], or [time, batch, depth] with `time_major`, or [batch, depth] for one step.
 * The weights of all gates lie in one matrix, a block of `units` rows for each gate. The first three inputs
 * are required; an absent bias or state is 0. Outputs: the hidden state after each step, laid out like x;
 * the last hidden state; for an LSTM the last cell state. States are [batch, width]. */
#ifndef ULNA_LAYERS_RECURRENT_H
#define ULNA_LAYERS_RECURRENT_H

#include "engine/layers/unary.h"

enum {
    ULNA_RECURRENT_X,
    ULNA_RECURRENT_INPUT_WEIGHTS, /* [gates * units, depth] */
    ULNA_RECURRENT_STATE_WEIGHTS, /* [gates * units, width] */
    ULNA_RECURRENT_BIAS,          /* [gates * units] */
    ULNA_RECURRENT_HIDDEN,        /* [batch, width]; the width is `units` unless there is a projection */
    /* INT32 or INT64 [batch]. Past its length a sequence keeps its state and gives zeros; in reverse it
     * starts at its own last step. */
    ULNA_RECURRENT_LENGTHS,

    ULNA_GRU_STATE_BIAS = ULNA_RECURRENT_LENGTHS + 1, /* [3 * units], added to the state's product */

    ULNA_LSTM_CELL = ULNA_RECURRENT_LENGTHS + 1, /* [batch, units] */
    ULNA_LSTM_PEEPHOLE,                          /* [(gates - 1) * units]: none for the candidate */
    ULNA_LSTM_NORMALIZATION, /* [gates * units]: each gate's sum is normalized and scaled before its bias */
    ULNA_LSTM_PROJECTION,    /* [width, units] */
    ULNA_LSTM_PROJECTION_BIAS,
    ULNA_LSTM_INPUT_COUNT
};

/* A clip of 0 is none. A plain RNN has no gates, so it uses `candidate` alone. */
typedef struct {
    bool time_major, reverse;
    float clip; /* bounds what goes into `gate` and `candidate` */
    ulna_unary_params gate, candidate;
} ulna_recurrent_params;

static inline float ulna_clip(float x, float bound)
{
    return bound == 0 ? x : x > bound ? bound : x < -bound ? -bound : x;
}

#define ULNA_PLAIN_RECURRENT                                           \
    {                                                                  \
        .gate = {ULNA_UNARY_SIGMOID}, .candidate = { ULNA_UNARY_TANH } \
    }

/* hidden = candidate(W x + R hidden + bias). */
extern const ulna_op ulna_op_rnn;

/* Gates: update, reset, candidate. The reset gate scales the hidden state, or with `reset_after` its
 * product and state bias. hidden = update * hidden + (1 - update) * candidate. */
typedef struct {
    ulna_recurrent_params recurrent;
    bool reset_after;
} ulna_gru_params;

extern const ulna_op ulna_op_gru;

/* Gates: input, forget, candidate, output. With `coupled` the first is left out, and is 1 - forget.
 * cell = forget * cell + input * candidate; hidden = projection(output * `squash`(cell)).
 *
 * The integer form has quantized x, states and matrices (per row, if need be); its vectors stay FP32.
 * Products are exact sums, the rest is fp32, and both states are rounded to their outputs' encoding at each
 * step. A gate's sum saturates like an INT16 of its `gate_scales` entry after each term, and what goes into
 * the projection is rounded to INT8 by `hidden_scale` and `hidden_zero_point`. Scales of 0 do neither. */
typedef struct {
    ulna_recurrent_params recurrent;
    ulna_unary_params squash;
    bool coupled;
    float cell_clip, projection_clip;
    float gate_scales[4], hidden_scale;
    int32_t hidden_zero_point;
} ulna_lstm_params;

extern const ulna_op ulna_op_lstm;

typedef struct {
    size_t steps, batch, depth, gates, units, width;
} ulna_recurrent_sizes;

/* For any of the above, once it has passed ulna_layer_infer. */
ulna_recurrent_sizes ulna_recurrent_sizes_of(const ulna_layer *layer);

#endif
