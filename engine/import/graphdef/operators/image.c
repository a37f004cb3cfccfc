/* Operators with spatial axes. */
#include <string.h>

#include "engine/import/graphdef/node.h"
#include "engine/layers/convolution.h"
#include "engine/layers/detection.h"
#include "engine/layers/movement.h"
#include "engine/layers/normalize.h"
#include "engine/layers/pooling.h"
#include "engine/layers/resize.h"

typedef struct {
    int axes;
    bool channels_first;
} data_layout;

static data_layout layout_of(const graphdef_node *n, int axes)
{
    enum { NHWC, NCHW, NDHWC, NCDHW };
    const int word = graphdef_choice(n, "data_format", EMIT_WORDS("NHWC", "NCHW", "NDHWC", "NCDHW"));
    return (data_layout){word == NDHWC || word == NCDHW ? 3 : axes, word == NCHW || word == NCDHW};
}

/* Runs a layer with its first input brought to channels last, and its output back. */
static ulna_tensor *spatial(const graphdef_node *n, data_layout format, const ulna_op *op, const void *params,
                            ulna_tensor *const *inputs, size_t count)
{
    ulna_tensor *converted[5];
    memcpy(converted, inputs, count * sizeof(ulna_tensor *));
    converted[0] = format.channels_first ? emit_channels_last(n->e, inputs[0], format.axes) : inputs[0];
    ulna_tensor *y = emit(n->e, op, params, converted, count);
    return format.channels_first ? emit_channels_first(n->e, y, format.axes) : y;
}

/* Reads the spatial part of a list with `each` entries for every axis. The other entries must be `neutral`.
 */
static void read_spatial(const graphdef_node *n, data_layout format, const char *name, int each,
                         int32_t neutral, int32_t *values)
{
    int32_t all[2 * 5];
    const int expected = each * (format.axes + 2), first = each * (format.channels_first ? 2 : 1);
    const int count = emit_read_list(n->e, graphdef_ints(n, name), name, all, (int)ULNA_COUNT(all));
    if (count && count != expected)
        emit_invalid(n->e, "'%s' has %d values, expected %d", name, count, expected);
    for (int i = 0; count == expected && i < count; i++) {
        if (i >= first && i < first + each * format.axes)
            values[i - first] = all[i];
        else if (all[i] != neutral)
            emit_unsupported(n->e, "%s across the batch or the channels", name);
    }
}

static ulna_window window_of(const graphdef_node *n, data_layout format)
{
    enum { VALID, SAME, EXPLICIT };
    ulna_window window = ULNA_PLAIN_WINDOW;
    read_spatial(n, format, "strides", 1, 1, window.stride);
    read_spatial(n, format, "dilations", 1, 1, window.dilation);
    const int padding = graphdef_choice(n, "padding", EMIT_WORDS("VALID", "SAME", "EXPLICIT"));
    if (padding == EXPLICIT)
        read_spatial(n, format, "explicit_paddings", 2, 0, window.pad);
    window.padding = padding == SAME ? ULNA_PADDING_SAME : ULNA_PADDING_EXPLICIT;
    return window;
}

/* The filter is [window..., inputs, outputs]. */
static ulna_tensor *convolution(graphdef_node *n)
{
    const data_layout format = layout_of(n, n->row->axes);
    return spatial(
        n, format, format.axes == 3 ? &ulna_op_convolution3d : &ulna_op_convolution2d,
        &(ulna_convolution_params){window_of(n, format), ULNA_NO_CLAMP},
        ULNA_TENSORS(n->in[0], emit_move_axis(n->e, n->in[1], format.axes + 2, format.axes + 1, 0)));
}

/* The filter is [height, width, channels, multiplier]. */
static ulna_tensor *depthwise_convolution(graphdef_node *n)
{
    ulna_emitter *e = n->e;
    const data_layout format = layout_of(n, 2);
    ulna_tensor *shape = emit_concat(
        e, 0, ULNA_TENSORS(EMIT_INTEGERS(e, 1), emit_dims(e, n->in[1], 0, 2), EMIT_INTEGERS(e, -1)));
    return spatial(n, format, &ulna_op_depthwise_convolution2d,
                   &(ulna_convolution_params){window_of(n, format), ULNA_NO_CLAMP},
                   ULNA_TENSORS(n->in[0], emit_reshape(e, n->in[1], shape)));
}

