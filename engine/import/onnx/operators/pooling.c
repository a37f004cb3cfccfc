#include "engine/layers/pooling.h"
#include "engine/import/onnx/node.h"
#include "engine/import/onnx/operators/window.h"

static ulna_pooling_params params_of(const onnx_node *n, const onnx_window *w)
{
    onnx_required(n, "kernel_shape", ATTRIBUTE_INTEGERS);
    const bool ceiling = onnx_int(n, "ceil_mode", 0) && w->window.padding == ULNA_PADDING_EXPLICIT;
    return (ulna_pooling_params){n->row->variant,
                                 {w->size[0], w->size[1], w->size[2]},
                                 w->window,
                                 onnx_int(n, "count_include_pad", 0),
                                 ceiling ? ULNA_ROUND_CEILING : ULNA_ROUND_FLOOR,
                                 ULNA_NO_CLAMP};
}

static ulna_tensor *add_pooling(ulna_emitter *e, const ulna_pooling_params *params, ulna_tensor *x, int axes)
{
    const ulna_op *op = axes == 3 ? &ulna_op_pooling3d : &ulna_op_pooling2d;
    return emit_channels_first(e, emit(e, op, params, ULNA_TENSORS(emit_channels_last(e, x, axes))), axes);
}

/* Turns a row-major index into one with the first spatial axis running fastest. */
static ulna_tensor *to_column_major(ulna_emitter *e, ulna_tensor *indices, ulna_tensor *x, int axes)
{
    ulna_tensor *result = emit_scalar(e, ULNA_INT64, 0);
    for (int axis = axes + 1; axis >= 2; axis--) {
        ulna_tensor *length = emit_dims(e, x, axis, axis + 1);
        result = emit_add(e, emit_binary(e, ULNA_BINARY_MUL, result, length),
                          emit_binary(e, ULNA_BINARY_MOD, indices, length));
        indices = emit_binary(e, ULNA_BINARY_DIV, indices, length);
    }
    return result;
}

/* ONNX counts the index of a maximum through the whole tensor. */
static ulna_tensor *indices_of_maxima(const onnx_node *n, const ulna_pooling_params *params, int axes)
{
    ulna_emitter *e = n->e;
    ulna_tensor *x = n->in[0];
    ulna_tensor *indices = emit_as(e, EMIT_PLAIN(ULNA_INT64),
                                   axes == 3 ? &ulna_op_arg_max_pooling3d : &ulna_op_arg_max_pooling2d,
                                   params, ULNA_TENSORS(emit_channels_last(e, x, axes)));
    indices = emit_channels_first(e, indices, axes);
    indices = onnx_int(n, "storage_order", 0) ? to_column_major(e, indices, x, axes) : indices;

    ulna_tensor *planes = emit_dims(e, x, 0, 2);
    ulna_tensor *shape =
        emit_concat(e, 0, ULNA_TENSORS(planes, emit_integers(e, (const int64_t[]){1, 1, 1}, (size_t)axes)));
    ulna_tensor *plane =
        emit_reshape(e, emit_iota(e, emit_reduce(e, ULNA_REDUCE_PROD, planes, NULL, false)), shape);
    ulna_tensor *cells = emit_reduce(e, ULNA_REDUCE_PROD, emit_dims(e, x, 2, INT64_MAX), NULL, false);
    return emit_add(e, indices, emit_binary(e, ULNA_BINARY_MUL, plane, cells));
}

static ulna_tensor *pool(onnx_node *n)
{
    const onnx_window w = onnx_read_window(n, NULL);
    const ulna_pooling_params params = params_of(n, &w);
    if (n->output_count > 1)
        n->out[1] = indices_of_maxima(n, &params, w.axes);
    return add_pooling(n->e, &params, n->in[0], w.axes);
}

static ulna_tensor *powers(const onnx_node *n)
{
    return emit_binary_scalar(n->e, ULNA_BINARY_POW, emit_unary(n->e, ULNA_UNARY_ABS, n->in[0]),
                              onnx_int(n, "p", 2));
}

static ulna_tensor *root(const onnx_node *n, ulna_tensor *sums)
{
    return emit_binary_scalar(n->e, ULNA_BINARY_POW, sums, 1.0 / ULNA_MAX(onnx_int(n, "p", 2), 1));
}

