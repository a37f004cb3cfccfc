/* What networks spend their time in: convolutions, pooling, normalization and resizing. */
#include <string.h>

#include "engine/import/tflite/flexbuffer.h"
#include "engine/import/tflite/operator.h"
#include "engine/layers/convolution.h"
#include "engine/layers/movement.h"
#include "engine/layers/normalize.h"
#include "engine/layers/pooling.h"
#include "engine/layers/resize.h"

/* Options of windows start with the padding and the strides. Each pair or triple ends with width, height. */
static void read_spatial(flat_table options, int field, int axes, int32_t absent, int32_t *values)
{
    values[0] = flat_int(options, field, absent);
    values[axes - 1] = flat_int(options, field + axes - 2, absent);
    values[axes - 2] = flat_int(options, field + axes - 1, absent);
}

static ulna_status read_window(tflite_operator *op, int axes, ulna_window *window)
{
    enum { SAME, VALID };
    const uint8_t padding = flat_byte(op->options, 0, SAME);
    if (padding > VALID)
        return tflite_unsupported(op, "with an unknown kind of padding");
    *window = (ulna_window)ULNA_PLAIN_WINDOW;
    window->padding = padding == SAME ? ULNA_PADDING_SAME : ULNA_PADDING_EXPLICIT;
    read_spatial(op->options, 1, axes, 0, window->stride);
    return ULNA_OK;
}

/* After the strides come a depthwise convolution's multiplier, the activation and the dilations. */
static ulna_status read_convolution(tflite_operator *op, int axes, bool has_dilation,
                                    ulna_convolution_params *params)
{
    ULNA_TRY(read_window(op, axes, &params->window));
    const int activation = 1 + axes + (op->row->layer == &ulna_op_depthwise_convolution2d ? 1 : 0);
    if (has_dilation)
        read_spatial(op->options, activation + 1, axes, 1, params->window.dilation);
    return tflite_fused_clamp(op, activation, &params->clamp);
}

static ulna_tensor *reorder(tflite_operator *op, ulna_tensor *weights, ulna_axes order)
{
    return tflite_step(op, &ulna_op_transpose, &(ulna_transpose_params){order}, ULNA_TENSORS(weights));
}

static ulna_status lower_convolution(tflite_operator *op)
{
    const bool is_3d = op->row->layer == &ulna_op_convolution3d;
    ulna_convolution_params params;
    ULNA_TRY(read_convolution(op, is_3d ? 3 : 2, true, &params));
    tflite_dequantize_weights(op, 1);
    if (is_3d)
        op->in[1] = reorder(op, op->in[1], (ulna_axes){5, {4, 0, 1, 2, 3}});
    return tflite_finish(op, op->row->layer, &params, op->in, 3);
}

/* Inputs: the output's shape, weights, x, bias. */
static ulna_status lower_transpose_convolution(tflite_operator *op)
{
    const bool is_3d = op->row->layer == &ulna_op_transpose_convolution3d;
    ulna_transpose_convolution_params params = {0};
    ULNA_TRY(read_convolution(op, is_3d ? 3 : 2, is_3d, &params.convolution));
    tflite_dequantize_weights(op, 1);
    if (is_3d)
        op->in[1] = reorder(op, op->in[1], (ulna_axes){5, {3, 0, 1, 2, 4}});
    return tflite_finish(op, op->row->layer, &params,
                         ULNA_TENSORS(op->in[2], op->in[1], op->in[3], op->in[0]));
}

