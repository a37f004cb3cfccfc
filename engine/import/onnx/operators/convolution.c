#include "engine/layers/convolution.h"

#include <string.h>

#include "engine/import/onnx/node.h"
#include "engine/import/onnx/operators/window.h"
#include "engine/layers/indexing.h"
#include "engine/layers/movement.h"

static ulna_tensor *convolution(onnx_node *n)
{
    const onnx_window w = onnx_read_window(n, n->in[1]);
    return onnx_convolve(n, &w, n->in[0], n->in[1], (ulna_quant){0}, n->in[2], n->in[0]->type);
}

/* From [inputs, outputs of a group, window...] to [outputs, window..., inputs of a group]. */
static ulna_tensor *reorder_transposed_weights(ulna_emitter *e, ulna_tensor *weights, int rank,
                                               int32_t groups)
{
    if (groups == 1)
        return emit_move_axis(e, weights, rank, 0, rank - 1);
    ulna_tensor *shape =
        emit_concat(e, 0, ULNA_TENSORS(EMIT_INTEGERS(e, groups, -1), emit_dims(e, weights, 1, rank)));
    ulna_tensor *grouped = emit_move_axis(e, emit_reshape(e, weights, shape), rank + 1, 1, rank);
    shape = emit_concat(e, 0, ULNA_TENSORS(EMIT_INTEGERS(e, -1), emit_dims(e, grouped, 2, rank + 1)));
    return emit_reshape(e, grouped, shape);
}

static ulna_tensor *transposed_convolution(onnx_node *n)
{
    ulna_emitter *e = n->e;
    const onnx_window w = onnx_read_window(n, n->in[1]);
    ulna_transpose_convolution_params params = {{w.window, ULNA_NO_CLAMP}};
    onnx_window_list(n, &w, "output_padding", params.output_padding);
    ulna_tensor *sizes = onnx_operand(n, 3, "output_shape");
    if (sizes && emit_count(e, sizes)) {
        sizes = emit_slice(e, sizes, 0, -w.axes, INT64_MAX);
        sizes = w.axes == 1 ? emit_concat(e, 0, ULNA_TENSORS(EMIT_INTEGERS(e, 1), sizes)) : sizes;
        /* The shape decides the pads, whatever the node says they are. */
        memset(params.convolution.window.pad, 0, sizeof params.convolution.window.pad);
        if (w.window.padding == ULNA_PADDING_EXPLICIT)
            params.convolution.window.padding = ULNA_PADDING_SAME_LOWER;
    } else {
        sizes = NULL;
    }
    ulna_tensor *weights = w.axes == 1 ? emit_unsqueeze(e, n->in[1], 2) : n->in[1];
    weights = reorder_transposed_weights(e, weights, ULNA_MAX(w.axes, 2) + 2, onnx_int(n, "group", 1));
    ulna_tensor *y =
        emit(e, w.axes == 3 ? &ulna_op_transpose_convolution3d : &ulna_op_transpose_convolution2d, &params,
             ULNA_TENSORS(emit_channels_last(e, n->in[0], w.axes), weights, n->in[2], sizes));
    return emit_channels_first(e, y, w.axes);
}

/* Inputs: x [batch, channels, steps], weights [channels, 1, taps], a bias, the steps before x. The second
 * output is those before the next x. */
static ulna_tensor *causal_convolution(onnx_node *n)
{
    ulna_emitter *e = n->e;
    ulna_tensor *x = n->in[0];
    ulna_convolution_params params = {ULNA_PLAIN_WINDOW, ULNA_NO_CLAMP};
    params.window.dilation[1] = onnx_int(n, "dilation", 1);
    ulna_tensor *history = emit_binary_scalar(
        e, ULNA_BINARY_MUL, emit_binary_scalar(e, ULNA_BINARY_SUB, emit_dims(e, n->in[1], 2, 3), 1),
        params.window.dilation[1]);
    ulna_tensor *shape = emit_concat(e, 0, ULNA_TENSORS(emit_dims(e, x, 0, 2), history));
    ulna_tensor *all =
        emit_concat(e, 2, ULNA_TENSORS(n->in[3] ? n->in[3] : emit_fill(e, x->type, 0, shape), x));
    n->out[1] = emit(
        e, &ulna_op_slice, NULL,
        ULNA_TENSORS(all, emit_dims(e, x, 2, 3), EMIT_INTEGERS(e, INT64_MAX), NULL, EMIT_INTEGERS(e, 2)));
    ulna_tensor *weights = emit_unsqueeze(e, emit_move_axis(e, n->in[1], 3, 0, 2), 0);
    ulna_tensor *y = emit(e, &ulna_op_depthwise_convolution2d, &params,
                          ULNA_TENSORS(emit_channels_last(e, all, 1), weights, n->in[2]));
    const bool activates = onnx_choice(n, "activation", EMIT_WORDS("none", "silu", "swish"));
    return emit_channels_first(e, activates ? emit_unary(e, ULNA_UNARY_SILU, y) : y, 1);
}

