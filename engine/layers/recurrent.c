#include "engine/layers/recurrent.h"

#include "engine/layers/rules.h"

static size_t gates_of(const ulna_layer *layer)
{
    if (layer->op == &ulna_op_lstm)
        return ((const ulna_lstm_params *)layer->params)->coupled ? 3 : 4;
    return layer->op == &ulna_op_gru ? 3 : 1;
}

ulna_recurrent_sizes ulna_recurrent_sizes_of(const ulna_layer *layer)
{
    const ulna_recurrent_params *params = layer->params; /* the first field of the others' too */
    const ulna_shape *x = &layer->inputs[ULNA_RECURRENT_X]->shape;
    const ulna_shape *weights = &layer->inputs[ULNA_RECURRENT_STATE_WEIGHTS]->shape;
    const bool is_sequence = x->rank == 3;
    return (ulna_recurrent_sizes){.steps = is_sequence ? (size_t)x->dims[params->time_major ? 0 : 1] : 1,
                                  .batch = (size_t)x->dims[is_sequence && params->time_major ? 1 : 0],
                                  .depth = (size_t)x->dims[x->rank - 1],
                                  .gates = gates_of(layer),
                                  .units = (size_t)weights->dims[0] / gates_of(layer),
                                  .width = (size_t)weights->dims[1]};
}

static uint64_t count_macs(const ulna_layer *layer)
{
    const ulna_recurrent_sizes n = ulna_recurrent_sizes_of(layer);
    const uint64_t projection = ulna_layer_input(layer, ULNA_LSTM_PROJECTION) ? n.width : 0;
    return (uint64_t)n.steps * n.batch * n.units * (n.gates * ((uint64_t)n.depth + n.width) + projection);
}

static ulna_status expect_vector(const ulna_layer *layer, size_t input, size_t length, ulna_error *err)
{
    ULNA_TRY(ulna_expect_kind(ulna_layer_input(layer, input), ULNA_FLOATS, err));
    return ulna_expect_shape(ulna_layer_input(layer, input), &(ulna_shape){1, {(int64_t)length}}, err);
}

static bool is_integer_form(const ulna_layer *layer)
{
    return ulna_is_quantized(layer->inputs[ULNA_RECURRENT_X]);
}

static ulna_status expect_matrix(const ulna_layer *layer, size_t input, size_t rows, size_t columns,
                                 ulna_error *err)
{
    const ulna_tensor *matrix = ulna_layer_input(layer, input);
    ULNA_TRY(ulna_expect_kind(matrix,
                              is_integer_form(layer) ? ULNA_QUANTIZED | ULNA_PER_CHANNEL : ULNA_FLOATS, err));
    ULNA_REQUIRE(!matrix || matrix->quant.axis == 0, err,
                 "'%s' has scales along axis %d, expected one for each row", matrix->name,
                 matrix->quant.axis);
    return ulna_expect_shape(matrix, &(ulna_shape){2, {(int64_t)rows, (int64_t)columns}}, err);
}

static ulna_status infer_state(ulna_layer *layer, size_t input, size_t output, size_t width, ulna_error *err)
{
    const ulna_shape shape = {2, {(int64_t)ulna_recurrent_sizes_of(layer).batch, (int64_t)width}};
    const unsigned kind = is_integer_form(layer) ? ULNA_QUANTIZED : ULNA_FLOATS;
    ULNA_TRY(ulna_expect_kind(ulna_layer_input(layer, input), kind, err));
    ULNA_TRY(ulna_expect_kind(layer->outputs[output], kind, err));
    layer->outputs[output]->shape = shape;
    return ulna_expect_shape(ulna_layer_input(layer, input), &shape, err);
}

