#include "engine/layers/linear_attention.h"

#include "engine/layers/rules.h"

static bool divides(int64_t part, int64_t whole)
{
    return part > 0 && whole > 0 && whole % part == 0;
}

/* For the last axis of one of the sequences. */
static bool fits(size_t input, int64_t length, int64_t heads, int64_t depth, int64_t width)
{
    switch (input) {
    case 0:
        return divides(depth, length) && (divides(heads, length / depth) || divides(length / depth, heads));
    case 1:
        return divides(depth, length) && divides(length / depth, heads);
    case 2:
        return length == heads * width;
    default:
        return length == heads || length == (input == ULNA_LINEAR_DECAY ? heads * depth : 1);
    }
}

static ulna_status expect_sequence(const ulna_tensor *sequence, size_t input, int64_t steps,
                                   const ulna_shape *state, ulna_error *err)
{
    const int64_t *dims = state->dims;
    ULNA_REQUIRE(!sequence || (sequence->shape.dims[0] == dims[0] && sequence->shape.dims[1] == steps &&
                               fits(input, sequence->shape.dims[2], dims[1], dims[2], dims[3])),
                 err, "'%s' has shape %s, which does not fit the queries and a state of shape %s",
                 sequence->name, ulna_shape_text(&sequence->shape).text, ulna_shape_text(state).text);
    return ULNA_OK;
}

static ulna_status infer_linear_attention(ulna_layer *layer, ulna_error *err)
{
    for (size_t i = 0; i < layer->input_count; i++) {
        const int rank = i == ULNA_LINEAR_STATE ? 4 : 3;
        ULNA_TRY(ulna_expect_type(layer->inputs[i], ULNA_FLOAT32, err));
        ULNA_TRY(ulna_expect_rank(layer->inputs[i], rank, rank, err));
    }
    const ulna_shape *state = &layer->inputs[ULNA_LINEAR_STATE]->shape;
    const ulna_shape of_queries = layer->inputs[0]->shape;
    const int64_t *queries = of_queries.dims, heads = state->dims[1], depth = state->dims[2],
                  width = state->dims[3];
    for (size_t i = 0; i < layer->input_count; i++)
        if (i != ULNA_LINEAR_STATE)
            ULNA_TRY(expect_sequence(layer->inputs[i], i, queries[1], state, err));
    const ulna_shape result = {3, {queries[0], queries[1], ULNA_MAX(heads, queries[2] / depth) * width}};
    ULNA_TRY(ulna_keep_type(layer, &result, err));
    ULNA_TRY(ulna_expect_type(layer->outputs[1], ULNA_FLOAT32, err));
    layer->outputs[1]->shape = *state;
    return ulna_expect_work(4.0 * (double)queries[0] * (double)queries[1] *
                                (double)ULNA_MAX(result.dims[2], 1) * (double)depth,
                            err);
}

const ulna_op ulna_op_linear_attention = {
    .name = "linear_attention",
    .summary = "At each step, each head's state is multiplied by exp(decay) and gains key x value. With a "
               "rate, the value is rate (value - key state). Inputs, in FP32: queries, keys and values "
               "[batch, steps, heads * length]; the state [batch, heads, depth, width]; an optional decay "
               "[batch, steps, heads or heads * depth]; an optional rate [batch, steps, 1 or heads]. "
               "Outputs: query times state at each step, the last state.",
    .min_inputs = 4,
    .max_inputs = 6,
    .min_outputs = 2,
    .max_outputs = 2,
    .infer = infer_linear_attention,
};