/* Inputs: columns [batch, channels * block cells, blocks], the image's lengths, a block's lengths. Each value
 * is added to its cell of the padded image. */
static ulna_tensor *columns_to_image(onnx_node *n)
{
    enum { MAX_AXES = ULNA_MAX_RANK / 2 };
    ulna_emitter *e = n->e;
    const int64_t axes = emit_count(e, n->in[1]);
    if (axes < 1 || axes > MAX_AXES)
        return emit_unsupported(e, "an unknown number of axes, or more than %d", MAX_AXES);
    int32_t dilations[MAX_AXES] = {1, 1, 1, 1}, strides[MAX_AXES] = {1, 1, 1, 1}, pads[2 * MAX_AXES] = {0};
    onnx_ints(n, "dilations", dilations, MAX_AXES);
    onnx_ints(n, "strides", strides, MAX_AXES);
    onnx_ints(n, "pads", pads, 2 * MAX_AXES);

    /* `cells` becomes [taps of each axis..., blocks of each axis...]. */
    ulna_tensor *cells = EMIT_INTEGERS(e, 0), *lengths[MAX_AXES];
    for (int i = 0; i < axes; i++) {
        ulna_tensor *taps = emit_slice(e, n->in[2], 0, i, i + 1);
        lengths[i] = emit_binary_scalar(e, ULNA_BINARY_ADD, emit_slice(e, n->in[1], 0, i, i + 1),
                                        (double)pads[i] + pads[axes + i]);
        ulna_tensor *reach = emit_binary_scalar(
            e, ULNA_BINARY_MUL, emit_binary_scalar(e, ULNA_BINARY_SUB, taps, 1), dilations[i]);
        ulna_tensor *starts = emit_binary(e, ULNA_BINARY_SUB, lengths[i], reach);
        ulna_tensor *blocks = emit_binary_scalar(
            e, ULNA_BINARY_DIV, emit_binary_scalar(e, ULNA_BINARY_ADD, starts, strides[i] - 1.0), strides[i]);
        cells = emit_binary(e, ULNA_BINARY_MUL, cells, lengths[i]);
        for (int side = 0; side < 2; side++) {
            int64_t along[2 * MAX_AXES] = {1, 1, 1, 1, 1, 1, 1, 1};
            along[side * axes + i] = -1;
            ulna_tensor *offsets = emit_binary_scalar(e, ULNA_BINARY_MUL, emit_iota(e, side ? blocks : taps),
                                                      side ? strides[i] : dilations[i]);
            cells = emit_add(e, cells, emit_reshape(e, offsets, emit_integers(e, along, 2 * (size_t)axes)));
        }
    }
    cells = emit_reshape(e, cells, EMIT_INTEGERS(e, -1, 1));
    ulna_tensor *any = EMIT_INTEGERS(e, -1), *padded = emit_concat(e, 0, lengths, (size_t)axes);
    ulna_tensor *planes =
        emit_reshape(e, n->in[0], emit_concat(e, 0, ULNA_TENSORS(any, emit_dims(e, cells, 0, 1))));
    ulna_tensor *area = emit_reduce(e, ULNA_REDUCE_PROD, padded, NULL, true);
    ulna_tensor *zeros =
        emit_fill(e, n->in[0]->type, 0, emit_concat(e, 0, ULNA_TENSORS(area, emit_dims(e, planes, 0, 1))));
    ulna_tensor *sums = emit(e, &ulna_op_scatter_nd, &(ulna_scatter_params){ULNA_SCATTER_ADD},
                             ULNA_TENSORS(zeros, cells, emit_move_axis(e, planes, 2, 0, 1)));
    ulna_tensor *y = emit_reshape(e, emit_move_axis(e, sums, 2, 0, 1),
                                  emit_concat(e, 0, ULNA_TENSORS(emit_dims(e, n->in[0], 0, 1), any, padded)));
    for (int i = 0; i < axes; i++)
        y = emit_slice(e, y, 2 + i, pads[i], pads[axes + i] ? -(int64_t)pads[axes + i] : INT64_MAX);
    return y;
}

const onnx_operator onnx_convolution[] = {
    {"CausalConvWithState", causal_convolution, 2, .attributes = "activation dilation"},
    {"Col2Im", columns_to_image, 3, .attributes = "dilations pads strides"},
    {"Conv", convolution, 2, .attributes = ONNX_WINDOW_ATTRIBUTES " group"},
    {"ConvTranspose", transposed_convolution, 2,
     .attributes = ONNX_WINDOW_ATTRIBUTES " group output_padding output_shape"},
    {0},
};
