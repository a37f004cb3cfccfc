/* The LSTM family, plain RNNs and SVDF. Each updates the variable tensors that hold its state. */
#include <string.h>

#include "engine/import/tflite/operator.h"
#include "engine/import/tflite/variables.h"
#include "engine/layers/binary.h"
#include "engine/layers/matmul.h"
#include "engine/layers/movement.h"
#include "engine/layers/recurrent.h"
#include "engine/layers/reduce.h"
#include "engine/layers/shape.h"

enum { GATES = 4, ABSENT = 0 };

/* Where one LSTM's tensors lie among the operator's inputs. From `weights` on they are: input weights, state
 * weights, three peepholes, biases, the projection and its bias. The cell state follows the hidden one. */
typedef struct {
    size_t weights, hidden, normalization;
} lstm_inputs;

enum { STATE_WEIGHTS = 4, PEEPHOLES = 8, BIASES = 11, PROJECTION = 15, PROJECTION_BIAS };

static ulna_status read_activation(tflite_operator *op, int field, ulna_unary_params *activation)
{
    static const ulna_unary_params activations[] = {
        {ULNA_UNARY_LINEAR, 1, 0}, {ULNA_UNARY_CLAMP, 0, INFINITY},
        {ULNA_UNARY_CLAMP, -1, 1}, {ULNA_UNARY_CLAMP, 0, 6},
        {ULNA_UNARY_TANH},
    };
    const uint8_t code = flat_byte(op->options, field, 0);
    if (code >= ULNA_COUNT(activations))
        return tflite_unsupported(op, "with an unknown activation");
    *activation = activations[code];
    return ULNA_OK;
}

/* Outside a call an assignment cannot fail. */
static void update_state(tflite_operator *op, size_t input, ulna_tensor *value)
{
    if (op->file_in[input]->variable && !op->scope->call)
        (void)tflite_assign_variable(op->scope, op->file_in[input]->variable, op->file_in[input], value);
}

/* Inputs `first` to `end`, one for each gate, as one FP32 tensor. NULL when the last is absent. */
static ulna_status stack_floats(tflite_operator *op, size_t first, size_t end, ulna_tensor **stacked)
{
    ulna_tensor *parts[GATES] = {NULL};
    if (!op->in[end - 1])
        return ULNA_OK;
    ULNA_TRY(tflite_require_inputs(op, first, end));
    for (size_t i = first; i < end; i++)
        parts[i - first] = tflite_as_float(op, i);
    *stacked = tflite_step(op, &ulna_op_concat, &(ulna_axis_params){0}, parts, end - first);
    return ULNA_OK;
}

/* The same for INT8 matrices, whose rows keep the scale of their gate. */
static ulna_status stack_integers(tflite_operator *op, size_t first, size_t end, ulna_tensor **stacked)
{
    ULNA_TRY(tflite_require_inputs(op, first, end));
    const ulna_shape *shape = &op->in[first]->shape;
    for (size_t i = first; i < end; i++) {
        const ulna_tensor *part = op->in[i];
        if (!part->data || part->type != ULNA_INT8 || part->quant.channels || shape->rank != 2 ||
            !ulna_shape_equal(&part->shape, shape) || ulna_tensor_count(part) == 0)
            return ulna_fail(op->err, ULNA_INVALID,
                             "its gates' weights are not constant INT8 matrices of one shape");
    }
    const size_t units = (size_t)shape->dims[0], rows = (end - first) * units,
                 bytes = ulna_tensor_bytes(op->in[first]);
    *stacked = tflite_temporary(op, TFLITE_PLAIN(ULNA_INT8));
    ULNA_TRY(
        tflite_make_constant(op->scope->model, *stacked, &(ulna_shape){2, {(int64_t)rows, shape->dims[1]}}));
    float *scales = ulna_graph_array(op->graph, rows, sizeof *scales);
    int32_t *zero_points = ulna_graph_array(op->graph, rows, sizeof *zero_points);
    if (!scales || !zero_points)
        return ulna_no_memory(op->err);
    for (size_t row = 0; row < rows; row++)
        scales[row] = op->in[first + row / units]->quant.scale;
    for (size_t i = first; i < end; i++)
        memcpy((uint8_t *)(*stacked)->data + (i - first) * bytes, op->in[i]->data, bytes);
    (*stacked)->quant = (ulna_quant){scales[0], 0, 0, (int)rows, scales, zero_points};
    return ULNA_OK;
}