/* Inputs: the output's shape, a filter [window..., outputs, inputs], x. */
static ulna_tensor *transposed_convolution(graphdef_node *n)
{
    ulna_emitter *e = n->e;
    const data_layout format = layout_of(n, n->row->axes);
    const int leading = format.channels_first ? 2 : 1;
    const int first = emit_count(e, n->in[0]) == format.axes ? 0 : leading;
    return spatial(n, format,
                   format.axes == 3 ? &ulna_op_transpose_convolution3d : &ulna_op_transpose_convolution2d,
                   &(ulna_transpose_convolution_params){{window_of(n, format), ULNA_NO_CLAMP}},
                   ULNA_TENSORS(n->in[2], emit_move_axis(e, n->in[1], format.axes + 2, format.axes, 0), NULL,
                                emit_slice(e, n->in[0], 0, first, first + format.axes)));
}

static ulna_tensor *pool(graphdef_node *n)
{
    const data_layout format = layout_of(n, n->row->axes);
    ulna_pooling_params params = {n->row->variant, {1, 1, 1}, window_of(n, format), .clamp = ULNA_NO_CLAMP};
    read_spatial(n, format, "ksize", 1, 1, params.size);
    return spatial(n, format, format.axes == 3 ? &ulna_op_pooling3d : &ulna_op_pooling2d, &params, n->in, 1);
}

/* In training mode the batch's own mean and variance are used; Keras's instance normalization relies on it.
 */
static ulna_tensor *batch_normalization(graphdef_node *n)
{
    ulna_emitter *e = n->e;
    const data_layout format = layout_of(n, 2);
    ulna_tensor *x = n->in[0], *mean = n->in[3], *variance = n->in[4];
    if (graphdef_bool(n, "is_training", true)) {
        const int64_t *others =
            format.channels_first ? (const int64_t[]){0, 2, 3, 4} : (const int64_t[]){0, 1, 2, 3};
        ulna_tensor *axes = emit_integers(e, others, (size_t)format.axes + 1);
        mean = emit_reduce(e, ULNA_REDUCE_MEAN, x, axes, true);
        variance = emit_reduce(e, ULNA_REDUCE_MEAN, emit_binary(e, ULNA_BINARY_SQUARED_DIFFERENCE, x, mean),
                               axes, false);
        mean = emit_to_vector(e, mean);
    }
    return spatial(n, format, &ulna_op_batch_normalization,
                   &(ulna_batch_normalization_params){graphdef_float(n, "epsilon", 1e-4f)},
                   ULNA_TENSORS(x, n->in[1], n->in[2], mean, variance));
}

/* Inputs: x, mean, variance, offset, scale. */
static ulna_tensor *global_batch_normalization(graphdef_node *n)
{
    ulna_tensor *scale = graphdef_bool(n, "scale_after_normalization", true)
                             ? n->in[4]
                             : emit_fill(n->e, n->in[4]->type, 1, emit_shape(n->e, n->in[4]));
    return emit(n->e, &ulna_op_batch_normalization,
                &(ulna_batch_normalization_params){graphdef_float(n, "variance_epsilon", 0)},
                ULNA_TENSORS(n->in[0], scale, n->in[3], n->in[1], n->in[2]));
}

static ulna_tensor *local_normalization(graphdef_node *n)
{
    const ulna_local_normalization_params params = {
        emit_int32(n->e, 2 * (int64_t)graphdef_int(n, "depth_radius", 5) + 1), graphdef_float(n, "bias", 1),
        graphdef_float(n, "alpha", 1), graphdef_float(n, "beta", 0.5f)};
    return emit(n->e, &ulna_op_local_normalization, &params, n->in, 1);
}

/* The variant is the method. Interpolation gives FP32, whatever it is given. */
static ulna_tensor *resize(graphdef_node *n)
{
    const bool nearest = n->row->variant == ULNA_RESIZE_NEAREST;
    const bool corners = graphdef_bool(n, "align_corners", false),
               centres = graphdef_bool(n, "half_pixel_centers", false);
    const ulna_coordinates centred =
        nearest ? ULNA_COORDINATES_HALF_PIXEL_FORWARD : ULNA_COORDINATES_HALF_PIXEL;
    const ulna_resize_params params = {
        .method = n->row->variant,
        .coordinates = corners   ? ULNA_COORDINATES_ALIGN_CORNERS
                       : centres ? centred
                                 : ULNA_COORDINATES_ASYMMETRIC,
        .nearest = corners ? ULNA_NEAREST_HALF_UP : ULNA_NEAREST_FLOOR,
        .cubic_a = centres ? -0.5f : -0.75f,
        .exclude_outside = centres && n->row->variant == ULNA_RESIZE_CUBIC,
    };
    return emit(n->e, &ulna_op_resize, &params,
                ULNA_TENSORS(nearest ? n->in[0] : emit_cast(n->e, n->in[0], ULNA_FLOAT32), n->in[1]));
}

