/* What ONNX Runtime's optimizers write in place of several standard operators. They are taken apart again,
 * and Ulna's own optimizer fuses the parts. */
#include <float.h>

#include "engine/import/onnx/node.h"
#include "engine/import/onnx/operators/heads.h"
#include "engine/import/onnx/operators/window.h"
#include "engine/layers/movement.h"
#include "engine/layers/normalize.h"

enum { QUERY, KEY, VALUE, PARTS };

/* A length for each sequence, and then optionally a start for each. True for [batch, keys] where it may look.
 */
static ulna_tensor *within_lengths(ulna_emitter *e, ulna_tensor *bounds, ulna_tensor *scores)
{
    ulna_tensor *batch = emit_dims(e, scores, 0, 1), *places = emit_iota(e, emit_dims(e, scores, 3, 4));
    ulna_tensor *rows = emit_reshape(e, emit_cast(e, bounds, ULNA_INT64),
                                     emit_concat(e, 0, ULNA_TENSORS(EMIT_INTEGERS(e, -1), batch)));
    ulna_tensor *missing = emit_binary(e, ULNA_BINARY_SUB, EMIT_INTEGERS(e, 2), emit_dims(e, rows, 0, 1));
    ulna_tensor *zeros = emit_fill(e, ULNA_INT64, 0, emit_concat(e, 0, ULNA_TENSORS(missing, batch)));
    rows = emit_unsqueeze(e, emit_concat(e, 0, ULNA_TENSORS(rows, zeros)), 2);
    return emit_binary(e, ULNA_BINARY_AND, emit_binary(e, ULNA_BINARY_LESS, places, emit_index(e, rows, 0)),
                       emit_binary(e, ULNA_BINARY_GREATER_EQUAL, places, emit_index(e, rows, 1)));
}

/* What the mask and `unidirectional` add to the scores, or NULL. */
static ulna_tensor *mask_bias(const onnx_node *n, ulna_tensor *mask, ulna_tensor *scores, ulna_tensor *past)
{
    ulna_emitter *e = n->e;
    ulna_tensor *bias = NULL, *zero = emit_scalar(e, scores->type, 0);
    if (mask) {
        const int rank = emit_rank(e, mask);
        if (rank < 1 || rank > 3)
            return emit_unsupported(e, "a mask whose rank is unknown, or is not 1, 2 or 3");
        ulna_tensor *allowed =
            rank == 1 ? within_lengths(e, mask, scores) : emit_binary_scalar(e, ULNA_BINARY_GREATER, mask, 0);
        allowed = emit_unsqueeze(e, rank == 3 ? allowed : emit_unsqueeze(e, allowed, 1), 1);
        bias = emit_select(e, allowed, zero,
                           emit_scalar(e, scores->type, onnx_float(n, "mask_filter_value", -10000)));
    }
    if (!onnx_int(n, "unidirectional", 0))
        return bias;
    ulna_tensor *steps = emit_unsqueeze(e, emit_iota(e, emit_dims(e, scores, 2, 3)), 1);
    steps = emit_add(e, steps, past ? emit_dims(e, past, 2, 3) : NULL);
    ulna_tensor *is_earlier =
        emit_binary(e, ULNA_BINARY_LESS_EQUAL, emit_iota(e, emit_dims(e, scores, 3, 4)), steps);
    return emit_select(e, is_earlier, bias ? bias : zero, emit_scalar(e, scores->type, -FLT_MAX));
}

/* The parts and the past are [batch, heads, steps, width]. Keys and values are replaced by the present ones.
 */
static ulna_tensor *attend(const onnx_node *n, ulna_tensor *parts[PARTS], ulna_tensor *const past[PARTS],
                           ulna_tensor *mask, ulna_tensor *score_bias)
{
    ulna_emitter *e = n->e;
    for (size_t i = KEY; i <= VALUE; i++)
        parts[i] = past[i] ? emit_concat(e, 2, ULNA_TENSORS(past[i], parts[i])) : parts[i];
    const float given = onnx_float(n, "scale", 0);
    const ulna_type type = parts[QUERY]->type;
    ulna_tensor *scale =
        given != 0 ? emit_scalar(e, type, given)
                   : emit_unary(e, ULNA_UNARY_RSQRT, emit_cast(e, emit_dims(e, parts[QUERY], 3, 4), type));
    ulna_tensor *scores =
        emit_binary(e, ULNA_BINARY_MUL, emit_matmul(e, parts[QUERY], false, parts[KEY], true), scale);
    ulna_tensor *masked = mask_bias(n, mask, scores, past[KEY]);
    scores = emit_add(e, scores, masked ? emit_add(e, masked, score_bias) : score_bias);
    ulna_tensor *weights = emit(e, &ulna_op_softmax, &(ulna_softmax_params){-1, 1}, &scores, 1);
    return onnx_merge_heads(e, emit_matmul(e, weights, false, parts[VALUE], false));
}