/* A sum is the mean times the window's cells, if they all count. So rounding up becomes more padding. */
static ulna_tensor *lp_pool(onnx_node *n)
{
    const onnx_window w = onnx_read_window(n, NULL);
    ulna_pooling_params params = params_of(n, &w);
    float cells = 1;
    for (int i = 0; i < 3; i++) {
        int32_t *after = &params.window.pad[2 * i + 1];
        const int64_t reach = ((int64_t)w.size[i] - 1) * w.window.dilation[i];
        if (params.rounding == ULNA_ROUND_CEILING)
            *after = emit_int32(n->e, ULNA_MIN((int64_t)*after + w.window.stride[i] - 1, reach));
        cells *= (float)w.size[i];
    }
    params.rounding = ULNA_ROUND_FLOOR;
    params.count_padding = true;
    return root(n, emit_scaled(n->e, add_pooling(n->e, &params, powers(n), w.axes), cells));
}

static ulna_tensor *global_pool(onnx_node *n)
{
    ulna_emitter *e = n->e;
    ulna_tensor *x = n->in[0];
    if (emit_rank(e, x) == 4)
        return add_pooling(
            e, &(ulna_pooling_params){n->row->variant, .window = ULNA_PLAIN_WINDOW, .clamp = ULNA_NO_CLAMP},
            x, 2);
    return emit_reduce(e, n->row->variant == ULNA_POOL_MAX ? ULNA_REDUCE_MAX : ULNA_REDUCE_MEAN, x,
                       emit_axes_from(e, x, 2), true);
}

static ulna_tensor *global_lp_pool(onnx_node *n)
{
    return root(n, emit_reduce(n->e, ULNA_REDUCE_SUM, powers(n), emit_axes_from(n->e, n->in[0], 2), true));
}

/* Without an output shape, each length is the least that pools to the input's. */
static ulna_tensor *unpool(onnx_node *n)
{
    ulna_emitter *e = n->e;
    const onnx_window w = onnx_read_window(n, NULL);
    int64_t factors[5] = {1, 1}, terms[5] = {0};
    for (int i = 0, at = w.first; i < w.axes; i++, at++) {
        factors[i + 2] = w.window.stride[at];
        terms[i + 2] =
            (int64_t)w.size[at] - w.window.stride[at] - w.window.pad[2 * at] - w.window.pad[2 * at + 1];
    }
    const size_t rank = (size_t)w.axes + 2;
    ulna_tensor *shape = n->in[2];
    if (!shape)
        shape = emit_add(
            e, emit_binary(e, ULNA_BINARY_MUL, emit_shape(e, n->in[0]), emit_integers(e, factors, rank)),
            emit_integers(e, terms, rank));
    ulna_tensor *zeros = emit_to_vector(e, emit_fill(e, n->in[0]->type, 0, shape));
    return emit_reshape(
        e, onnx_lower_as(n, "ScatterND", ULNA_TENSORS(zeros, emit_unsqueeze(e, n->in[1], -1), n->in[0])),
        shape);
}

const onnx_operator onnx_pooling[] = {
    {"AveragePool", pool, 1, .variant = ULNA_POOL_AVERAGE,
     .attributes = ONNX_WINDOW_ATTRIBUTES " ceil_mode count_include_pad"},
    {"GlobalAveragePool", global_pool, 1, .variant = ULNA_POOL_AVERAGE},
    {"GlobalLpPool", global_lp_pool, 1, .attributes = "p"},
    {"GlobalMaxPool", global_pool, 1, ONNX_KEEPS_SCALE, .variant = ULNA_POOL_MAX},
    {"LpPool", lp_pool, 1, .variant = ULNA_POOL_AVERAGE, .attributes = ONNX_WINDOW_ATTRIBUTES " ceil_mode p"},
    {"MaxPool", pool, 1, ONNX_KEEPS_SCALE, .variant = ULNA_POOL_MAX,
     .attributes = ONNX_WINDOW_ATTRIBUTES " ceil_mode storage_order"},
    {"MaxUnpool", unpool, 2, .attributes = "kernel_shape pads strides"},
    {0},
};
