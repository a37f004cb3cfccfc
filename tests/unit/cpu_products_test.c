/* The GEMM, depthwise and Winograd kernels and their drivers, against the reference. */
#include <string.h>

#include "backends/cpu/cpu.h"
#include "engine/graph/element.h"
#include "engine/layers/binary.h"
#include "engine/layers/convolution.h"
#include "engine/layers/matmul.h"
#include "engine/layers/recurrent.h"
#include "tests/unit/support/random_layers.h"
#include "tests/unit/support/test.h"

/* INT8 weights are symmetric and per channel, -128 included. UINT8 ones have any zero point. */
static ulna_tensor *weights(ulna_graph *graph, ulna_type type, const ulna_shape *shape, int axis)
{
    ulna_tensor *w = test_noise(graph, type, shape);
    if (type == ULNA_INT8) {
        const size_t channels = (size_t)shape->dims[axis];
        float *scales = ulna_graph_array(graph, channels, sizeof(float));
        for (size_t i = 0; i < channels; i++)
            scales[i] = test_uniform(0.005F, 0.015F);
        w->quant = (ulna_quant){scales[0],     0,      axis,
                                (int)channels, scales, ulna_graph_array(graph, channels, sizeof(int32_t))};
    }
    /* As trained weights are: most near 0, and here and there a run of extreme ones. */
    if (type != ULNA_FLOAT32 && test_between(0, 1)) {
        for (size_t i = 0, extremes = 0; i < ulna_tensor_count(w); i++) {
            extremes = extremes ? extremes - 1 : test_between(0, 999) ? 0 : 3;
            const double near = w->quant.zero_point + test_between(-60, 60);
            ulna_set_number(type, w->data, i, extremes ? (i / 8 % 2 ? 255 : -128) : near);
        }
    }
    return w;
}

/* The output's scale suits the sum's spread, so that few results saturate; now and then nearly all do. */
static ulna_tensor *product(ulna_graph *graph, const ulna_op *op, const void *params, ulna_tensor *x,
                            const ulna_shape *filter)
{
    const int axis = op == &ulna_op_depthwise_convolution2d ? 3 : 0;
    ulna_tensor *w = weights(graph, x->type, filter, axis);
    ulna_tensor *bias = test_between(0, 3)
                            ? test_noise(graph, x->type == ULNA_FLOAT32 ? ULNA_FLOAT32 : ULNA_INT32,
                                         SHAPE(filter->dims[axis]))
                            : NULL;
    const float terms = (float)ulna_tensor_count(w) / (float)filter->dims[axis];
    /* Float sums stay near 1, so that a clamp does not hide how large they were. */
    for (size_t i = 0; w->type == ULNA_FLOAT32 && i < ulna_tensor_count(w); i++)
        ((float *)w->data)[i] *= 3 / sqrtf(terms);
    const float scale =
        ulna_scale_of(x, 0) * (x->type == ULNA_UINT8 ? sqrtf(terms) + terms / 4 : sqrtf(terms));
    return test_encode(test_layer(graph, op, params, ULNA_TENSORS(x, w, bias)),
                       test_between(0, 15) ? scale : scale / 1000);
}

static ulna_convolution_params any_window(int32_t max_stride, int32_t max_dilation)
{
    ulna_convolution_params params = {ULNA_PLAIN_WINDOW, test_clamp()};
    params.window.padding = (ulna_padding)test_between(0, 2);
    for (int i = 0; i < 4; i++) {
        params.window.stride[i / 2] = test_between(1, max_stride);
        params.window.dilation[i / 2] = test_between(0, 2) ? 1 : test_between(1, max_dilation);
        params.window.pad[i] = params.window.padding ? 0 : test_between(0, 1) * test_between(0, 4);
    }
    return params;
}

static ulna_tensor *image(ulna_graph *graph, ulna_type type, int32_t side, int64_t channels)
{
    return test_input(graph, type,
                      SHAPE(test_between(1, 2), test_between(1, side), test_between(1, side), channels));
}

static ulna_tensor *maybe_add(ulna_graph *graph, ulna_tensor *x)
{
    if (!x || test_between(0, 1))
        return x;
    ulna_tensor *other = test_input(graph, x->type, &x->shape);
    const bool swapped = test_between(0, 1);
    return test_encode(test_layer(graph, &ulna_op_binary,
                                  &(ulna_binary_params){ULNA_BINARY_ADD, test_clamp()},
                                  ULNA_TENSORS(swapped ? other : x, swapped ? x : other)),
                       ulna_scale_of(x, 0));
}