/* Inputs: x; the three projections' weights side by side, and their bias; a mask; the past keys and values,
 * stacked; a bias for the scores. */
static ulna_tensor *self_attention(onnx_node *n)
{
    ulna_emitter *e = n->e;
    if (onnx_int(n, "do_rotary", 0) || onnx_int(n, "past_present_share_buffer", 0))
        return emit_unsupported(e, "rotary embeddings, or a buffer that the past and the present share");
    int32_t sizes[PARTS] = {0};
    if (!onnx_ints(n, "qkv_hidden_sizes", sizes, PARTS)) {
        if (emit_length(e, n->in[1], 1) < 0)
            return emit_unsupported(e, "weights of unknown shape");
        sizes[QUERY] = sizes[KEY] = sizes[VALUE] = emit_int32(e, emit_length(e, n->in[1], 1) / PARTS);
    }
    ulna_tensor *parts[PARTS], *past[PARTS] = {NULL};
    for (int64_t i = 0, first = 0; i < PARTS; first += sizes[i], i++) {
        const int64_t end = first + sizes[i];
        ulna_tensor *projected =
            emit_matmul(e, n->in[0], false, emit_slice(e, n->in[1], 1, first, end), false);
        projected = emit_add(e, projected, n->in[2] ? emit_slice(e, n->in[2], 0, first, end) : NULL);
        parts[i] = onnx_split_heads(e, projected, onnx_required_int(n, "num_heads"));
        past[i] = n->in[4] && i != QUERY ? emit_index(e, n->in[4], i - KEY) : NULL;
    }
    ulna_tensor *y = attend(n, parts, past, n->in[3], n->in[5]);
    if (n->output_count > 1)
        n->out[1] = emit(e, &ulna_op_stack, &(ulna_axis_params){0}, &parts[KEY], 2);
    return y;
}

/* Inputs: queries, keys, values; their biases side by side; a mask; a bias for the scores; the past keys and
 * values. Keys and values that come split into heads have had their bias. */
static ulna_tensor *multi_head_attention(onnx_node *n)
{
    ulna_emitter *e = n->e;
    if (!n->in[KEY] || !n->in[VALUE] || n->in[8] || n->in[9] || n->output_count > 3)
        return emit_unsupported(e, "packed inputs, a shared buffer, or an output of the scores");
    if (emit_rank(e, n->in[KEY]) < 0)
        return emit_unsupported(e, "keys of unknown rank");
    ulna_tensor *parts[PARTS], *const past[PARTS] = {NULL, n->in[6], n->in[7]};
    for (size_t i = 0; i < PARTS; i++) {
        parts[i] = n->in[i];
        if (i != QUERY && emit_rank(e, n->in[KEY]) == 4)
            continue;
        if (n->in[3]) {
            ulna_tensor *first =
                emit_binary_scalar(e, ULNA_BINARY_MUL, emit_dims(e, n->in[QUERY], 2, 3), (double)i);
            ulna_tensor *end = emit_add(e, first, emit_dims(e, parts[i], 2, 3));
            parts[i] =
                emit_add(e, parts[i], emit(e, &ulna_op_slice, NULL, ULNA_TENSORS(n->in[3], first, end)));
        }
        parts[i] = onnx_split_heads(e, parts[i], onnx_required_int(n, "num_heads"));
    }
    ulna_tensor *y = attend(n, parts, past, n->in[4], n->in[5]);
    n->out[KEY] = parts[KEY];
    n->out[VALUE] = parts[VALUE];
    return y;
}

/* Inputs: words and segments; the tables of words, positions and segments; scale and offset; a mask; the
 * positions. Further outputs: the length of each sequence, and the sum before it is normalized. */
