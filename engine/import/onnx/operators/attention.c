/* Sequences are [batch, heads, steps, width] here, or [batch, steps, heads * width] when `merged`. */
#include "engine/import/onnx/node.h"
#include "engine/import/onnx/operators/heads.h"
#include "engine/layers/linear_attention.h"
#include "engine/layers/movement.h"
#include "engine/layers/normalize.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_LENGTHS };

static bool is_merged(const onnx_node *n, const char *heads)
{
    const int rank = emit_rank(n->e, n->in[0]);
    return rank < 0 ? onnx_int(n, heads, 0) : rank == 3;
}

/* Query heads that share a key head lie side by side, so they can count as further steps of one head. */
static ulna_tensor *grouped_product(ulna_emitter *e, ulna_tensor *a, ulna_tensor *b, bool transpose_b)
{
    ulna_tensor *grouped =
        emit_concat(e, 0, ULNA_TENSORS(emit_dims(e, b, 0, 2), EMIT_INTEGERS(e, -1), emit_dims(e, a, 3, 4)));
    ulna_tensor *product = emit_matmul(e, emit_reshape(e, a, grouped), false, b, transpose_b);
    return emit_reshape(e, product,
                        emit_concat(e, 0, ULNA_TENSORS(emit_dims(e, a, 0, 3), EMIT_INTEGERS(e, -1))));
}

static ulna_tensor *additive_mask(ulna_emitter *e, ulna_tensor *allowed, ulna_type type)
{
    return emit_select(e, allowed, emit_scalar(e, type, 0), emit_scalar(e, type, -INFINITY));
}

static ulna_tensor *both(ulna_emitter *e, ulna_tensor *earlier, ulna_tensor *condition)
{
    return earlier ? emit_binary(e, ULNA_BINARY_AND, earlier, condition) : condition;
}

/* The keys that each query sees by their places, or NULL for all. The last query is level with the last key
 * of a cache. */
static ulna_tensor *visible_keys(const onnx_node *n, ulna_tensor *scores)
{
    ulna_emitter *e = n->e;
    const int32_t left = onnx_int(n, "left_window_size", -1),
                  right = onnx_int(n, "is_causal", 0) ? 0 : onnx_int(n, "right_window_size", -1);
    ulna_tensor *keys = emit_iota(e, emit_dims(e, scores, 3, 4)), *queries = emit_dims(e, scores, 2, 3);
    ulna_tensor *places = emit_unsqueeze(e, emit_iota(e, queries), 1), *visible = NULL;
    if (n->in[KEY_LENGTHS]) {
        ulna_tensor *lengths = emit_reshape(e, n->in[KEY_LENGTHS], EMIT_INTEGERS(e, -1, 1, 1, 1));
        places = emit_add(e, places, emit_binary(e, ULNA_BINARY_SUB, lengths, queries));
        visible = emit_binary(e, ULNA_BINARY_LESS, keys, lengths);
    } else if (n->in[PAST_KEY]) {
        places = emit_add(e, places, emit_dims(e, n->in[PAST_KEY], 2, 3));
    }
    if (left >= 0)
        visible = both(e, visible,
                       emit_binary(e, ULNA_BINARY_GREATER_EQUAL, keys,
                                   emit_binary_scalar(e, ULNA_BINARY_SUB, places, left)));
    if (right >= 0)
        visible = both(e, visible,
                       emit_binary(e, ULNA_BINARY_LESS_EQUAL, keys,
                                   emit_binary_scalar(e, ULNA_BINARY_ADD, places, right)));
    return visible;
}

/* What is added to the scores, or NULL. */
static ulna_tensor *score_bias(const onnx_node *n, ulna_tensor *scores)
{
    ulna_emitter *e = n->e;
    ulna_tensor *bias = n->in[MASK], *keys = emit_dims(e, scores, 3, 4);
    if (bias) {
        bias =
            bias->type == ULNA_BOOL ? additive_mask(e, bias, scores->type) : emit_cast(e, bias, scores->type);
        ulna_tensor *missing = emit_binary(e, ULNA_BINARY_SUB, keys, emit_dims(e, bias, -1, INT64_MAX));
        ulna_tensor *amounts =
            emit_unsqueeze(e, emit_concat(e, 0, ULNA_TENSORS(EMIT_INTEGERS(e, 0), missing)), 0);
        bias = emit(e, &ulna_op_pad, NULL,
                    ULNA_TENSORS(bias, amounts, emit_scalar(e, bias->type, -INFINITY), EMIT_INTEGERS(e, -1)));
    }
    ulna_tensor *visible = visible_keys(n, scores);
    return visible ? emit_add(e, additive_mask(e, visible, scores->type), bias) : bias;
}