/* Five tensors without data carry the scales of the gates' sums and of the hidden state. */
static ulna_status read_inner_scales(tflite_operator *op, bool is_normalized, ulna_lstm_params *params)
{
    const flat_vector intermediates = flat_words(op->table, OPERATOR_INTERMEDIATES);
    if (intermediates.count != GATES + 1)
        return tflite_unsupported(op, "with integers, but not in the form with five intermediate tensors");
    tflite_tensor *intermediate = NULL;
    const size_t first_gate = params->coupled ? 1 : 0;
    for (size_t gate = first_gate; gate < GATES; gate++) {
        ULNA_TRY(tflite_listed_tensor(op->scope, intermediates, gate, &intermediate));
        params->gate_scales[gate - first_gate] =
            is_normalized ? intermediate->described.quant.scale : 0x1p-12F;
    }
    ULNA_TRY(tflite_listed_tensor(op->scope, intermediates, GATES, &intermediate));
    params->hidden_scale = intermediate->described.quant.scale;
    params->hidden_zero_point = intermediate->described.quant.zero_point;
    return ULNA_OK;
}

static ulna_status add_lstm(tflite_operator *op, lstm_inputs at, ulna_lstm_params params, ulna_tensor *output)
{
    ULNA_TRY(tflite_require_inputs(op, at.weights + 1, at.weights + GATES));
    ULNA_TRY(tflite_require_inputs(op, at.weights + STATE_WEIGHTS + 1, at.weights + STATE_WEIGHTS + GATES));
    ULNA_TRY(tflite_require_inputs(op, at.hidden, at.hidden + 2));
    params.coupled = !op->in[at.weights];
    const size_t first_gate = params.coupled ? 1 : 0;
    const size_t first = at.weights + first_gate, end = at.weights + GATES;
    const bool is_integer = ulna_is_quantized(op->in[0]);
    ulna_status (*stack)(tflite_operator *, size_t, size_t, ulna_tensor **) =
        is_integer ? stack_integers : stack_floats;

    ulna_tensor *in[ULNA_LSTM_INPUT_COUNT] = {
        [ULNA_RECURRENT_X] = op->in[0],
        [ULNA_RECURRENT_HIDDEN] = op->in[at.hidden],
        [ULNA_LSTM_CELL] = op->in[at.hidden + 1],
        [ULNA_LSTM_PROJECTION] =
            is_integer ? op->in[at.weights + PROJECTION] : tflite_as_float(op, at.weights + PROJECTION),
    };
    if (in[ULNA_LSTM_PROJECTION])
        in[ULNA_LSTM_PROJECTION_BIAS] = tflite_as_float(op, at.weights + PROJECTION_BIAS);
    ULNA_TRY(stack(op, first, end, &in[ULNA_RECURRENT_INPUT_WEIGHTS]));
    ULNA_TRY(stack(op, first + STATE_WEIGHTS, end + STATE_WEIGHTS, &in[ULNA_RECURRENT_STATE_WEIGHTS]));
    ULNA_TRY(stack_floats(op, first + PEEPHOLES, end + PEEPHOLES - 1, &in[ULNA_LSTM_PEEPHOLE]));
    ULNA_TRY(stack_floats(op, first + BIASES, end + BIASES, &in[ULNA_RECURRENT_BIAS]));
    if (at.normalization != ABSENT)
        ULNA_TRY(stack_floats(op, at.normalization + first_gate, at.normalization + GATES,
                              &in[ULNA_LSTM_NORMALIZATION]));
    if (is_integer)
        ULNA_TRY(read_inner_scales(op, in[ULNA_LSTM_NORMALIZATION], &params));

    ulna_tensor *out[] = {output, tflite_temporary(op, op->in[at.hidden]),
                          tflite_temporary(op, op->in[at.hidden + 1])};
    ulna_graph_layer(op->graph, NULL, &ulna_op_lstm, &params, in, ULNA_COUNT(in), out, ULNA_COUNT(out));
    update_state(op, at.hidden, out[1]);
    update_state(op, at.hidden + 1, out[2]);
    return ULNA_OK;
}

