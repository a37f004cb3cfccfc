#include "engine/import/onnx/operators/window.h"

#include <string.h>

#include "engine/import/onnx/quantization.h"
#include "engine/layers/convolution.h"
#include "engine/layers/movement.h"

void onnx_window_list(const onnx_node *n, const onnx_window *w, const char *name, int32_t values[3])
{
    int32_t given[ULNA_MAX_RANK];
    const int count = onnx_ints(n, name, given, ULNA_MAX_RANK);
    if (count == w->axes)
        memcpy(values + w->first, given, (size_t)count * sizeof *given);
    else if (count)
        emit_invalid(n->e, "'%s' has %d values, expected %d", name, count, w->axes);
}

static int spatial_axes(const onnx_node *n, const ulna_tensor *weights)
{
    int32_t values[ULNA_MAX_RANK];
    int axes = onnx_ints(n, "kernel_shape", values, ULNA_MAX_RANK);
    axes = axes ? axes : onnx_ints(n, "strides", values, ULNA_MAX_RANK);
    const int rank = emit_rank(n->e, weights) < 0 ? emit_rank(n->e, n->in[0]) : emit_rank(n->e, weights);
    axes = axes ? axes : rank < 0 ? 2 : rank - 2;
    if (axes >= 1 && axes <= 3)
        return axes;
    emit_unsupported(n->e, "%d spatial axes", axes);
    return 2;
}

onnx_window onnx_read_window(const onnx_node *n, const ulna_tensor *weights)
{
    const int axes = spatial_axes(n, weights);
    onnx_window w = {axes, .first = axes == 1 ? 1 : 0, .size = {1, 1, 1}, .window = ULNA_PLAIN_WINDOW};
    onnx_window_list(n, &w, "kernel_shape", w.size);
    onnx_window_list(n, &w, "strides", w.window.stride);
    onnx_window_list(n, &w, "dilations", w.window.dilation);
    for (int i = 0; i < 3; i++)
        if (w.size[i] < 1 || w.window.stride[i] < 1)
            emit_invalid(n->e, "its window's lengths and strides must be 1 or more");

    enum { NOTSET, SAME_UPPER, SAME_LOWER, VALID };
    const int mode = onnx_choice(n, "auto_pad", EMIT_WORDS("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"));
    w.window.padding = mode == SAME_UPPER   ? ULNA_PADDING_SAME
                       : mode == SAME_LOWER ? ULNA_PADDING_SAME_LOWER
                                            : ULNA_PADDING_EXPLICIT;
    int32_t pads[2 * ULNA_MAX_RANK];
    const int count = mode == NOTSET ? onnx_ints(n, "pads", pads, 2 * ULNA_MAX_RANK) : 0;
    if (count && count != 2 * axes)
        emit_invalid(n->e, "'pads' has %d values, expected %d", count, 2 * axes);
    for (int i = 0; count == 2 * axes && i < count; i++)
        w.window.pad[2 * (w.first + i % axes) + i / axes] = pads[i];
    return w;
}

/* Every `step`th entry, one for each axis. */
static ulna_tensor *per_axis(ulna_emitter *e, const onnx_window *w, const int32_t *values, int step)
{
    int64_t chosen[3];
    for (int i = 0; i < w->axes; i++)
        chosen[i] = values[(w->first + i) * step];
    return emit_integers(e, chosen, (size_t)w->axes);
}

/* max(0, (size - 1) * dilation - (length - 1) % stride) */
static ulna_tensor *same_padding(ulna_emitter *e, ulna_tensor *x, const onnx_window *w, ulna_tensor *size)
{
    ulna_tensor *last = emit_binary_scalar(e, ULNA_BINARY_SUB, emit_dims(e, x, 2, INT64_MAX), 1);
    ulna_tensor *spare = emit_binary(e, ULNA_BINARY_MOD, last, per_axis(e, w, w->window.stride, 1));
    ulna_tensor *reach = emit_binary(e, ULNA_BINARY_MUL, emit_binary_scalar(e, ULNA_BINARY_SUB, size, 1),
                                     per_axis(e, w, w->window.dilation, 1));
    return emit_binary_scalar(e, ULNA_BINARY_MAX, emit_binary(e, ULNA_BINARY_SUB, reach, spare), 0);
}

ulna_tensor *onnx_pad_first(ulna_emitter *e, ulna_tensor *x, onnx_window *w, ulna_tensor *size,
                            ulna_tensor *value)
{
    ulna_window *window = &w->window;
    if (window->padding == ULNA_PADDING_EXPLICIT && !memcmp(window->pad, (int32_t[6]){0}, sizeof window->pad))
        return x;
    ulna_tensor *sides[2] = {per_axis(e, w, window->pad, 2), per_axis(e, w, window->pad + 1, 2)};
    if (window->padding != ULNA_PADDING_EXPLICIT) {
        ulna_tensor *total = same_padding(e, x, w, size);
        const int smaller = window->padding == ULNA_PADDING_SAME_LOWER ? 1 : 0;
        sides[smaller] = emit_binary_scalar(e, ULNA_BINARY_DIV, total, 2);
        sides[1 - smaller] = emit_binary(e, ULNA_BINARY_SUB, total, sides[smaller]);
    }
    window->padding = ULNA_PADDING_EXPLICIT;
    memset(window->pad, 0, sizeof window->pad);
    ulna_tensor *amounts = emit(e, &ulna_op_stack, &(ulna_axis_params){1}, sides, 2);
    return emit(
        e, &ulna_op_pad, NULL,
        ULNA_TENSORS(x, amounts, value, emit_integers(e, (const int64_t[]){2, 3, 4}, (size_t)w->axes)));
}

ulna_tensor *onnx_convolve(const onnx_node *n, const onnx_window *w, ulna_tensor *x, ulna_tensor *weights,
                           ulna_quant quant, ulna_tensor *bias, ulna_type type)
{
    ulna_emitter *e = n->e;
    const bool is_depthwise = w->axes < 3 && onnx_int(n, "group", 1) > 1 && emit_length(e, weights, 1) == 1;
    const ulna_op *op = is_depthwise   ? &ulna_op_depthwise_convolution2d
                        : w->axes == 3 ? &ulna_op_convolution3d
                                       : &ulna_op_convolution2d;
    const int rank = ULNA_MAX(w->axes, 2) + 2;
    weights = w->axes == 1 ? emit_unsqueeze(e, weights, 2) : weights;
    weights =
        is_depthwise ? emit_move_axis(e, weights, rank, 0, 3) : emit_move_axis(e, weights, rank, 1, rank - 1);
    quant.axis = is_depthwise && quant.channels ? 3 : 0;
    ulna_tensor *y =
        emit_as(e, EMIT_PLAIN(type), op, &(ulna_convolution_params){w->window, ULNA_NO_CLAMP},
                ULNA_TENSORS(emit_channels_last(e, x, w->axes), onnx_with_quant(e, weights, quant), bias));
    return emit_channels_first(e, y, w->axes);
}
