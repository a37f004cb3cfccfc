/* One sequence at a time, one step at a time. Between steps the states lie in their outputs, which rounds
 * them to their encoding. */
#include "engine/layers/recurrent.h"

#include "backends/reference/kernel.h"

/* real = scale * at[i]. Quantized values are whole numbers here, so that their products sum exactly. */
typedef struct {
    float *at;
    float scale;
} vector;

typedef struct {
    const ulna_recurrent_params *params;
    ulna_recurrent_sizes n;
    ulna_tensor in[ULNA_LSTM_INPUT_COUNT], hidden, cell;
    size_t sequence;
    vector x, state;
    float *sums, *mixed; /* for each row of the weights, and for each unit */
} recurrence;

static uint64_t scratch_bytes(const ulna_layer *layer)
{
    const ulna_recurrent_sizes n = ulna_recurrent_sizes_of(layer);
    return ((uint64_t)n.depth + n.width + (n.gates + 1) * (uint64_t)n.units) * sizeof(float);
}

static void load(vector *into, const ulna_tensor *tensor, size_t row, size_t length)
{
    into->scale = ulna_scale_of(tensor, 0);
    for (size_t i = 0; i < length; i++)
        into->at[i] =
            (float)(ulna_get_number(tensor->type, tensor->data, row * length + i) - tensor->quant.zero_point);
}

static float product(const ulna_tensor *matrix, size_t row, vector v)
{
    const size_t length = (size_t)matrix->shape.dims[1], first = row * length;
    const double zero_point = ulna_zero_point_of(matrix, (int)row);
    double sum = 0;
    if (matrix->type == ULNA_FLOAT32)
        for (size_t i = 0; i < length; i++)
            sum += (double)((const float *)matrix->data)[first + i] * v.at[i];
    else if (matrix->type == ULNA_INT8)
        for (size_t i = 0; i < length; i++)
            sum += (((const int8_t *)matrix->data)[first + i] - zero_point) * v.at[i];
    else
        for (size_t i = 0; i < length; i++)
            sum += (ulna_get_number(matrix->type, matrix->data, first + i) - zero_point) * v.at[i];
    return (float)sum * (ulna_scale_of(matrix, (int)row) * v.scale);
}

/* 0 for an absent tensor. */
static float real(const ulna_tensor *tensor, size_t index)
{
    return tensor->data ? ulna_get_real(tensor, tensor->data, index) : 0;
}

static float activate(const recurrence *r, const ulna_unary_params *function, float sum)
{
    return ulna_unary_apply(function, ulna_clip(sum, r->params->clip));
}

static float input_term(const recurrence *r, size_t row)
{
    return product(&r->in[ULNA_RECURRENT_INPUT_WEIGHTS], row, r->x);
}

static float state_term(const recurrence *r, size_t row, vector state)
{
    return product(&r->in[ULNA_RECURRENT_STATE_WEIGHTS], row, state);
}

static float bias(const recurrence *r, size_t row)
{
    return real(&r->in[ULNA_RECURRENT_BIAS], row);
}

static void set_hidden(const recurrence *r, size_t index, float value)
{
    ulna_set_real(&r->hidden, r->hidden.data, r->sequence * r->n.width + index, value);
}

static void step_rnn(recurrence *r)
{
    for (size_t u = 0; u < r->n.units; u++)
        set_hidden(
            r, u,
            activate(r, &r->params->candidate, input_term(r, u) + bias(r, u) + state_term(r, u, r->state)));
}

static void step_gru(recurrence *r)
{
    const bool reset_after = ((const ulna_gru_params *)r->params)->reset_after;
    const ulna_tensor *state_bias = &r->in[ULNA_GRU_STATE_BIAS];
    const size_t units = r->n.units;
    const float *update = r->sums, *reset = r->sums + units;
    for (size_t row = 0; row < 2 * units; row++)
        r->sums[row] = activate(r, &r->params->gate,
                                input_term(r, row) + bias(r, row) + state_term(r, row, r->state) +
                                    real(state_bias, row));
    for (size_t u = 0; u < units; u++)
        r->mixed[u] = reset_after ? r->state.at[u] : reset[u] * r->state.at[u];
    for (size_t u = 0, row = 2 * units; u < units; u++, row++) {
        const float state_candidate = state_term(r, row, (vector){r->mixed, 1}) + real(state_bias, row);
        const float sum =
            input_term(r, row) + bias(r, row) + (reset_after ? reset[u] * state_candidate : state_candidate);
        set_hidden(r, u,
                   update[u] * r->state.at[u] + (1 - update[u]) * activate(r, &r->params->candidate, sum));
    }
}

static void normalize(float *values, size_t count)
{
    double mean = 0, variance = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i] / (double)count;
    for (size_t i = 0; i < count; i++)
        variance += (values[i] - mean) * (values[i] - mean) / (double)count;
    for (size_t i = 0; i < count; i++)
        values[i] = (float)((values[i] - mean) / sqrt(variance + 1e-8));
}

/* The values of one gate, whose peephole sees the cell state as it is now. */
static const float *lstm_gate(const recurrence *r, size_t gate)
{
    const ulna_tensor *peephole = &r->in[ULNA_LSTM_PEEPHOLE], *scales = &r->in[ULNA_LSTM_NORMALIZATION];
    const float limit = ((const ulna_lstm_params *)r->params)->gate_scales[gate] * INT16_MAX;
    const size_t units = r->n.units, first = gate * units, candidate = r->n.gates - 2;
    float *sums = r->sums + first;
    for (size_t u = 0; u < units; u++) {
        sums[u] = ulna_clip(input_term(r, first + u) + (scales->data ? 0 : bias(r, first + u)), limit);
        sums[u] = ulna_clip(sums[u] + state_term(r, first + u, r->state), limit);
        if (peephole->data && gate != candidate) {
            const float weight = real(peephole, ULNA_MIN(gate, candidate) * units + u);
            sums[u] = ulna_clip(sums[u] + weight * real(&r->cell, r->sequence * units + u), limit);
        }
    }
    if (scales->data)
        normalize(sums, units);
    for (size_t u = 0; u < units; u++) {
        const float sum = scales->data ? sums[u] * real(scales, first + u) + bias(r, first + u) : sums[u];
        sums[u] = activate(r, gate == candidate ? &r->params->candidate : &r->params->gate, sum);
    }
    return sums;
}