/* All kinds of LSTM start their options alike. */
static ulna_status read_lstm_options(tflite_operator *op, bool time_major, ulna_lstm_params *params)
{
    *params = (ulna_lstm_params){ULNA_PLAIN_RECURRENT, .cell_clip = fmaxf(flat_float(op->options, 1), 0),
                                 .projection_clip = fmaxf(flat_float(op->options, 2), 0)};
    params->recurrent.time_major = time_major;
    ULNA_TRY(read_activation(op, 0, &params->squash));
    params->recurrent.candidate = params->squash;
    return ULNA_OK;
}

static ulna_tensor *apply(tflite_operator *op, ulna_unary_params function, ulna_tensor *x)
{
    return tflite_step(op, &ulna_op_unary, &function, &x, 1);
}

/* Inputs: x, hidden, weights for both, bias, cell. Outputs: hidden, cell, x with hidden, the gates' sums. */
static ulna_status lower_basic_lstm(tflite_operator *op)
{
    static const ulna_unary_params sigmoid = {ULNA_UNARY_SIGMOID}, squash = {ULNA_UNARY_TANH};
    enum { INPUT, CANDIDATE, FORGET, OUTPUT };
    ULNA_TRY(tflite_require_inputs(op, 0, 5));
    ULNA_TRY(tflite_require_outputs(op, 4));
    ulna_graph_layer(op->graph, NULL, &ulna_op_concat, &(ulna_axis_params){-1}, op->in, 2, &op->out[2], 1);
    ulna_graph_layer(op->graph, NULL, &ulna_op_fully_connected,
                     &(ulna_fully_connected_params){true, ULNA_NO_CLAMP},
                     ULNA_TENSORS(op->out[2], op->in[2], op->in[3]), &op->out[3], 1);
    ulna_tensor *sums = op->out[3], *gate[GATES];
    if (sums->type != ULNA_FLOAT32)
        sums = tflite_step_as(op, TFLITE_PLAIN(ULNA_FLOAT32), &ulna_op_dequantize, NULL, &sums, 1);
    for (int i = 0; i < GATES; i++)
        gate[i] = tflite_temporary(op, sums);
    ulna_graph_layer(op->graph, NULL, &ulna_op_split, &(ulna_axis_params){-1}, &sums, 1, gate, GATES);
    for (int i = 0; i < GATES; i++)
        gate[i] = apply(op, i == CANDIDATE ? squash : sigmoid, gate[i]);
    ulna_tensor *kept = tflite_binary(op, ULNA_BINARY_MUL, gate[FORGET], tflite_as_float(op, 4));
    ulna_tensor *cell = tflite_binary(op, ULNA_BINARY_ADD, kept,
                                      tflite_binary(op, ULNA_BINARY_MUL, gate[INPUT], gate[CANDIDATE]));
    tflite_store(op, tflite_binary(op, ULNA_BINARY_MUL, gate[OUTPUT], apply(op, squash, cell)), op->out[0]);
    tflite_store(op, cell, op->out[1]);
    update_state(op, 1, op->out[0]);
    update_state(op, 4, op->out[1]);
    return ULNA_OK;
}

static ulna_status lower_lstm(tflite_operator *op)
{
    enum { FULL, BASIC };
    enum { KERNEL = 3, TIME_MAJOR = 3, IS_DIAGONAL = 5 };
    const bool is_sequence = op->row->variant;
    ulna_lstm_params params;
    const uint8_t kernel = is_sequence ? FULL : flat_byte(op->options, KERNEL, FULL);
    if (kernel > BASIC)
        return tflite_unsupported(op, "with an unknown kernel type");
    if (kernel == BASIC)
        return lower_basic_lstm(op);
    if (is_sequence && flat_byte(op->options, IS_DIAGONAL, false))
        return tflite_unsupported(op, "with diagonal recurrent weights");
    ULNA_TRY(tflite_require_outputs(op, 1));
    ULNA_TRY(read_lstm_options(op, is_sequence && flat_byte(op->options, TIME_MAJOR, false), &params));
    return add_lstm(op, (lstm_inputs){.weights = 1, .hidden = 18, .normalization = 20}, params, op->out[0]);
}

