#include "engine/layers/convolution.h"

#include <string.h>

#include "engine/import/onnx/node.h"
#include "engine/import/onnx/operators/window.h"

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

const onnx_operator onnx_convolution[] = {
    {"Conv", convolution, 2, .attributes = ONNX_WINDOW_ATTRIBUTES " group"},
    {"ConvTranspose", transposed_convolution, 2,
     .attributes = ONNX_WINDOW_ATTRIBUTES " group output_padding output_shape"},
    {0},
};