static ulna_status infer_recurrent(ulna_layer *layer, ulna_error *err)
{
    const ulna_recurrent_params *params = layer->params;
    const ulna_tensor *x = layer->inputs[ULNA_RECURRENT_X],
                      *lengths = ulna_layer_input(layer, ULNA_RECURRENT_LENGTHS);
    ULNA_TRY(ulna_expect_through(layer, layer->op == &ulna_op_lstm ? ULNA_REALS : ULNA_FLOATS, err));
    ULNA_TRY(ulna_expect_rank(x, 2, 3, err));
    ULNA_TRY(ulna_expect_rank(layer->inputs[ULNA_RECURRENT_STATE_WEIGHTS], 2, 2, err));
    ULNA_REQUIRE(params->clip >= 0, err, "clip is %g, expected 0 or more", (double)params->clip);

    const ulna_recurrent_sizes n = ulna_recurrent_sizes_of(layer);
    const size_t rows = n.gates * n.units,
                 width = ulna_layer_input(layer, ULNA_LSTM_PROJECTION) ? n.width : n.units;
    ULNA_REQUIRE(n.units && width, err,
                 "the state weights have shape %s, expected some units for each of %zu gates",
                 ulna_shape_text(&layer->inputs[ULNA_RECURRENT_STATE_WEIGHTS]->shape).text, n.gates);
    ULNA_TRY(expect_matrix(layer, ULNA_RECURRENT_STATE_WEIGHTS, rows, width, err));
    ULNA_TRY(expect_matrix(layer, ULNA_RECURRENT_INPUT_WEIGHTS, rows, n.depth, err));
    ULNA_TRY(expect_vector(layer, ULNA_RECURRENT_BIAS, rows, err));
    ULNA_TRY(ulna_expect_kind(lengths, ULNA_INDICES, err));
    ULNA_TRY(ulna_expect_count(lengths, n.batch, n.batch, err));
    ULNA_TRY(infer_state(layer, ULNA_RECURRENT_HIDDEN, 1, n.width, err));
    layer->outputs[0]->shape = x->shape;
    layer->outputs[0]->shape.dims[x->shape.rank - 1] = (int64_t)n.width;
    return ulna_expect_work((double)count_macs(layer), err);
}

static ulna_status infer_gru(ulna_layer *layer, ulna_error *err)
{
    ULNA_TRY(infer_recurrent(layer, err));
    return expect_vector(layer, ULNA_GRU_STATE_BIAS, 3 * ulna_recurrent_sizes_of(layer).units, err);
}

static ulna_status infer_lstm(ulna_layer *layer, ulna_error *err)
{
    const ulna_lstm_params *params = layer->params;
    ULNA_TRY(infer_recurrent(layer, err));
    const ulna_recurrent_sizes n = ulna_recurrent_sizes_of(layer);
    const float bounds[] = {params->cell_clip,      params->projection_clip, params->hidden_scale,
                            params->gate_scales[0], params->gate_scales[1],  params->gate_scales[2],
                            params->gate_scales[3]};
    for (size_t i = 0; i < ULNA_COUNT(bounds); i++)
        ULNA_REQUIRE(bounds[i] >= 0, err, "a clip or scale is %g, expected 0 or more", (double)bounds[i]);
    ULNA_REQUIRE(ulna_layer_input(layer, ULNA_LSTM_PROJECTION) ||
                     !ulna_layer_input(layer, ULNA_LSTM_PROJECTION_BIAS),
                 err, "it has a projection bias but no projection");
    ULNA_TRY(expect_vector(layer, ULNA_LSTM_PEEPHOLE, (n.gates - 1) * n.units, err));
    ULNA_TRY(expect_vector(layer, ULNA_LSTM_NORMALIZATION, n.gates * n.units, err));
    ULNA_TRY(expect_matrix(layer, ULNA_LSTM_PROJECTION, n.width, n.units, err));
    ULNA_TRY(expect_vector(layer, ULNA_LSTM_PROJECTION_BIAS, n.width, err));
    return infer_state(layer, ULNA_LSTM_CELL, 2, n.units, err);
}

