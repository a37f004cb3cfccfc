#include "engine/layers/recurrent.h"
#include "engine/graph/element.h"
#include "engine/import/onnx/node.h"
#include "engine/import/onnx/quantization.h"
#include "engine/layers/movement.h"

enum { RNN, GRU, LSTM };
enum { X, WEIGHTS, STATE_WEIGHTS, BIAS, LENGTHS, HIDDEN, CELL, PEEPHOLE };
enum { FORWARD, REVERSE, BIDIRECTIONAL };

/* The attributes list each direction's functions in turn, and the numbers of only those that take them. */
typedef struct {
    ulna_proto names;
    ulna_proto_list alphas, betas;
} activations;

static ulna_unary_params next_activation(ulna_emitter *e, activations *lists, ulna_unary_function otherwise)
{
    static const char *const names[] = {"Sigmoid",    "Tanh",        "Relu", "Softsign",
                                        "Softplus",   "LeakyRelu",   "Elu",  "Affine",
                                        "ScaledTanh", "HardSigmoid", NULL};
    static const struct {
        ulna_unary_params params;
        int numbers;
    } kinds[] = {
        {{ULNA_UNARY_SIGMOID}},
        {{ULNA_UNARY_TANH}},
        {{ULNA_UNARY_CLAMP, 0, INFINITY}},
        {{ULNA_UNARY_SOFTSIGN}},
        {{ULNA_UNARY_SOFTPLUS}},
        {{ULNA_UNARY_LEAKY_RELU, 0.01f}, 1},
        {{ULNA_UNARY_ELU, 1}, 1},
        {{ULNA_UNARY_LINEAR, 1}, 2},
        {{ULNA_UNARY_SCALED_TANH, 1, 1}, 2},
        {{ULNA_UNARY_HARD_SIGMOID, 0.2f, 0.5f}, 2},
    };
    ulna_proto name;
    if (!ulna_proto_next(&lists->names, ATTRIBUTE_TEXTS, &name))
        return (ulna_unary_params){otherwise};
    const int kind = emit_choose(e, "activation", ulna_proto_as_text(name), names);
    ulna_unary_params params = kinds[kind].params;
    uint64_t bits;
    if (kinds[kind].numbers > 0 && ulna_proto_list_next(&lists->alphas, &bits))
        params.a = ulna_float_from_bits(bits);
    if (kinds[kind].numbers > 1 && ulna_proto_list_next(&lists->betas, &bits))
        params.b = ulna_float_from_bits(bits);
    return params;
}

static void split_evenly(ulna_emitter *e, ulna_tensor *x, ulna_tensor **parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        parts[i] = emit_tensor(e, x);
    emit_layer(e, &ulna_op_split, &(ulna_axis_params){0}, &x, 1, parts, count);
}

/* From ONNX's input, output, forget, candidate to the layer's order; peepholes have no candidate. A coupled
 * forget gate is 1 - input, which for a sigmoid is the input gate with its weights negated. */
static ulna_tensor *order_gates(ulna_emitter *e, ulna_tensor *x, size_t count, bool coupled)
{
    ulna_tensor *gates[4];
    split_evenly(e, x, gates, count);
    ulna_tensor *forget = coupled ? emit_unary(e, ULNA_UNARY_NEG, gates[0]) : gates[2];
    return count == 4 ? emit_concat(e, 0, ULNA_TENSORS(gates[0], forget, gates[3], gates[1]))
                      : emit_concat(e, 0, ULNA_TENSORS(gates[0], forget, gates[1]));
}

static ulna_tensor *part_for(const onnx_node *n, size_t input, int32_t axis, int direction)
{
    return n->in[input] ? emit_gather(n->e, n->in[input], axis, emit_scalar(n->e, ULNA_INT64, direction))
                        : NULL;
}

/* A sequence without steps ends in a state of zeros, as in ONNX Runtime. The layer would keep its first. */
static ulna_tensor *first_state(const onnx_node *n, size_t input, int32_t axis, int direction)
{
    ulna_emitter *e = n->e;
    ulna_tensor *state = part_for(n, input, axis, direction);
    if (!state || !n->in[LENGTHS])
        return state;
    ulna_tensor *is_empty = emit_binary_scalar(e, ULNA_BINARY_EQUAL, n->in[LENGTHS], 0);
    return emit_select(e, emit_reshape(e, is_empty, EMIT_INTEGERS(e, -1, 1)), emit_scalar(e, state->type, 0),
                       state);
}