static ulna_tensor *maybe_activate(ulna_graph *graph, ulna_tensor *x)
{
    if (!x || test_between(0, 2))
        return x;
    if (x->type != ULNA_FLOAT32 && test_between(0, 1)) {
        ulna_tensor *gate = test_encode(
            test_layer(graph, &ulna_op_unary, &(ulna_unary_params){ULNA_UNARY_SIGMOID}, ULNA_TENSORS(x)),
            0.004F);
        return test_layer(graph, &ulna_op_binary, &(ulna_binary_params){ULNA_BINARY_MUL, ULNA_NO_CLAMP},
                          ULNA_TENSORS(x, gate));
    }
    return test_encode(
        test_layer(graph, &ulna_op_unary, &(ulna_unary_params){ULNA_UNARY_HARD_SWISH}, ULNA_TENSORS(x)),
        ulna_scale_of(x, 0));
}

static ulna_tensor *convolution(ulna_graph *graph, ulna_type type)
{
    const int64_t groups = test_between(0, 3) ? 1 : test_between(2, 3), channels = test_length(20);
    const ulna_convolution_params params = any_window(3, 3);
    ulna_tensor *x = image(graph, type, 12, groups * channels);
    return maybe_activate(graph, maybe_add(graph, product(graph, &ulna_op_convolution2d, &params, x,
                                                          SHAPE(groups * test_length(70), test_between(1, 4),
                                                                test_between(1, 4), channels))));
}

/* Rows so long that a band is fewer of them than lie between the taps. */
static ulna_tensor *wide_dilation(ulna_graph *graph, ulna_type type)
{
    const ulna_convolution_params params = {
        {{test_between(1, 2), 1}, {test_between(2, 7), test_between(1, 7)}, .padding = ULNA_PADDING_SAME},
        ULNA_NO_CLAMP};
    const int64_t channels = type == ULNA_FLOAT32 ? 200 : 700;
    return product(graph, &ulna_op_convolution2d, &params,
                   test_input(graph, type, SHAPE(1, test_between(5, 13), 40, channels)),
                   SHAPE(2, 3, 2, channels));
}

static ulna_tensor *fully_connected(ulna_graph *graph, ulna_type type)
{
    const int64_t depth = test_length(150);
    ulna_tensor *x = test_input(graph, type, SHAPE(test_length(40), depth));
    return maybe_activate(graph, maybe_add(graph, product(graph, &ulna_op_fully_connected,
                                                          &(ulna_fully_connected_params){false, test_clamp()},
                                                          x, SHAPE(test_length(200), depth))));
}

static ulna_tensor *integer_sums(ulna_graph *graph, ulna_type type)
{
    const int64_t depth = test_length(50);
    if (type == ULNA_FLOAT32)
        return NULL;
    ulna_tensor *x = test_input(graph, type, SHAPE(test_length(20), depth));
    ulna_tensor *y = product(graph, &ulna_op_fully_connected, NULL, x, SHAPE(test_length(100), depth));
    y->type = ULNA_INT32;
    y->quant = (ulna_quant){0};
    return y;
}

static ulna_tensor *winograd_of(ulna_graph *graph, ulna_type type, int32_t side, int64_t channels,
                                int64_t columns)
{
    const ulna_convolution_params params = any_window(1, 1);
    return maybe_activate(
        graph, maybe_add(graph, product(graph, &ulna_op_convolution2d, &params,
                                        image(graph, type, side, channels), SHAPE(columns, 3, 3, channels))));
}

static ulna_tensor *many_tiles(ulna_graph *graph, ulna_type type)
{
    return type != ULNA_FLOAT32 ? NULL
                                : winograd_of(graph, type, 30, 8 + test_length(20), 8 + test_length(40));
}

static ulna_tensor *few_tiles(ulna_graph *graph, ulna_type type)
{
    return type != ULNA_FLOAT32 ? NULL
                                : winograd_of(graph, type, 8, 130 + test_length(9), 130 + test_length(9));
}

static ulna_tensor *many_integer_tiles(ulna_graph *graph, ulna_type type)
{
    return type == ULNA_FLOAT32 ? NULL
                                : winograd_of(graph, type, 18, 30 + test_length(20), 30 + test_length(20));
}