static ulna_tensor *attention(onnx_node *n)
{
    ulna_emitter *e = n->e;
    if (n->in[KEY_LENGTHS] && n->in[PAST_KEY])
        return emit_invalid(e, "it has both past keys and key lengths, expected at most one kind of cache");
    const bool merged = is_merged(n, "q_num_heads");
    ulna_tensor *parts[3];
    for (size_t i = QUERY; i <= VALUE; i++) {
        parts[i] =
            merged ? onnx_split_heads(e, n->in[i], onnx_required_int(n, i ? "kv_num_heads" : "q_num_heads"))
                   : n->in[i];
        ulna_tensor *past = i == QUERY ? NULL : n->in[PAST_KEY + i - KEY];
        n->out[i] = parts[i] = past ? emit_concat(e, 2, ULNA_TENSORS(past, parts[i])) : parts[i];
    }
    const ulna_type type = parts[QUERY]->type;
    ulna_tensor *scale =
        onnx_has(n, "scale")
            ? emit_scalar(e, type, onnx_float(n, "scale", 1))
            : emit_unary(e, ULNA_UNARY_RSQRT, emit_cast(e, emit_dims(e, parts[QUERY], 3, 4), type));
    const float cap = onnx_float(n, "softcap", 0);
    if (cap > 0 && type == ULNA_FLOAT64) /* its reciprocal would be an FP32 parameter */
        return emit_unsupported(e, "softcap on FP64 tensors");
    ulna_tensor *stages[4] = {
        grouped_product(e, emit_binary(e, ULNA_BINARY_MUL, parts[QUERY], scale), parts[KEY], true)};
    stages[1] = cap > 0
                    ? emit_unary_with(e, (ulna_unary_params){ULNA_UNARY_SCALED_TANH, cap, 1 / cap}, stages[0])
                    : stages[0];
    ulna_tensor *bias = score_bias(n, stages[1]);
    stages[2] = emit_add(e, stages[1], bias);
    stages[3] = emit(e, &ulna_op_softmax, &(ulna_softmax_params){-1, 1}, &stages[2], 1);
    ulna_tensor *y = grouped_product(e, stages[3], parts[VALUE], false);
    if (bias) { /* A query that may see nothing gives zeros. */
        ulna_tensor *best = emit_reduce(e, ULNA_REDUCE_MAX, bias, EMIT_INTEGERS(e, -1), true);
        ulna_tensor *is_blind = emit_binary_scalar(e, ULNA_BINARY_EQUAL, best, -INFINITY);
        stages[3] = emit_select(e, is_blind, emit_scalar(e, type, 0), stages[3]);
        y = emit_select(e, is_blind, emit_scalar(e, type, 0), y);
    }
    const uint32_t shown = (uint32_t)onnx_int(n, "qk_matmul_output_mode", 0);
    n->out[3] = shown < ULNA_COUNT(stages) ? stages[shown] : NULL;
    return merged ? onnx_merge_heads(e, y) : y;
}

static ulna_tensor *columns(ulna_emitter *e, ulna_tensor *x, ulna_tensor *first, ulna_tensor *end,
                            int64_t step)
{
    return emit(e, &ulna_op_slice, NULL,
                ULNA_TENSORS(x, first, end, EMIT_INTEGERS(e, step), EMIT_INTEGERS(e, -1)));
}