static ulna_tensor *embed_layer_normalization(onnx_node *n)
{
    ulna_emitter *e = n->e;
    if (!n->in[2] || !n->in[3] || !n->in[1] != !n->in[4])
        return emit_invalid(e, "a table, or the segments that go with one, is missing");
    ulna_tensor *positions = n->in[8] ? n->in[8] : emit_iota(e, emit_dims(e, n->in[0], 1, 2));
    ulna_tensor *sum =
        emit_add(e, emit_gather(e, n->in[2], 0, n->in[0]), emit_gather(e, n->in[3], 0, positions));
    n->out[2] = emit_add(e, sum, n->in[1] ? emit_gather(e, n->in[4], 0, n->in[1]) : NULL);
    ulna_tensor *mask = n->in[7]
                            ? emit_cast(e, emit_binary_scalar(e, ULNA_BINARY_EQUAL, n->in[7], 1), ULNA_INT32)
                            : emit_binary_scalar(e, ULNA_BINARY_MUL, n->in[0], 0);
    n->out[1] = emit_reduce(e, ULNA_REDUCE_SUM, mask, EMIT_INTEGERS(e, 1), false);
    const ulna_layer_normalization_params params = {-1, onnx_float(n, "epsilon", 1e-12F)};
    return emit(e, &ulna_op_layer_normalization, &params, ULNA_TENSORS(n->out[2], n->in[5], n->in[6]));
}

/* The parameters are a and b of the unary layer, where the function has them. */
static ulna_tensor *activate(const onnx_node *n, ulna_tensor *x, const float given[2], int count)
{
    static const struct {
        ulna_unary_params unary;
        int count;
    } activations[] = {{{ULNA_UNARY_CLAMP, -INFINITY, INFINITY}},
                       {{ULNA_UNARY_CLAMP, 0, INFINITY}},
                       {{ULNA_UNARY_SIGMOID}},
                       {{ULNA_UNARY_TANH}},
                       {{ULNA_UNARY_HARD_SWISH}},
                       {{ULNA_UNARY_SOFTPLUS}},
                       {{ULNA_UNARY_SOFTSIGN}},
                       {{ULNA_UNARY_LEAKY_RELU}, 1},
                       {{ULNA_UNARY_ELU}, 1},
                       {{ULNA_UNARY_CLAMP}, 2},
                       {{ULNA_UNARY_HARD_SIGMOID}, 2}};
    const int index = onnx_choice(n, "activation",
                                  EMIT_WORDS("", "Relu", "Sigmoid", "Tanh", "HardSwish", "Softplus",
                                             "Softsign", "LeakyRelu", "Elu", "Clip", "HardSigmoid"));
    ulna_unary_params unary = activations[index].unary;
    if (count < activations[index].count)
        return emit_invalid(n->e, "its activation has %d parameters, expected %d", count,
                            activations[index].count);
    if (activations[index].count)
        unary = (ulna_unary_params){unary.function, given[0], given[1]};
    return emit_unary_with(n->e, unary, x);
}

/* The fourth input is added before the activation. */
static ulna_tensor *fused_convolution(onnx_node *n)
{
    float given[2] = {0};
    const int count = onnx_floats(n, "activation_params", given, ULNA_COUNT(given));
    return activate(n, emit_add(n->e, onnx_lower_as(n, "Conv", n->in, 3), n->in[3]), given, count);
}

static ulna_tensor *fused_gemm(onnx_node *n)
{
    const float given[] = {onnx_float(n, "activation_alpha", 0), onnx_float(n, "activation_beta", 0)};
    const int count = !onnx_has(n, "activation_alpha") ? 0 : onnx_has(n, "activation_beta") ? 2 : 1;
    return activate(n, onnx_lower_as(n, "Gemm", n->in, 3), given, count);
}

const onnx_operator onnx_fused[] = {
    {"com.microsoft.Attention", self_attention, 2,
     .attributes = "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes "
                   "rotary_embedding_dim scale unidirectional"},
    {"com.microsoft.EmbedLayerNormalization", embed_layer_normalization, 1,
     .attributes = "epsilon mask_index_type"},
    {"com.microsoft.FusedConv", fused_convolution, 2,
     .attributes = ONNX_WINDOW_ATTRIBUTES " activation activation_params group"},
    {"com.microsoft.FusedGemm", fused_gemm, 2,
     .attributes = "activation activation_alpha activation_beta alpha beta transA transB"},
    {"com.microsoft.MultiHeadAttention", multi_head_attention, 1,
     .attributes = "mask_filter_value num_heads scale unidirectional"},
    {0},
};