/* All weights are 127 and all inputs 255 steps from 0. With 115 channels the sum is just within what the
 * method can hold, and with 116 just past it. */
static ulna_tensor *largest_integer_sums(ulna_graph *graph, ulna_type type)
{
    const int64_t channels = type == ULNA_INT8 ? 115 : 116;
    if (type == ULNA_FLOAT32)
        return NULL;
    ulna_tensor *x = test_input(graph, ULNA_INT8, SHAPE(1, 14, 14, channels));
    x->quant.zero_point = INT8_MIN;
    x = test_layer(graph, &ulna_op_unary, &(ulna_unary_params){ULNA_UNARY_LINEAR, 0, 1e6F}, ULNA_TENSORS(x));
    ulna_tensor *y = product(graph, &ulna_op_convolution2d, NULL, x, SHAPE(48, 3, 3, channels));
    memset(y->producer->inputs[1]->data, INT8_MAX, ulna_tensor_bytes(y->producer->inputs[1]));
    y->quant = (ulna_quant){100, 0};
    return y;
}

static ulna_tensor *depthwise_of(ulna_graph *graph, ulna_tensor *x, int64_t multiplier)
{
    ulna_convolution_params params = any_window(2, 3);
    int64_t height = test_between(1, 6), width = test_between(1, 6);
    if (test_between(0, 3)) {
        height = test_between(0, 2) ? 3 : 5;
        width = height;
        params.window.stride[0] = params.window.stride[test_between(0, 2) > 0];
    }
    return x ? maybe_activate(graph, product(graph, &ulna_op_depthwise_convolution2d, &params, x,
                                             SHAPE(1, height, width, x->shape.dims[3] * multiplier)))
             : NULL;
}

static ulna_tensor *depthwise(ulna_graph *graph, ulna_type type)
{
    ulna_tensor *x = image(graph, type, 20, test_length(40));
    return depthwise_of(graph, x, test_between(0, 7) ? 1 : 5);
}

static ulna_tensor *multiplying_depthwise(ulna_graph *graph, ulna_type type)
{
    ulna_tensor *x = image(graph, type, 12, test_length(24));
    return depthwise_of(graph, x, test_between(2, 6));
}

/* Scales that are powers of two make many results ties; the finest take them past 16 bits. */
static ulna_tensor *with_ties(ulna_tensor *y)
{
    ulna_tensor *x = y->producer->inputs[0], *w = y->producer->inputs[1];
    w->quant = (ulna_quant){1, w->quant.zero_point};
    y->quant.scale = ldexpf(x->quant.scale, test_between(0, 2) ? test_between(5, 9) : test_between(-3, 1));
    return y;
}

static ulna_tensor *unclamped_block(ulna_graph *graph, ulna_type type)
{
    if (type == ULNA_FLOAT32)
        return NULL;
    const int32_t stride = test_between(1, 2);
    const ulna_convolution_params same = {{{stride, stride}, {1, 1}, .padding = ULNA_PADDING_SAME},
                                          ULNA_NO_CLAMP};
    const int64_t channels = test_between(1, 8), expanded = (int64_t)8 * test_between(1, 6);
    ulna_tensor *x = image(graph, type, 14, channels);
    x = with_ties(product(graph, &ulna_op_convolution2d, NULL, x, SHAPE(expanded, 1, 1, channels)));
    return with_ties(product(graph, &ulna_op_depthwise_convolution2d, &same, x, SHAPE(1, 3, 3, expanded)));
}

static ulna_tensor *block(ulna_graph *graph, ulna_type type)
{
    const ulna_convolution_params first = any_window(2, 1), last = {ULNA_PLAIN_WINDOW, test_clamp()};
    const int64_t channels = test_between(1, 7), expanded = test_length(50), size = test_between(1, 3);
    ulna_tensor *x = image(graph, type, 44, channels);
    if (test_between(0, 3))
        x = maybe_activate(
            graph, product(graph, &ulna_op_convolution2d, &first, x, SHAPE(expanded, size, size, channels)));
    x = depthwise_of(graph, x, 1);
    if (!x || !test_between(0, 3))
        return x;
    return maybe_activate(graph, maybe_add(graph, product(graph, &ulna_op_convolution2d, &last, x,
                                                          SHAPE(test_length(24), 1, 1, x->shape.dims[3]))));
}