/* Inputs: x; cosines and sines by batch and step, or by position; optionally the positions. */
static ulna_tensor *rotary_embedding(onnx_node *n)
{
    ulna_emitter *e = n->e;
    const bool merged = is_merged(n, "num_heads"), interleaved = onnx_int(n, "interleaved", 0);
    ulna_tensor *x = merged ? onnx_split_heads(e, n->in[0], onnx_required_int(n, "num_heads")) : n->in[0];
    const int32_t given = onnx_int(n, "rotary_embedding_dim", 0);
    ulna_tensor *zero = EMIT_INTEGERS(e, 0),
                *rotary_width = given ? EMIT_INTEGERS(e, given) : emit_dims(e, x, 3, 4);
    ulna_tensor *half = emit_binary_scalar(e, ULNA_BINARY_DIV, rotary_width, 2), *cos_sin[2];
    for (size_t i = 0; i < 2; i++) {
        cos_sin[i] = n->in[3] ? emit_gather(e, n->in[1 + i], 0, n->in[3]) : n->in[1 + i];
        cos_sin[i] = emit_unsqueeze(e, columns(e, cos_sin[i], zero, half, 1), 1);
    }
    ulna_tensor *a = columns(e, x, zero, interleaved ? rotary_width : half, interleaved ? 2 : 1);
    ulna_tensor *b =
        columns(e, x, interleaved ? EMIT_INTEGERS(e, 1) : half, rotary_width, interleaved ? 2 : 1);
    ulna_tensor *pair[2];
    for (size_t i = 0; i < 2; i++)
        pair[i] = emit_binary(e, i ? ULNA_BINARY_ADD : ULNA_BINARY_SUB,
                              emit_binary(e, ULNA_BINARY_MUL, a, cos_sin[i]),
                              emit_binary(e, ULNA_BINARY_MUL, b, cos_sin[1 - i]));
    ulna_tensor *y = emit(e, &ulna_op_stack, &(ulna_axis_params){interleaved ? 4 : 3}, pair, 2);
    y = onnx_reshape_keeping(e, y, EMIT_INTEGERS(e, 0, 0, 0, -1));
    y = given ? emit_concat(e, 3, ULNA_TENSORS(y, emit_slice(e, x, 3, given, INT64_MAX))) : y;
    return merged ? onnx_merge_heads(e, y) : y;
}

/* Inputs: queries, keys, values, the state, the decay, the rate of the delta rule. */
static ulna_tensor *linear_attention(onnx_node *n)
{
    enum { GATED_DELTA, GATED, DELTA };
    ulna_emitter *e = n->e;
    const int rule = onnx_choice(n, "update_rule", EMIT_WORDS("gated_delta", "gated", "delta", "linear"));
    if (!n->in[4] == (rule == GATED_DELTA || rule == GATED) ||
        !n->in[5] == (rule == GATED_DELTA || rule == DELTA))
        return emit_invalid(e, "its decay and beta do not go with its update_rule");
    if (n->output_count > 2)
        return emit_unsupported(e, "an output of each step's state");
    const int32_t key_heads = onnx_required_int(n, "kv_num_heads"),
                  value_heads = onnx_int(n, "v_num_heads", 0);
    const int32_t heads = value_heads ? value_heads : key_heads;
    ulna_tensor *depth = emit_binary_scalar(e, ULNA_BINARY_DIV, emit_dims(e, n->in[QUERY], 2, 3),
                                            onnx_required_int(n, "q_num_heads"));
    ulna_tensor *width = emit_binary_scalar(e, ULNA_BINARY_DIV, emit_dims(e, n->in[VALUE], 2, 3), heads);
    ulna_tensor *shape = emit_concat(
        e, 0, ULNA_TENSORS(emit_dims(e, n->in[QUERY], 0, 1), EMIT_INTEGERS(e, heads), depth, width));
    ulna_tensor *state = n->in[3] ? emit_reshape(e, n->in[3], shape) : emit_fill(e, ULNA_FLOAT32, 0, shape);
    for (size_t i = 0; i < 2; i++)
        n->out[i] = emit_tensor(e, EMIT_PLAIN(ULNA_FLOAT32));
    if (!emit_layer(e, &ulna_op_linear_attention, NULL,
                    ULNA_TENSORS(n->in[QUERY], n->in[KEY], n->in[VALUE], state, n->in[4], n->in[5]), n->out,
                    2))
        return emit_dummy(e);
    for (int i = 0; i < 2; i++)
        emit_set_facts(e, n->out[i], (ulna_facts){ulna_shape_of_rank(3 + i)});
    const float scale = onnx_float(n, "scale", 0);
    return scale != 0 ? emit_scaled(e, n->out[0], scale)
                      : emit_binary(e, ULNA_BINARY_MUL, n->out[0],
                                    emit_unary(e, ULNA_UNARY_RSQRT, emit_cast(e, depth, ULNA_FLOAT32)));
}

const onnx_operator onnx_attention[] = {
    {"Attention", attention, 3,
     .attributes = "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
                   "right_window_size scale softcap softmax_precision"},
    {"LinearAttention", linear_attention, 3,
     .attributes = "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads"},
    {"RotaryEmbedding", rotary_embedding, 3, .attributes = "interleaved num_heads rotary_embedding_dim"},
    {0},
};