/* Where the two directions' results go: the operator's outputs, or halves of its only one. */
static ulna_status begin_bidirectional(tflite_operator *op, bool merges, size_t first_auxiliary,
                                       ulna_tensor *results[2])
{
    ULNA_TRY(tflite_require_outputs(op, merges ? 1 : 2));
    for (size_t i = first_auxiliary; i < op->input_count; i++)
        if (op->in[i] && (op->in[i]->shape.rank < 0 || !op->in[i]->data || ulna_tensor_count(op->in[i])))
            return tflite_unsupported(op, "with an auxiliary input");
    if (op->in[0]->type != ULNA_FLOAT32)
        return tflite_unsupported(op, "with integers");
    for (int i = 0; i < 2; i++)
        results[i] = merges ? tflite_temporary(op, op->out[0]) : op->out[i];
    return ULNA_OK;
}

static ulna_status finish_bidirectional(tflite_operator *op, ulna_tensor *results[2])
{
    return op->output_count == 1 ? tflite_finish(op, &ulna_op_concat, &(ulna_axis_params){-1}, results, 2)
                                 : ULNA_OK;
}

static ulna_status lower_bidirectional_lstm(tflite_operator *op)
{
    enum { MERGES = 3, TIME_MAJOR, FIRST_AUXILIARY = 39 };
    ulna_tensor *results[2] = {NULL};
    ulna_lstm_params params;
    ULNA_TRY(begin_bidirectional(op, flat_byte(op->options, MERGES, false), FIRST_AUXILIARY, results));
    ULNA_TRY(read_lstm_options(op, flat_byte(op->options, TIME_MAJOR, true), &params));
    ULNA_TRY(add_lstm(op, (lstm_inputs){.weights = 1, .hidden = 35}, params, results[0]));
    params.recurrent.reverse = true;
    ULNA_TRY(add_lstm(op, (lstm_inputs){.weights = 18, .hidden = 37}, params, results[1]));
    return finish_bidirectional(op, results);
}

/* From `first` on the inputs are: input weights, state weights, bias, state. */
static void add_rnn(tflite_operator *op, size_t first, const ulna_recurrent_params *params,
                    ulna_tensor *output)
{
    ulna_tensor *out[] = {output, tflite_temporary(op, op->in[first + 3])};
    ulna_tensor *in[] = {op->in[0], NULL, NULL, op->in[first + 2], op->in[first + 3]};
    in[ULNA_RECURRENT_INPUT_WEIGHTS] = tflite_as_float(op, first);
    in[ULNA_RECURRENT_STATE_WEIGHTS] = tflite_as_float(op, first + 1);
    ulna_graph_layer(op->graph, NULL, &ulna_op_rnn, params, in, ULNA_COUNT(in), out, ULNA_COUNT(out));
    update_state(op, first + 3, out[1]);
}

/* Over a sequence the options start with `time_major`, and the activation follows. */
static ulna_status lower_rnn(tflite_operator *op)
{
    const bool is_sequence = op->row->variant;
    ulna_recurrent_params params = {.time_major = is_sequence && flat_byte(op->options, 0, false)};
    ULNA_TRY(read_activation(op, is_sequence ? 1 : 0, &params.candidate));
    add_rnn(op, 1, &params, op->out[0]);
    return ULNA_OK;
}

static ulna_status lower_bidirectional_rnn(tflite_operator *op)
{
    enum { TIME_MAJOR, ACTIVATION, MERGES, FIRST_AUXILIARY = 9 };
    ulna_tensor *results[2] = {NULL};
    ulna_recurrent_params params = {.time_major = flat_byte(op->options, TIME_MAJOR, false)};
    ULNA_TRY(begin_bidirectional(op, flat_byte(op->options, MERGES, false), FIRST_AUXILIARY, results));
    ULNA_TRY(read_activation(op, ACTIVATION, &params.candidate));
    add_rnn(op, 1, &params, results[0]);
    params.reverse = true;
    add_rnn(op, 5, &params, results[1]);
    return finish_bidirectional(op, results);
}

static ulna_tensor *reshape(tflite_operator *op, ulna_tensor *x, ulna_tensor *shape)
{
    return tflite_step(op, &ulna_op_reshape, &(ulna_reshape_params){.zero_copies = true},
                       ULNA_TENSORS(x, shape));
}