static void project(const recurrence *r)
{
    const ulna_lstm_params *params = (const ulna_lstm_params *)r->params;
    const ulna_target bytes = {params->hidden_zero_point, INT8_MIN, INT8_MAX};
    for (size_t u = 0; params->hidden_scale > 0 && u < r->n.units; u++)
        r->mixed[u] =
            (float)((double)ulna_round_steps(r->mixed[u] / params->hidden_scale, bytes) - bytes.zero_point);
    const vector mixed = {r->mixed, params->hidden_scale > 0 ? params->hidden_scale : 1};
    for (size_t i = 0; i < r->n.width; i++) {
        const float sum =
            product(&r->in[ULNA_LSTM_PROJECTION], i, mixed) + real(&r->in[ULNA_LSTM_PROJECTION_BIAS], i);
        set_hidden(r, i, ulna_clip(sum, params->projection_clip));
    }
}

static void step_lstm(recurrence *r)
{
    const ulna_lstm_params *params = (const ulna_lstm_params *)r->params;
    const size_t units = r->n.units, last = r->n.gates - 1, cells = r->sequence * units;
    const float *input = params->coupled ? NULL : lstm_gate(r, 0);
    const float *forget = lstm_gate(r, last - 2), *candidate = lstm_gate(r, last - 1);
    for (size_t u = 0; u < units; u++) {
        const float cell =
            forget[u] * real(&r->cell, cells + u) + (input ? input[u] : 1 - forget[u]) * candidate[u];
        ulna_set_real(&r->cell, r->cell.data, cells + u, ulna_clip(cell, params->cell_clip));
    }
    const float *output = lstm_gate(r, last);
    for (size_t u = 0; u < units; u++)
        r->mixed[u] = output[u] * ulna_unary_apply(&params->squash, real(&r->cell, cells + u));
    if (r->in[ULNA_LSTM_PROJECTION].data)
        project(r);
    else
        for (size_t u = 0; u < units; u++)
            set_hidden(r, u, r->mixed[u]);
}

static void start_state(const ulna_tensor *state, const ulna_tensor *first)
{
    for (size_t i = 0, count = ulna_tensor_count(state); i < count; i++)
        ulna_set_real(state, state->data, i, real(first, i));
}

static void run_sequence(recurrence *r, void (*step)(recurrence *), size_t length, const ulna_tensor *y)
{
    const ulna_recurrent_sizes n = r->n;
    for (size_t i = 0; i < n.steps; i++) {
        const size_t time = r->params->reverse && i < length ? length - 1 - i : i;
        const size_t row =
            r->params->time_major ? time * n.batch + r->sequence : r->sequence * n.steps + time;
        if (i < length) {
            load(&r->x, &r->in[ULNA_RECURRENT_X], row, n.depth);
            load(&r->state, &r->hidden, r->sequence, n.width);
            step(r);
        }
        for (size_t u = 0; u < n.width; u++)
            ulna_set_real(y, y->data, row * n.width + u,
                          i < length ? real(&r->hidden, r->sequence * n.width + u) : 0);
    }
}

static ulna_status run_recurrent(const ulna_call *call)
{
    const ulna_op *op = call->layer->op;
    const ulna_tensor y = ulna_call_output(call, 0);
    recurrence r = {.params = call->layer->params,
                    .n = ulna_recurrent_sizes_of(call->layer),
                    .hidden = ulna_call_output(call, 1)};
    for (size_t i = 0; i < ULNA_COUNT(r.in); i++)
        r.in[i] = ulna_call_input(call, i);
    r.x.at = call->scratch;
    r.state.at = r.x.at + r.n.depth;
    r.mixed = r.state.at + r.n.width;
    r.sums = r.mixed + r.n.units;
    start_state(&r.hidden, &r.in[ULNA_RECURRENT_HIDDEN]);
    void (*step)(recurrence *) = op == &ulna_op_gru ? step_gru : step_rnn;
    if (op == &ulna_op_lstm) {
        step = step_lstm;
        r.cell = ulna_call_output(call, 2);
        start_state(&r.cell, &r.in[ULNA_LSTM_CELL]);
    }
    const ulna_tensor *lengths = &r.in[ULNA_RECURRENT_LENGTHS];
    for (; r.sequence < r.n.batch; r.sequence++) {
        const int64_t length =
            lengths->data ? ulna_get_integer(lengths->type, lengths->data, r.sequence) : (int64_t)r.n.steps;
        ULNA_REQUIRE(length >= 0 && length <= (int64_t)r.n.steps, call->err,
                     "sequence %zu has length %lld, expected 0 to %zu", r.sequence, (long long)length,
                     r.n.steps);
        run_sequence(&r, step, (size_t)length, &y);
    }
    return ULNA_OK;
}

const ulna_kernel ulna_reference_recurrent[] = {
    {&ulna_op_rnn, run_recurrent, scratch_bytes},
    {&ulna_op_gru, run_recurrent, scratch_bytes},
    {&ulna_op_lstm, run_recurrent, scratch_bytes},
    {NULL},
};