/* `outputs` has room for the sequence, the hidden state and the cell state. */
static void lower_direction(const onnx_node *n, int direction, ulna_recurrent_params params,
                            activations *lists, ulna_tensor **outputs)
{
    ulna_emitter *e = n->e;
    const int kind = n->row->variant, state_axis = params.time_major ? 0 : 1;
    ulna_tensor *in[ULNA_LSTM_INPUT_COUNT] = {
        [ULNA_RECURRENT_X] = n->in[X],
        [ULNA_RECURRENT_INPUT_WEIGHTS] = part_for(n, WEIGHTS, 0, direction),
        [ULNA_RECURRENT_STATE_WEIGHTS] = part_for(n, STATE_WEIGHTS, 0, direction),
        [ULNA_RECURRENT_HIDDEN] = first_state(n, HIDDEN, state_axis, direction),
        [ULNA_RECURRENT_LENGTHS] = n->in[LENGTHS],
    };
    ulna_tensor *biases[2] = {NULL};
    if (n->in[BIAS]) {
        split_evenly(e, part_for(n, BIAS, 0, direction), biases, 2);
        in[ULNA_RECURRENT_BIAS] = kind == GRU ? biases[0] : emit_add(e, biases[0], biases[1]);
    }
    for (size_t i = 0; i < 3; i++)
        outputs[i] = emit_tensor(e, n->in[X]);
    params.gate = kind == RNN ? params.gate : next_activation(e, lists, ULNA_UNARY_SIGMOID);
    params.candidate = next_activation(e, lists, ULNA_UNARY_TANH);

    if (kind == RNN) {
        emit_layer(e, &ulna_op_rnn, &params, in, ULNA_RECURRENT_LENGTHS + 1, outputs, 2);
    } else if (kind == GRU) {
        in[ULNA_GRU_STATE_BIAS] = biases[1];
        emit_layer(e, &ulna_op_gru, &(ulna_gru_params){params, onnx_int(n, "linear_before_reset", 0)}, in,
                   ULNA_GRU_STATE_BIAS + 1, outputs, 2);
    } else {
        const bool coupled = onnx_int(n, "input_forget", 0);
        if (coupled && params.gate.function != ULNA_UNARY_SIGMOID)
            emit_unsupported(e, "input_forget with gates that are not sigmoids");
        for (size_t i = ULNA_RECURRENT_INPUT_WEIGHTS; i <= ULNA_RECURRENT_BIAS; i++)
            in[i] = in[i] ? order_gates(e, in[i], 4, coupled) : NULL;
        in[ULNA_LSTM_CELL] = first_state(n, CELL, state_axis, direction);
        if (n->in[PEEPHOLE])
            in[ULNA_LSTM_PEEPHOLE] = order_gates(e, part_for(n, PEEPHOLE, 0, direction), 3, coupled);
        emit_layer(e, &ulna_op_lstm, &(ulna_lstm_params){params, next_activation(e, lists, ULNA_UNARY_TANH)},
                   in, ULNA_LSTM_INPUT_COUNT, outputs, 3);
    }
    for (size_t i = 0; i < 3; i++)
        emit_set_facts(e, outputs[i],
                       (ulna_facts){{i ? 2 : 3, {ULNA_FREE_AXIS, ULNA_FREE_AXIS, ULNA_FREE_AXIS}}});
}

static ulna_tensor *recurrent(onnx_node *n)
{
    const int direction = onnx_choice(n, "direction", EMIT_WORDS("forward", "reverse", "bidirectional"));
    activations lists = {
        onnx_attribute(n, "activations", ATTRIBUTE_TEXTS),
        {onnx_attribute(n, "activation_alpha", ATTRIBUTE_FLOATS), ATTRIBUTE_FLOATS, ULNA_WIRE_FIXED32},
        {onnx_attribute(n, "activation_beta", ATTRIBUTE_FLOATS), ATTRIBUTE_FLOATS, ULNA_WIRE_FIXED32},
    };
    ulna_recurrent_params params = ULNA_PLAIN_RECURRENT;
    params.time_major = !onnx_int(n, "layout", 0);
    params.clip = onnx_float(n, "clip", 0);

    ulna_tensor *results[2][3];
    const int count = direction == BIDIRECTIONAL ? 2 : 1;
    for (int i = 0; i < count; i++) {
        params.reverse = direction == REVERSE || i == 1;
        lower_direction(n, i, params, &lists, results[i]);
    }
    for (int i = 0; i < (n->row->variant == LSTM ? 3 : 2); i++) {
        const int32_t state_axis = params.time_major ? 0 : 1, axis = i == 0 ? state_axis + 1 : state_axis;
        n->out[i] = count == 1 ? emit_unsqueeze(n->e, results[0][i], axis)
                               : emit(n->e, &ulna_op_stack, &(ulna_axis_params){axis},
                                      ULNA_TENSORS(results[0][i], results[1][i]));
    }
    return n->out[0];
}

/* Its 8-bit weights are transposed, with a scale for each direction, or for each of its columns too. They
 * become floats at load, so the activations lose nothing. */
static ulna_tensor *dynamic_quantize_lstm(onnx_node *n)
{
    ulna_emitter *e = n->e;
    for (size_t i = 0; i < 2; i++) {
        ulna_tensor **scaling = &n->in[PEEPHOLE + 1 + 2 * i];
        if (!scaling[0] || !scaling[1])
            return emit_invalid(e, "its weights lack a scale or a zero point");
        ulna_tensor *shape =
            emit_concat(e, 0, ULNA_TENSORS(emit_dims(e, scaling[0], 0, 1), EMIT_INTEGERS(e, 1, -1)));
        const onnx_scaling by_column = {emit_reshape(e, scaling[0], shape),
                                        emit_reshape(e, scaling[1], shape)};
        n->in[WEIGHTS + i] =
            emit_move_axis(e, onnx_dequantize(e, n->in[WEIGHTS + i], by_column, ULNA_FLOAT32), 3, 1, 2);
    }
    return recurrent(n);
}

#define RECURRENT_ATTRIBUTES "activation_alpha activation_beta activations clip direction hidden_size layout"

const onnx_operator onnx_recurrent[] = {
    {"GRU", recurrent, 3, .variant = GRU, .attributes = RECURRENT_ATTRIBUTES " linear_before_reset"},
    {"LSTM", recurrent, 3, .variant = LSTM, .attributes = RECURRENT_ATTRIBUTES " input_forget"},
    {"RNN", recurrent, 3, .variant = RNN, .attributes = RECURRENT_ATTRIBUTES},
    {"com.microsoft.DynamicQuantizeLSTM", dynamic_quantize_lstm, 3, .variant = LSTM,
     .attributes = RECURRENT_ATTRIBUTES " input_forget"},
    {0},
};