static ulna_tensor *move_blocks(graphdef_node *n)
{
    return spatial(n, layout_of(n, 2), n->row->layer, &(ulna_block_params){graphdef_int(n, "block_size", 0)},
                   n->in, 1);
}

/* Inputs: boxes, scores, the most to keep, the overlap that is too much, from version 3 the least score. */
static ulna_tensor *non_max_suppression(graphdef_node *n)
{
    ulna_emitter *e = n->e;
    ulna_tensor *padded = emit_tensor(e, EMIT_PLAIN(ULNA_INT32)), *count = emit_tensor(e, padded);
    emit_layer(e, &ulna_op_non_max_suppression, NULL, n->in, n->row->min_inputs, ULNA_TENSORS(padded, count));
    return emit_first_rows(e, padded, emit_to_vector(e, count));
}

#define POOLING_ATTRIBUTES "data_format ksize padding strides"
#define CONVOLUTION_ATTRIBUTES "data_format dilations padding strides"
#define BATCH_NORM_ATTRIBUTES "data_format epsilon exponential_avg_factor is_training"

const graphdef_operator graphdef_image[] = {
    {"AvgPool", pool, 1, .variant = ULNA_POOL_AVERAGE, .axes = 2, .attributes = POOLING_ATTRIBUTES},
    {"AvgPool3D", pool, 1, .variant = ULNA_POOL_AVERAGE, .axes = 3, .attributes = POOLING_ATTRIBUTES},
    {"BatchNormWithGlobalNormalization", global_batch_normalization, 5,
     .attributes = "scale_after_normalization variance_epsilon"},
    {"Conv2D", convolution, 2, .axes = 2,
     .attributes = CONVOLUTION_ATTRIBUTES " explicit_paddings use_cudnn_on_gpu"},
    {"Conv2DBackpropInput", transposed_convolution, 3, .axes = 2,
     .attributes = CONVOLUTION_ATTRIBUTES " explicit_paddings use_cudnn_on_gpu"},
    {"Conv3D", convolution, 2, .axes = 3, .attributes = CONVOLUTION_ATTRIBUTES},
    {"Conv3DBackpropInputV2", transposed_convolution, 3, .axes = 3, .attributes = CONVOLUTION_ATTRIBUTES},
    {"DepthToSpace", move_blocks, 1, .layer = &ulna_op_depth_to_space,
     .attributes = "block_size data_format"},
    {"DepthwiseConv2dNative", depthwise_convolution, 2,
     .attributes = CONVOLUTION_ATTRIBUTES " explicit_paddings"},
    {"FusedBatchNorm", batch_normalization, 5, .attributes = BATCH_NORM_ATTRIBUTES},
    {"FusedBatchNormV2", batch_normalization, 5, .attributes = BATCH_NORM_ATTRIBUTES},
    {"FusedBatchNormV3", batch_normalization, 5, .attributes = BATCH_NORM_ATTRIBUTES},
    {"LRN", local_normalization, 1, .attributes = "alpha beta bias depth_radius"},
    {"MaxPool", pool, 1, .variant = ULNA_POOL_MAX, .axes = 2,
     .attributes = POOLING_ATTRIBUTES " explicit_paddings"},
    {"MaxPool3D", pool, 1, .variant = ULNA_POOL_MAX, .axes = 3, .attributes = POOLING_ATTRIBUTES},
    {"NonMaxSuppressionV2", non_max_suppression, 4},
    {"NonMaxSuppressionV3", non_max_suppression, 5},
    {"ResizeBicubic", resize, 2, .variant = ULNA_RESIZE_CUBIC,
     .attributes = "align_corners half_pixel_centers"},
    {"ResizeBilinear", resize, 2, .variant = ULNA_RESIZE_LINEAR,
     .attributes = "align_corners half_pixel_centers"},
    {"ResizeNearestNeighbor", resize, 2, .variant = ULNA_RESIZE_NEAREST,
     .attributes = "align_corners half_pixel_centers"},
    {"SpaceToDepth", move_blocks, 1, .layer = &ulna_op_space_to_depth,
     .attributes = "block_size data_format"},
    {0},
};