/* The tensors between the layers are large enough for fusion to pay. */
static ulna_tensor *dense_block(ulna_graph *graph, ulna_type type)
{
    const ulna_convolution_params first = any_window(1, 1), middle = any_window(2, 2),
                                  last = {ULNA_PLAIN_WINDOW, test_clamp()};
    const int64_t channels = type == ULNA_FLOAT32 ? 7 : 28, size = test_between(1, 3);
    const bool projects = test_between(0, 1);
    const int32_t *stride = middle.window.stride;
    ulna_tensor *x = test_input(
        graph, type,
        SHAPE(2, (int64_t)stride[0] * test_between(42, 48), (int64_t)stride[1] * test_between(102, 108), 1));
    x = maybe_activate(
        graph, product(graph, &ulna_op_convolution2d, &first, x, SHAPE(channels, test_between(1, 2), 1, 1)));
    x = product(graph, &ulna_op_convolution2d, &middle, x,
                SHAPE(projects ? channels : 2, size, projects ? 1 : size, channels));
    if (x && projects)
        x = product(graph, &ulna_op_convolution2d, &last, maybe_activate(graph, x), SHAPE(3, 1, 1, channels));
    return maybe_activate(graph, maybe_add(graph, x));
}

static ulna_tensor *transposed(ulna_graph *graph, ulna_type type)
{
    const int64_t groups = test_between(1, 2), channels = test_length(12);
    const ulna_transpose_convolution_params params = {
        test_between(0, 3) ? any_window(3, 1) : any_window(1, 3), {test_between(0, 1), test_between(0, 1)}};
    const int32_t *stride = params.convolution.window.stride;
    ulna_tensor *x = image(graph, type, 9, groups * channels);
    return product(
        graph, &ulna_op_transpose_convolution2d, &params, x,
        SHAPE(groups * test_length(20), test_between(stride[0], 5), test_between(stride[1], 5), channels));
}

static ulna_tensor *matmul(ulna_graph *graph, ulna_type type)
{
    const ulna_batch_matmul_params params = {test_between(0, 1), test_between(0, 1)};
    const int64_t rows = test_length(30), depth = test_length(40), columns = test_length(90);
    ulna_tensor *a = test_input(
        graph, type, SHAPE(2, 1, params.transpose_a ? depth : rows, params.transpose_a ? rows : depth));
    ulna_tensor *b = test_input(graph, type,
                                SHAPE(test_between(1, 3), params.transpose_b ? columns : depth,
                                      params.transpose_b ? depth : columns));
    return test_encode(test_layer(graph, &ulna_op_batch_matmul, &params, ULNA_TENSORS(a, b)), 0.1F);
}

static ulna_tensor *recurrent(ulna_graph *graph, ulna_type type)
{
    const bool is_gru = type == ULNA_UINT8; /* and float */
    const ulna_recurrent_params shared = {
        test_between(0, 1), test_between(0, 1), 0, {ULNA_UNARY_SIGMOID}, {ULNA_UNARY_TANH}};
    const ulna_gru_params gru = {shared, test_between(0, 1)};
    const float gate_scale = type == ULNA_INT8 ? 1e-4F : 0;
    const ulna_lstm_params lstm = {shared,
                                   {ULNA_UNARY_TANH},
                                   .cell_clip = (float)test_between(0, 1),
                                   .gate_scales = {gate_scale, gate_scale, gate_scale, gate_scale}};
    const int64_t batch = test_between(1, 3), steps = test_between(1, 4), depth = test_length(30),
                  units = test_length(24), rows = (is_gru ? 3 : 4) * units;
    type = is_gru ? ULNA_FLOAT32 : type;
    ulna_tensor *inputs[] = {
        test_input(graph, type,
                   SHAPE(shared.time_major ? steps : batch, shared.time_major ? batch : steps, depth)),
        weights(graph, type, SHAPE(rows, depth), 0),
        weights(graph, type, SHAPE(rows, units), 0),
        test_between(0, 3) ? test_noise(graph, ULNA_FLOAT32, SHAPE(rows)) : NULL,
        test_between(0, 1) ? test_input(graph, type, SHAPE(batch, units)) : NULL,
        NULL,
        type == ULNA_FLOAT32 && test_between(0, 1)
            ? test_noise(graph, type, is_gru ? SHAPE(rows) : SHAPE(batch, units))
            : NULL,
    };
    ulna_tensor *outputs[] = {test_encode(ulna_graph_tensor(graph, "y", type), 0.01F), NULL,
                              ulna_graph_tensor(graph, "cell", type == ULNA_INT8 ? ULNA_INT16 : type)};
    outputs[1] = ulna_graph_tensor_like(graph, "hidden", outputs[0]);
    outputs[2]->quant.scale = type == ULNA_INT8 ? 0x1p-12F : 0;
    ulna_graph_layer(graph, NULL, is_gru ? &ulna_op_gru : &ulna_op_lstm, is_gru ? (const void *)&gru : &lstm,
                     inputs, ULNA_COUNT(inputs), outputs, is_gru ? 2 : 3);
    return outputs[0];
}