/* Each filter remembers its last few features of x, and weighs them over time. A unit sums `rank` filters. */
static ulna_status lower_svdf(tflite_operator *op)
{
    enum { X, FEATURE_WEIGHTS, TIME_WEIGHTS, BIAS, STATE };
    const int32_t rank = flat_int(op->options, 0, 0);
    const ulna_shape *memory = &op->file_in[TIME_WEIGHTS]->described.shape; /* [filters, steps] */
    ulna_unary_params activation;
    ULNA_TRY(tflite_require_inputs(op, STATE, STATE + 1));
    if (memory->rank != 2 || rank < 1 || memory->dims[0] % rank)
        return ulna_fail(op->err, ULNA_INVALID, "rank %d does not fit time weights of shape %s", rank,
                         ulna_shape_text(memory).text);
    ULNA_TRY(read_activation(op, 1, &activation));

    ulna_tensor *x = tflite_as_float(op, X), *weights = tflite_as_float(op, FEATURE_WEIGHTS);
    ulna_tensor *newest = tflite_temporary(op, op->in[STATE]);
    tflite_store(op, tflite_step(op, &ulna_op_fully_connected, NULL, ULNA_TENSORS(x, weights)), newest);
    ulna_tensor *past = reshape(op, op->in[STATE], TFLITE_INTEGERS(op, 0, memory->dims[0], memory->dims[1]));
    past = tflite_step(op, &ulna_op_slice, &(ulna_slice_params){.end_mask = 7},
                       ULNA_TENSORS(past, TFLITE_INTEGERS(op, 0, 0, 1), TFLITE_INTEGERS(op, 0, 0, 0)));
    ulna_tensor *recent = tflite_step(op, &ulna_op_concat, &(ulna_axis_params){-1},
                                      ULNA_TENSORS(past, reshape(op, newest, TFLITE_INTEGERS(op, 0, 0, 1))));
    update_state(op, STATE, reshape(op, recent, TFLITE_INTEGERS(op, 0, -1)));

    if (op->in[STATE]->type != ULNA_FLOAT32)
        recent = tflite_step_as(op, TFLITE_PLAIN(ULNA_FLOAT32), &ulna_op_dequantize, NULL, &recent, 1);
    ulna_tensor *y = tflite_binary(op, ULNA_BINARY_MUL, recent, tflite_as_float(op, TIME_WEIGHTS));
    y = reshape(op, y, TFLITE_INTEGERS(op, 0, memory->dims[0] / rank, -1));
    y = tflite_step(op, &ulna_op_reduce, &(ulna_reduce_params){ULNA_REDUCE_SUM},
                    ULNA_TENSORS(y, TFLITE_INTEGERS(op, -1)));
    if (op->in[BIAS])
        y = tflite_binary(op, ULNA_BINARY_ADD, y, tflite_as_float(op, BIAS));
    /* TFLite's integer form demands a ReLU in the options, and leaves it to the output's range. */
    tflite_store(op, ulna_is_quantized(op->out[0]) ? y : apply(op, activation, y), op->out[0]);
    return ULNA_OK;
}

const tflite_row tflite_recurrent_rows[] = {
    {"LSTM", lower_lstm, .inputs = {1, 24}, .outputs = ULNA_ANY_COUNT, .options = "LSTM"},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", lower_lstm, .inputs = {1, 24}, .options = "UnidirectionalSequenceLSTM",
     .variant = true},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", lower_bidirectional_lstm, .inputs = {1, 48}, .outputs = ULNA_ANY_COUNT,
     .options = "BidirectionalSequenceLSTM"},
    {"RNN", lower_rnn, .inputs = {5, 5}, .options = "RNN"},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", lower_rnn, .inputs = {5, 5}, .options = "SequenceRNN", .variant = true},
    {"BIDIRECTIONAL_SEQUENCE_RNN", lower_bidirectional_rnn, .inputs = {9, 12}, .outputs = ULNA_ANY_COUNT,
     .options = "BidirectionalSequenceRNN"},
    {"SVDF", lower_svdf, .inputs = {3, 5}, .options = "SVDF"},
    {NULL},
};
