/* The passes that fold layers into a convolution, a product or a pooling. */
#include "tests/unit/support/optimized.h"

#define X "x: FP32[2,6,6,2]; "
#define CONV X "c = conv(x, FP32[3,3,3,2], FP32[3]); "
#define NORM(x) "batch_normalization(" x ", FP32[3], FP32[3], FP32[3], FP32[3]{0.5,1,2})"
#define Q "x: INT8@0.02/5[1,6,6,2]; "
#define QCONV(x) "conv(" x ", INT8@0.01/0/0[3,3,3,2], INT32[3])->INT8@0.05/-9"

TEST(channel_arithmetic_folds_into_weights)
{
    static const test_rewrite rows[] = {
        {"batch norm", CONV "> relu(" NORM("c") ")", "conv", 0, "conv"},
        {"all four operations", CONV "> sub(FP32[3], div(sub(mul(FP32[1,1,3], c), 0.5), FP32[3]{2,4,-3}))",
         "conv", 0, "conv"},
        {"depthwise", X "> add(mul(depthwise(x, FP32[1,3,3,4]), FP32[4]), FP32[4])", "depthwise", 0,
         "depthwise"},
        {"transposed", X "> mul(transpose_convolution2d(x, FP32[3,2,2,2], stride=[2,2]), FP32[3])",
         "transpose_convolution2d"},
        {"fully connected", X "> add(mul(dense(x, FP32[3,12]), FP32[1,3]), FP32[3], clamp=[0,1])", "dense", 0,
         "dense"},
        {"past the end of a 1-D convolution",
         "x: FP32[1,1,6,2]; > relu(" NORM("squeeze(conv(x, FP32[3,1,3,2]), [1])") ")", "conv squeeze", 0,
         "conv squeeze"},
        {"past a view that mixes channels", CONV "> mul(reshape(c, [8,12]), FP32[12])", "conv reshape mul"},
        {"not after an activation", CONV "> " NORM("relu(c)"), "conv mul add"},
        {"not with another reader", CONV "> mul(c, FP32[3]), c", "conv mul"},
        {"not along another axis", X "> mul(conv(x, FP32[4,3,3,2]), FP32[4,1])", "conv mul"},
        {"not when it widens the result", X "> mul(conv(x, FP32[1,3,3,2]), FP32[3])", "conv mul"},
        {"not when it adds an axis", CONV "> add(c, FP32[1,1,1,1,3])", "conv add"},
        {"not as a divisor", CONV "> div(1, add(c, 99))", "conv div"},
        {"not a mask", CONV "> mul(c, -1e37)", "conv mul"},
        {"not into weights that vary", X "w: FP32[3,3,3,2]; > mul(conv(x, w), FP32[3])", "conv mul"},
        {"shared weights stay intact", X "w = FP32[3,3,3,2]; > mul(conv(x, w), FP32[3]), conv(neg(x), w)",
         "conv neg conv"},
        {"not quantized", Q "> mul(" QCONV("x") ", INT8@0.01/0[3])", "conv mul"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

#define OTHER "conv(x, FP32[3,3,3,2], FP32[3])"

TEST(parallel_products_merge)
{
    static const test_rewrite rows[] = {
        {"three branches", CONV "> relu(add(add(c, " NORM(OTHER) "), conv(x, FP32[3,3,3,2])))", "conv", 0,
         "conv"},
        {"depthwise", X "> add(depthwise(x, FP32[1,3,3,4]), depthwise(x, FP32[1,3,3,4], FP32[4]))",
         "depthwise", 0, "depthwise"},
        {"fully connected", X "> add(dense(x, FP32[3,12]), dense(x, FP32[3,12]))", "dense", 0, "dense"},
        {"not a difference", CONV "> sub(c, " OTHER ")", "conv conv sub"},
        {"not of other inputs", CONV "> add(c, conv(exp(x), FP32[3,3,3,2]))", "conv exp conv add"},
        {"not after an activation", CONV "> add(relu(c), relu(" OTHER "))", "conv conv add"},
        {"not with another reader", CONV "> add(c, " OTHER "), c", "conv conv add"},
        {"not with another window",
         X "> add(conv(x, FP32[3,3,3,2], pad=[2,0,0,0]), conv(x, FP32[3,3,3,2], pad=[0,2,0,0]))",
         "conv conv add"},
        {"not when one is broadcast", CONV "> add(c, conv(x, FP32[1,3,3,2]))", "conv conv add"},
        {"not weights that vary", CONV "w: FP32[3,3,3,2]; > add(c, conv(x, w))", "conv conv add"},
        {"not quantized", Q "> add(" QCONV("x") ", " QCONV("x") ")", "conv conv add"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

TEST(clamps_fuse)
{
    static const test_rewrite rows[] = {
        {"one after another", CONV "> clamp(relu(c), a=-1, b=0.5)", "conv", 0, "conv"},
        {"ranges apart", CONV "> clamp(relu(c), a=-2, b=-1)", "conv"},
        {"binary and pooling", X "> relu(add(x, exp(x))), relu(pool(x, window=[2,2]))", "exp add pool"},
        {"not with another reader", CONV "> relu(c), c", "conv clamp"},
        {"quantized", Q "> clamp(" QCONV("x") ", a=-0.33, b=1.27)", "conv"},
        {"not when it rescales", Q "> relu(" QCONV("x") ")->INT8@0.02/-128", "conv clamp"},
        {"one that the type makes needless", "x: UINT8@0.02/0[50]; > relu6(x)", ""},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

#define PAD(x) "pad(" x ", [0,0,1,0,1,1,0,0]"

TEST(neutral_pads_fold)
{
    static const test_rewrite rows[] = {
        {"into a convolution", X "> conv(" PAD("x") "), FP32[3,3,3,2], stride=[2,2])", "conv"},
        {"on top of SAME", X "> depthwise(" PAD("x") ", 0), FP32[1,5,5,2], padding=same, stride=[2,2])",
         "depthwise"},
        {"quantized", Q "> " QCONV(PAD("x") ")"), "conv"},
        {"ahead of the first transpose",
         "x: FP32[1,2,5,6]; > conv(nhwc(pad(x, [0,0,0,0,1,0,2,1])), FP32[3,3,3,2])", "transpose conv"},
        {"not a stored 0", Q "> " QCONV(PAD("x") ", INT8[]{0})"), "pad conv"},
        {"not another value", X "> conv(" PAD("x") ", 1), FP32[3,3,3,2])", "pad conv"},
        {"not a reflection", X "> conv(" PAD("x") ", mode=reflect), FP32[3,3,3,2])", "pad conv"},
        {"not of channels", X "> conv(pad(x, [0,0,1,1,1,1,0,1]), FP32[3,3,3,3])", "pad conv"},
        {"not a crop", X "> conv(pad(x, [0,0,-1,1,1,1,0,0]), FP32[3,3,3,2])", "pad conv"},
        {"into an average", X "> pool(" PAD("x") "), window=[3,3], algorithm=average)", "pool"},
        {"not one that skips its own",
         X "> pool(" PAD("x") "), window=[3,3], algorithm=average, pad=[1,1,0,0])", "pad pool"},
        {"not under ceiling",
         X "> pool(" PAD("x") "), window=[2,2], stride=[2,2], algorithm=average, rounding=ceiling)",
         "pad pool"},
        {"the lowest value into a maximum", X "> pool(" PAD("x") ", -inf), window=[2,2], algorithm=max)",
         "pool"},
        {"zeros after a relu", X "> pool(" PAD("relu(x)") "), window=[2,2], algorithm=max)", "clamp pool"},
        {"not zeros otherwise", X "> pool(" PAD("x") "), window=[2,2], algorithm=max)", "pad pool"},
        {"not whole windows", X "> pool(" PAD("x") ", -inf), window=[1,1], algorithm=max)", "pad pool"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

#define BATCHED(params, crops) \
    X "> batch_to_space(conv(space_to_batch(x, [2,3], [2,2,3,3]), FP32[3,3,3,2]" params "), [2,3], " crops ")"

TEST(batching_is_undone)
{
    static const test_rewrite rows[] = {
        {"dilation", BATCHED("", "[0,1,1,0]"), "conv", 0, "conv"},
        {"not with a stride", BATCHED(", stride=[2,1]", "[0,0,0,0]"), "space_to_batch conv batch_to_space"},
        {"not with padding", BATCHED(", padding=same", "[0,0,0,0]"), "space_to_batch conv batch_to_space"},
        {"not cropped past the pad", BATCHED("", "[3,0,0,0]"), "space_to_batch conv batch_to_space"},
        {"depth to space",
         "x: FP32[1,2,3,4]; > batch_to_space(transpose(x, order=[3,1,2,0]), [2,2], [0,0,0,0])",
         "depth_to_space"},
        {"not of more channels",
         "x: FP32[1,2,3,8]; > batch_to_space(transpose(x, order=[3,1,2,0]), [2,2], [0,0,0,0])",
         "transpose batch_to_space"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

TEST(products_take_their_best_form)
{
    static const test_rewrite rows[] = {
        {"a constant matrix and a bias", X "> relu(add(FP32[5], matmul(x, FP32[2,5])))", "dense", 0, "dense"},
        {"already transposed", X "> matmul(x, FP32[5,2], transpose_b=1)", "dense"},
        {"a vector", "x: FP32[2]; > matmul(x, FP32[2,5])", "dense"},
        {"a batch of one matrix", X "> matmul(x, FP32[1,2,5])", "dense"},
        {"not when that adds an axis", "x: FP32[3,2]; > matmul(x, FP32[1,2,5])", "matmul"},
        {"not a batch of matrices", X "> matmul(x, FP32[6,2,5])", "matmul"},
        {"not a transposed input", X "> matmul(x, FP32[6,5], transpose_a=1)", "matmul"},
        {"quantized by channel", Q "> matmul(x, INT8@0.01/0/1[2,5])->INT8@0.03/1", "dense"},
        {"a transposed operand", X "> matmul(x, transpose(x, order=[0,1,3,2]))", "matmul"},
        {"depthwise", X "> conv(relu(conv(x, FP32[3,1,1,2])), FP32[6,3,2,1])", "conv depthwise", 0,
         "conv depthwise"},
        {"depthwise, quantized", Q "> conv(x, INT8@0.01/0/0[4,3,2,1])->INT8@0.03/1", "depthwise"},
        {"two outputs for each channel", "x: FP32[2,5,5,9]; > depthwise(x, FP32[1,3,3,18], FP32[18])",
         "reshape tile reshape depthwise"},
        {"six, quantized", "x: INT8@0.02/5[1,5,5,8]; > depthwise(x, INT8@0.01/0/3[1,3,3,48])->INT8@0.03/1",
         "reshape tile reshape tile reshape depthwise"},
        {"not five", "x: FP32[1,5,5,8]; > depthwise(x, FP32[1,3,3,40])", "depthwise"},
        {"not of one channel", "x: FP32[1,5,5,1]; > conv(x, FP32[6,3,3,1])", "conv"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

#define HEADS                                                                             \
    "x: FP32[1,3,4]; d = dense(x, FP32[4,4], FP32[4], keep_dims=1); q = nhwc(reshape(d, " \
    "concat(shape(d)->INT64, [1]))); "

TEST(a_scale_travels_back_into_weights)
{
    static const test_rewrite rows[] = {
        {"attention", HEADS "> div(matmul(q, exp(x)), 8)", "dense reshape transpose exp matmul", 0,
         "dense shape concat reshape transpose exp matmul"},
        {"not when both sides need it", HEADS "> div(matmul(q, q, transpose_b=1), 8)",
         "dense reshape transpose matmul div"},
        {"not with another reader", HEADS "> mul(q, 3), d", "dense reshape mul transpose"},
        {"not past a clamp", X "> mul(matmul(dense(x, FP32[3,2], clamp=[0,1]), exp(FP32[2,3,3])), 3)",
         "dense matmul mul"},
        {"not a divisor", X "> div(3, dense(x, FP32[1,2]{0.1}, FP32[1]{2}))", "dense div"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

#define SMALL "x: FP32[1,3,3,32]; y: FP32[1,6,6,2]; "

TEST(pointwise_convolutions_run_before_upsampling)
{
    static const test_rewrite rows[] = {
        {"nearest", SMALL "> relu(conv(resize(x, [6,6], method=nearest), FP32[4,1,1,32], FP32[4]))",
         "conv resize"},
        {"linear", SMALL "> relu(conv(resize(x, [6,6], method=linear), FP32[4,1,1,32], FP32[4]))",
         "conv resize clamp"},
        {"one part of a concat",
         SMALL
         "> relu(conv(concat(y, resize(x, [6,6], method=linear), exp(y), axis=3), FP32[4,1,1,36], FP32[4]))",
         "exp conv resize concat conv add"},
        {"one of two parts", SMALL "> conv(concat(resize(x, [6,6]), y, axis=-1), FP32[4,1,1,34])",
         "conv resize conv add"},
        {"not a wider window", SMALL "> conv(resize(x, [6,6]), FP32[4,1,2,32])", "resize conv"},
        {"not with a stride", SMALL "> conv(resize(x, [6,6]), FP32[4,1,1,32], stride=[2,2])", "resize conv"},
        {"not with padding", SMALL "> conv(resize(x, [6,6]), FP32[4,1,1,32], pad=[0,0,0,1])", "resize conv"},
        {"not in groups", SMALL "> conv(concat(resize(x, [6,6]), y, axis=3), FP32[4,1,1,17])",
         "resize concat conv"},
        {"not when shrinking", SMALL "> conv(resize(x, [2,2]), FP32[4,1,1,32])", "resize conv"},
        {"not quantized",
         "x: INT8@0.01/0[1,3,3,32]; > conv(resize(x, [6,6], method=linear), INT8@0.002/0[4,1,1,32])",
         "resize conv"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

#define PIXELS "INT32[2,3]{0,1,2,0,5,-1}"

TEST(pointwise_convolutions_compute_only_the_pixels_gathered)
{
    static const test_rewrite rows[] = {
        {"two in a row",
         X "> gather_nd(conv(relu(conv(x, FP32[3,1,1,2], FP32[3])), FP32[4,1,1,3]), " PIXELS ")",
         "gather_nd dense dense"},
        {"quantized", Q "> gather_nd(conv(x, INT8@0.01/0/0[3,1,1,2], INT32[3])->INT8@0.02/1, " PIXELS ")",
         "gather_nd dense"},
        {"not a wider window", X "> gather_nd(conv(x, FP32[3,1,2,2]), " PIXELS ")", "conv gather_nd"},
        {"not single channels", X "> gather_nd(conv(x, FP32[3,1,1,2]), [0,1,2,1])", "conv gather_nd"},
        {"not with another reader", X "c = conv(x, FP32[3,1,1,2]); > gather_nd(c, " PIXELS "), c",
         "conv gather_nd"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

TEST(layers_that_a_backend_can_fuse_become_neighbours)
{
    static const test_rewrite rows[] = {
        {"a padded shortcut",
         X "c = conv(depthwise(x, FP32[1,1,1,2]), FP32[3,1,1,2]); > add(pad(x, [0,0,0,0,0,0,0,1]), c)",
         "pad depthwise conv add"},
        {"branches in turn", X "a = conv(x, FP32[3,1,1,2]); b = conv(x, FP32[4,1,1,2]); > tanh(a), exp(b)",
         "conv tanh conv exp"},
        {"not past another reader", CONV "e = exp(c); > add(e, c)", "conv exp add"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

TEST(products_that_share_a_matrix_still_do)
{
    ulna_graph *graph = test_formula("x: FP32[1,20]; w = FP32[20,20]; > matmul(tanh(matmul(x, w)), w)");
    assert_ok(test_optimize(graph));
    assert_string_equal(test_kinds_of(graph).text, "dense tanh dense");
    assert_ptr_equal(graph->first->inputs[1]->data, graph->last->inputs[1]->data);
    ulna_graph_release(graph);
}

#define DQ(x) "dequantize(" x ")->FP32"
#define TO_INT8(x) "quantize(" x ")->INT8@0.04/-3"
#define NCHW_CONV(weights, bias) \
    "x: INT8@0.02/5[1,2,5,5]; c = nchw(conv(nhwc(" DQ("x") "), nhwc(" DQ(weights) "), " bias ")); "

TEST(qdq_becomes_quantized_layers)
{
    static const test_rewrite rows[] = {
        {"a convolution as ONNX has it",
         NCHW_CONV("INT8@0.01/0/0[3,2,3,3]", DQ("INT32@0.0002/0/0[3]")) "> " TO_INT8("relu(c)"),
         "transpose conv transpose", 1, "transpose conv transpose"},
        {"a float bias", NCHW_CONV("INT8@0.01/0[3,2,3,3]", "FP32[3]") "> " TO_INT8("c"),
         "transpose conv transpose", 1},
        {"a bias too large", NCHW_CONV("INT8@1e-12/0[3,2,3,3]", "FP32[3]") "> " TO_INT8("c"),
         "dequantize transpose conv quantize transpose"},
        {"scales along the inputs", NCHW_CONV("INT8@0.01/0/1[3,2,3,3]", "_") "> " TO_INT8("c"),
         "dequantize transpose conv quantize transpose"},
        {"a float result that is read too",
         Q "c = conv(" DQ("x") ", " DQ("INT8@0.01/0[3,1,1,2]") "); > " TO_INT8("c") ", c",
         "dequantize conv quantize"},
        {"depthwise",
         Q
         "> " TO_INT8("depthwise(" DQ("x") ", transpose(" DQ("INT8@0.01/0/0[2,1,3,3]") ", order=[1,2,3,0]))"),
         "depthwise", 1},
        {"weights through a reshape",
         Q "> " TO_INT8("conv(" DQ("x") ", reshape(" DQ("INT8@0.01/0/0[3,2]") ", [3,1,1,2]))"), "conv", 1},
        {"a product and its bias",
         Q "> " TO_INT8("add(matmul(" DQ("x") ", " DQ("INT8@0.01/0/1[2,4]") "), FP32[4])"), "dense", 1,
         "dense"},
        {"uint8 by int8",
         "x: UINT8@0.02/128[3,4]; > quantize(matmul(" DQ("x") ", " DQ("INT8@0.01/0[4,2]") "))->UINT8@0.05/99",
         "dense", 1},
        {"two activations", Q "f = " DQ("x") "; > " TO_INT8("matmul(f, f, transpose_b=1)"), "matmul", 1},
        {"binary", Q "y: INT8@0.01/0[2]; > " TO_INT8("add(" DQ("x") ", " DQ("y") ")"), "add", 1},
        {"not with a float operand", Q "> " TO_INT8("add(" DQ("x") ", FP32[2])"), "dequantize add quantize"},
        {"not between types", Q "y: UINT8@0.01/0[2]; > " TO_INT8("add(" DQ("x") ", " DQ("y") ")"),
         "dequantize dequantize add quantize"},
        {"unary, pooling, reduce and softmax",
         Q "f = " DQ("x") "; > " TO_INT8("tanh(f)") ", " TO_INT8(
             "pool(f, window=[2,2], algorithm=average)") ", " TO_INT8("mean(f, [1])") ", " TO_INT8("softmax("
                                                                                                   "f)"),
         "tanh pool reduce softmax", 1},
        {"resize and concat",
         Q "f = " DQ("x") "; > " TO_INT8("resize(f, [9,9], method=linear)") ", " TO_INT8("concat(f, f)"),
         "resize concat", 1},
        {"data movement",
         Q "a, b = split(pad(" DQ(
             "x") ", [0,0,1,1,0,0,0,0], 0), axis=1); > quantize(a)->INT8@0.02/5, " TO_INT8("b"),
         "pad split quantize"},
        {"not a pad of ones", Q "> " TO_INT8("pad(" DQ("x") ", [0,0,1,1,0,0,0,0], 1)"),
         "dequantize pad quantize"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(channel_arithmetic_folds_into_weights),
        cmocka_unit_test(parallel_products_merge),
        cmocka_unit_test(clamps_fuse),
        cmocka_unit_test(neutral_pads_fold),
        cmocka_unit_test(batching_is_undone),
        cmocka_unit_test(products_take_their_best_form),
        cmocka_unit_test(a_scale_travels_back_into_weights),
        cmocka_unit_test(pointwise_convolutions_run_before_upsampling),
        cmocka_unit_test(pointwise_convolutions_compute_only_the_pixels_gathered),
        cmocka_unit_test(layers_that_a_backend_can_fuse_become_neighbours),
        cmocka_unit_test(products_that_share_a_matrix_still_do),
        cmocka_unit_test(qdq_becomes_quantized_layers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