/* Only some sets of kernels have these, so the sweeps run where one of them does. */
static bool cpu_runs(const char *name)
{
    const char *kernels;
    for (size_t i = 0; ulna_cpu_backend(i, false, &kernels); i++)
        if (strcmp(kernels, name) == 0)
            return true;
    return false;
}

TEST(half_precision_convolutions_are_close)
{
    test_against_reference((test_sweep){convolution, 30, "gemm_f16", .fp16 = true});
    test_against_reference((test_sweep){fully_connected, 10, "gemm_f16", .fp16 = true});
    test_against_reference((test_sweep){depthwise, 40, "depthwise_f16", .fp16 = true});
    test_against_reference((test_sweep){block, 10, "+gemm_f16", .fp16 = true});
    test_against_reference((test_sweep){transposed, 10, "gemm_f16", .fp16 = true});
    test_against_reference((test_sweep){matmul, 20, "gemm_f16", .fp16 = true});
}

TEST(filters_with_small_pairs_match)
{
    if (!cpu_runs("avx2"))
        skip();
    test_against_reference((test_sweep){fully_connected, 20, "pairs", true});
}

TEST(integer_winograd_matches)
{
    if (!cpu_runs("avx2") && !(cpu_runs("neon") && sizeof(void *) == 8))
        skip();
    test_against_reference((test_sweep){many_integer_tiles, 10, "winograd_4x4_i8", true});
    test_against_reference((test_sweep){largest_integer_sums, 1, "winograd_4x4_i8", false});
}

SWEEP(recurrent_layers_match, recurrent, 25, "gemm_i8", true)
SWEEP(convolutions_match, convolution, 60, "gemm_i8", true)
SWEEP(fully_connected_layers_match, fully_connected, 60, "gemm_f32", true)
SWEEP(wide_dilations_match, wide_dilation, 4, "gemm_i8", true)
SWEEP(integer_sums_match, integer_sums, 15, "gemm_i8", true)
SWEEP(winograd_with_many_tiles_matches, many_tiles, 20, "winograd_4x4", true)
SWEEP(winograd_with_few_tiles_matches, few_tiles, 6, "winograd_2x2", true)
SWEEP(depthwise_convolutions_match, depthwise, 100, "depthwise_i8", true)
SWEEP(depth_multipliers_match, multiplying_depthwise, 20, "depthwise_i8")
SWEEP(fused_blocks_match, block, 50, "+gemm_i8", true)
SWEEP(fused_dense_blocks_match, dense_block, 4, "+gemm_i8", true)
SWEEP(ties_and_huge_steps_round_alike, unclamped_block, 40, "+gemm_i8", true)
SWEEP(transposed_convolutions_match, transposed, 50, "gemm_i8", true)
SWEEP(matrix_products_match, matmul, 40, "gemm_f32", false)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(half_precision_convolutions_are_close),
        cmocka_unit_test(integer_winograd_matches),
        cmocka_unit_test(filters_with_small_pairs_match),
        cmocka_unit_test(recurrent_layers_match),
        cmocka_unit_test(convolutions_match),
        cmocka_unit_test(fully_connected_layers_match),
        cmocka_unit_test(wide_dilations_match),
        cmocka_unit_test(integer_sums_match),
        cmocka_unit_test(winograd_with_many_tiles_matches),
        cmocka_unit_test(winograd_with_few_tiles_matches),
        cmocka_unit_test(depthwise_convolutions_match),
        cmocka_unit_test(depth_multipliers_match),
        cmocka_unit_test(fused_blocks_match),
        cmocka_unit_test(fused_dense_blocks_match),
        cmocka_unit_test(ties_and_huge_steps_round_alike),
        cmocka_unit_test(transposed_convolutions_match),
        cmocka_unit_test(matrix_products_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