// clang-format off
#define PART(type, field, part) (offsetof(type, field) + offsetof(ulna_unary_params, part))
#define ACTIVATION(type, field)                                                   \
    {#field, ULNA_PARAM_ENUM, PART(type, field, function), 0, ulna_unary_words},  \
    {#field "_a", ULNA_PARAM_FLOAT, PART(type, field, a)},                        \
    {#field "_b", ULNA_PARAM_FLOAT, PART(type, field, b)}
#define SEQUENCE_FIELDS                                                                         \
    ULNA_FIELD(ulna_recurrent_params, time_major), ULNA_FIELD(ulna_recurrent_params, reverse),  \
    ULNA_FIELD(ulna_recurrent_params, clip), ACTIVATION(ulna_recurrent_params, candidate)
// clang-format on

const ulna_op ulna_op_rnn = {
    .name = "rnn",
    .summary =
        "hidden = candidate(W x + R hidden + bias), step by step. Inputs: x [batch, time, depth], "
        "[time, batch, depth] with `time_major`, or [batch, depth]; W [units, depth]; R [units, units]; "
        "optionally the bias, the first hidden state [batch, units] and each sequence's length. Outputs: "
        "the hidden state after each step; the last one. An activation is a function of `unary`, with its "
        "a and b; a `clip` above 0 bounds what goes into it.",
    .min_inputs = 3,
    .max_inputs = ULNA_RECURRENT_LENGTHS + 1,
    .min_outputs = 2,
    .max_outputs = 2,
    ULNA_DEFAULTS(ulna_recurrent_params, .gate = {ULNA_UNARY_SIGMOID}, .candidate = {ULNA_UNARY_TANH}),
    ULNA_PARAMS(SEQUENCE_FIELDS),
    .infer = infer_recurrent,
    .macs = count_macs,
};

const ulna_op ulna_op_gru = {
    .name = "gru",
    .summary =
        "As `rnn`, with the rows of the update, reset and candidate gates in turn in W, R and the bias. "
        "A seventh input is an optional bias for R's product. The reset gate scales the hidden state, or "
        "with `reset_after` that product.",
    .min_inputs = 3,
    .max_inputs = ULNA_GRU_STATE_BIAS + 1,
    .min_outputs = 2,
    .max_outputs = 2,
    ULNA_DEFAULTS(ulna_gru_params, .recurrent = ULNA_PLAIN_RECURRENT),
    ULNA_PARAMS(SEQUENCE_FIELDS, ACTIVATION(ulna_recurrent_params, gate),
                ULNA_FIELD(ulna_gru_params, reset_after)),
    .infer = infer_gru,
    .macs = count_macs,
};

const ulna_op ulna_op_lstm = {
    .name = "lstm",
    .summary =
        "As `rnn`, with the rows of the input, forget, candidate and output gates in turn in W, R and the "
        "bias; `coupled` leaves out the first, which is then 1 - forget. Further optional inputs: the first "
        "cell state; peepholes for all gates but the candidate; layer normalization scales; a projection "
        "[width, units]; its bias. A third output is the last cell state. With quantized x, states and "
        "matrices, the vectors stay floats, each gate's sum saturates like an INT16 of its `gate_scales` "
        "entry, and the projection's input is rounded to INT8 by `hidden_scale`.",
    .min_inputs = 3,
    .max_inputs = ULNA_LSTM_INPUT_COUNT,
    .min_outputs = 3,
    .max_outputs = 3,
    ULNA_DEFAULTS(ulna_lstm_params, .recurrent = ULNA_PLAIN_RECURRENT, .squash = {ULNA_UNARY_TANH}),
    ULNA_PARAMS(SEQUENCE_FIELDS, ACTIVATION(ulna_recurrent_params, gate),
                ACTIVATION(ulna_lstm_params, squash), ULNA_FIELD(ulna_lstm_params, coupled),
                ULNA_FIELD(ulna_lstm_params, cell_clip), ULNA_FIELD(ulna_lstm_params, projection_clip),
                {"gate_scales", ULNA_PARAM_FLOAT, offsetof(ulna_lstm_params, gate_scales), 4},
                ULNA_FIELD(ulna_lstm_params, hidden_scale), ULNA_FIELD(ulna_lstm_params, hidden_zero_point)),
    .infer = infer_lstm,
    .macs = count_macs,
};