/* MediaPipe's. Its options are a C struct. */
static ulna_status lower_transpose_convolution_with_bias(tflite_operator *op)
{
    enum { SAME = 1, VALID };
    struct {
        int32_t padding, stride_width, stride_height;
    } options;
    const flat_vector bytes = tflite_custom_options(op);
    if (bytes.count < sizeof options)
        return ulna_fail(op->err, ULNA_INVALID, "its options have %zu bytes, expected %zu", bytes.count,
                         sizeof options);
    memcpy(&options, bytes.items, sizeof options);
    if (options.padding != SAME && options.padding != VALID)
        return tflite_unsupported(op, "with an unknown kind of padding");
    for (size_t i = sizeof options; i < bytes.count; i++)
        if (bytes.items[i])
            return tflite_unsupported(op, "with unknown options after its strides");
    const ulna_window window = {.stride = {options.stride_height, options.stride_width, 1},
                                .dilation = {1, 1, 1},
                                .padding =
                                    options.padding == SAME ? ULNA_PADDING_SAME : ULNA_PADDING_EXPLICIT};
    tflite_dequantize_weights(op, 1);
    return tflite_finish(op, &ulna_op_transpose_convolution2d,
                         &(ulna_transpose_convolution_params){{window, ULNA_NO_CLAMP}}, op->in, 3);
}

/* To the layer, 0 would mean the whole axis. */
static ulna_status finish_pooling(tflite_operator *op, const ulna_pooling_params *params, int axes)
{
    for (int i = 0; i < axes; i++)
        if (params->size[i] < 1 || params->window.stride[i] < 1)
            return ulna_fail(op->err, ULNA_INVALID,
                             "its window is %d with a stride of %d, expected positive ones", params->size[i],
                             params->window.stride[i]);
    return tflite_finish(op, axes == 3 ? &ulna_op_pooling3d : &ulna_op_pooling2d, params, op->in, 1);
}

static ulna_status lower_pooling(tflite_operator *op)
{
    enum { WINDOW = 3, ACTIVATION = 5 };
    ulna_pooling_params params = {op->row->variant};
    ULNA_TRY(read_window(op, 2, &params.window));
    read_spatial(op->options, WINDOW, 2, 0, params.size);
    ULNA_TRY(tflite_fused_clamp(op, ACTIVATION, &params.clamp));
    return finish_pooling(op, &params, 2);
}

/* The options are TensorFlow's attributes. */
static ulna_status lower_pooling3d(tflite_operator *op)
{
    static const char keys[] = "data_format padding ksize strides T";
    flex_value options;
    ULNA_TRY(tflite_flex_options(op, keys, &options));
    ulna_pooling_params params = {op->row->variant, .window = ULNA_PLAIN_WINDOW, .clamp = ULNA_NO_CLAMP};
    if (flex_is_text(flex_member(options, "data_format"), "NCDHW"))
        return tflite_unsupported(op, "with channels first");
    if (flex_is_text(flex_member(options, "padding"), "SAME"))
        params.window.padding = ULNA_PADDING_SAME;
    else if (!flex_is_text(flex_member(options, "padding"), "VALID"))
        return tflite_unsupported(op, "with an unknown kind of padding");
    for (size_t i = 0; i < 3; i++) {
        params.size[i] = flex_integer(flex_item(flex_member(options, "ksize"), i + 1), 0);
        params.window.stride[i] = flex_integer(flex_item(flex_member(options, "strides"), i + 1), 0);
    }
    return finish_pooling(op, &params, 3);
}

static ulna_status lower_softmax(tflite_operator *op)
{
    const bool log = op->row->variant;
    const ulna_softmax_params params = {.axis = -1, .beta = log ? 1 : flat_float(op->options, 0), .log = log};
    return tflite_finish(op, &ulna_op_softmax, &params, op->in, 1);
}

static ulna_status lower_l2_normalization(tflite_operator *op)
{
    if (flat_byte(op->options, 0, 0))
        return tflite_unsupported(op, "with a fused activation");
    return tflite_finish(op, &ulna_op_l2_normalization, &(ulna_l2_normalization_params){-1, 1e-6F}, op->in,
                         1);
}

static ulna_status lower_local_normalization(tflite_operator *op)
{
    const int32_t radius = flat_int(op->options, 0, 0);
    if (radius < 0 || radius >= INT32_MAX / 2)
        return ulna_fail(op->err, ULNA_INVALID, "its radius %d is out of range", radius);
    const ulna_local_normalization_params params = {.size = 2 * radius + 1,
                                                    .k = flat_float(op->options, 1),
                                                    .alpha = flat_float(op->options, 2),
                                                    .beta = flat_float(op->options, 3)};
    return tflite_finish(op, &ulna_op_local_normalization, &params, op->in, 1);
}

static ulna_status lower_resize(tflite_operator *op)
{
    ulna_resize_params params = {.method = op->row->variant};
    const bool is_linear = params.method == ULNA_RESIZE_LINEAR;
    const bool align_corners = flat_byte(op->options, is_linear ? 2 : 0, false);
    const bool half_pixel = flat_byte(op->options, is_linear ? 3 : 1, false);
    if (align_corners && half_pixel)
        return tflite_unsupported(op, "with both aligned corners and half-pixel centres");
    if (align_corners) {
        params.coordinates = ULNA_COORDINATES_ALIGN_CORNERS;
        params.nearest = ULNA_NEAREST_HALF_UP;
    } else if (half_pixel) {
        params.coordinates = is_linear ? ULNA_COORDINATES_HALF_PIXEL : ULNA_COORDINATES_HALF_PIXEL_FORWARD;
    }
    return tflite_finish(op, &ulna_op_resize, &params, op->in, 2);
}

const tflite_row tflite_network_rows[] = {
    {"CONV_2D", lower_convolution, .inputs = {2, 3}, .options = "Conv2D", .layer = &ulna_op_convolution2d},
    {"DEPTHWISE_CONV_2D", lower_convolution, .inputs = {2, 3}, .options = "DepthwiseConv2D",
     .layer = &ulna_op_depthwise_convolution2d},
    {"CONV_3D", lower_convolution, .inputs = {2, 3}, .options = "Conv3D", .layer = &ulna_op_convolution3d},
    {"TRANSPOSE_CONV", lower_transpose_convolution, .inputs = {3, 4}, .options = "TransposeConv",
     .layer = &ulna_op_transpose_convolution2d},
    {"CONV_3D_TRANSPOSE", lower_transpose_convolution, .inputs = {3, 4}, .options = "Conv3D",
     .layer = &ulna_op_transpose_convolution3d},
    {"Convolution2DTransposeBias", lower_transpose_convolution_with_bias, .inputs = {3, 3},
     .is_custom = true},
    {"AVERAGE_POOL_2D", lower_pooling, .inputs = {1, 1}, .options = "Pool2D", .variant = ULNA_POOL_AVERAGE},
    {"MAX_POOL_2D", lower_pooling, .inputs = {1, 1}, .options = "Pool2D", .variant = ULNA_POOL_MAX},
    {"L2_POOL_2D", lower_pooling, .inputs = {1, 1}, .options = "Pool2D", .variant = ULNA_POOL_L2},
    {"AveragePool3D", lower_pooling3d, .inputs = {1, 1}, .is_custom = true, .variant = ULNA_POOL_AVERAGE},
    {"MaxPool3D", lower_pooling3d, .inputs = {1, 1}, .is_custom = true, .variant = ULNA_POOL_MAX},
    {"SOFTMAX", lower_softmax, .inputs = {1, 1}, .options = "Softmax"},
    {"LOG_SOFTMAX", lower_softmax, .inputs = {1, 1}, .variant = true},
    {"L2_NORMALIZATION", lower_l2_normalization, .inputs = {1, 1}, .options = "L2Norm"},
    {"LOCAL_RESPONSE_NORMALIZATION", lower_local_normalization, .inputs = {1, 1},
     .options = "LocalResponseNormalization"},
    {"RESIZE_BILINEAR", lower_resize, .inputs = {2, 2}, .options = "ResizeBilinear",
     .variant = ULNA_RESIZE_LINEAR},
    {"RESIZE_NEAREST_NEIGHBOR", lower_resize, .inputs = {2, 2}, .options = "ResizeNearestNeighbor",
     .variant = ULNA_RESIZE_NEAREST},
    {NULL},
};
