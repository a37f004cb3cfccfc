/* Transposes are pushed and cancelled, so that an NCHW network runs as NHWC. */
#include "tests/unit/support/optimized.h"

/* A convolution as importers wrap it gives `a`, [2,4,5,6]; what a row makes of that goes into another. */
#define FIRST "x: FP32[2,3,5,6]; a = nchw(conv(nhwc(x), FP32[4,1,1,3])); "
#define SECOND "b = nchw(conv(nhwc(x), FP32[4,3,3,3], padding=same)); "
#define LAST(x, channels) "> nchw(conv(nhwc(" x "), FP32[2,1,1," #channels "]))"
#define ENDS(kinds) "transpose conv " kinds " conv transpose"
#define AT_LOAD_TOO(kinds) kinds, 0, kinds

TEST(transposes_merge)
{
    static const test_rewrite rows[] = {
        {"an inverse pair", "x: FP32[2,3,4,5]; > exp(nchw(nhwc(x)))", AT_LOAD_TOO("exp")},
        {"two others", "x: FP32[2,3,4,5]; > nhwc(nhwc(x))", "transpose"},
        {"an inverse by parameter", "x: FP32[2,3,4,5]; > nhwc(nhwc(x), inverse=1)", ""},
        {"reversed twice", "x: FP32[2,3,4]; > transpose(transpose(x))", ""},
        {"around a reshape", "x: FP32[2,3,4,5]; > transpose(reshape(nchw(x), [2,5,12]), order=[0,2,1])",
         "reshape"},
        {"a detector's head",
         "x: FP32[1,4,5,6]; > transpose(reshape(nchw(x), [1,2,3,4,5]), order=[0,1,3,4,2])",
         "reshape transpose reshape"},
        {"not around one that cuts across", "x: FP32[2,3]; > transpose(reshape(transpose(x), [2,3]))",
         "transpose reshape transpose"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

TEST(transposes_pass_through_layers)
{
    static const test_rewrite rows[] = {
        {"unary and conversions", FIRST LAST("cast(cast(tanh(a))->FP16)->FP32", 4),
         AT_LOAD_TOO(ENDS("tanh cast cast"))},
        {"quantize", FIRST LAST("dequantize(quantize(a)->INT8@0.5/0)->FP32", 4),
         AT_LOAD_TOO(ENDS("quantize dequantize"))},
        {"a bias and a scale", FIRST LAST("relu(add(mul(a, FP32[1,4,1,1]), FP32[4,1,1]))", 4),
         AT_LOAD_TOO("transpose conv conv transpose")},
        {"constants of lower rank", FIRST LAST("prelu(sub(FP32[6], a), FP32[5,1])", 4),
         AT_LOAD_TOO(ENDS("sub prelu"))},
        {"two branches", FIRST SECOND LAST("add(a, b)", 4), AT_LOAD_TOO(ENDS("conv add"))},
        {"fan-out", FIRST LAST("mul(sin(a), nchw(pool(nhwc(a))))", 4), AT_LOAD_TOO(ENDS("sin pool mul"))},
        {"select", FIRST LAST("select(less(a, 0)->BOOL, a, FP32[4,1,1])->FP32", 4), ENDS("less select")},
        {"concat", FIRST SECOND LAST("concat(a, b, FP32[2,1,5,6], axis=-3)", 9),
         AT_LOAD_TOO(ENDS("conv concat"))},
        {"split", FIRST "p, q = split(a, [1,3], axis=1); " LAST("mul(p, q)", 3),
         AT_LOAD_TOO(ENDS("split mul"))},
        {"slices", FIRST LAST("slice(slice(a, [0,1], [2,3]), [4], [0], [-2], [-1])", 2),
         AT_LOAD_TOO(ENDS("slice slice"))},
        {"pad", FIRST LAST("pad(a, [0,0,1,0,2,1,0,3], mode=edge)", 5), AT_LOAD_TOO(ENDS("pad"))},
        {"tile and reverse", FIRST LAST("reverse(tile(a, [1,2,1,3]), [2])", 8),
         AT_LOAD_TOO(ENDS("tile reverse"))},
        {"gather", FIRST LAST("gather(a, [3,0,0], axis=1)", 3), AT_LOAD_TOO(ENDS("gather"))},
        {"a mean that is kept", FIRST LAST("mul(a, sigmoid(mean(a, [2,3])))", 4),
         AT_LOAD_TOO(ENDS("reduce sigmoid mul"))},
        {"a mean that is dropped", FIRST "> mean(a, [-1,2], keep_dims=0)",
         AT_LOAD_TOO("transpose conv reduce")},
        {"one axis dropped", FIRST "> mean(a, [2], keep_dims=0)", "transpose conv reduce transpose"},
        {"softmax and arg-max", FIRST "> arg_extreme(softmax(a, axis=1), axis=1)->INT64",
         AT_LOAD_TOO("transpose conv softmax arg_extreme")},
        {"a shape", FIRST LAST("add(a, broadcast(2, shape(a)->INT64))", 4), ENDS("add")},
        {"a squeeze and back",
         "x: FP32[2,3,1,6]; a = squeeze(nchw(conv(nhwc(x), FP32[4,1,1,3])), [2]); "
         "> conv(nhwc(unsqueeze(relu(add(a, FP32[4,1])), [2])), FP32[2,1,1,4])",
         "transpose conv conv"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

TEST(transposes_stay_where_they_are_cheapest)
{
    static const test_rewrite rows[] = {
        {"a residual from the input",
         "x: FP32[2,3,5,6]; a = nchw(conv(nhwc(x), FP32[3,1,1,3])); " LAST("add(x, a)", 3), ENDS("add")},
        {"a gate from a dense layer",
         FIRST "g = reshape(dense(mean(a, [2,3], keep_dims=0), FP32[4,4]), [2,4,1,1]); " LAST("mul(a, g)", 4),
         ENDS("reduce dense reshape mul")},
        {"a foreign operand at the end", FIRST "y: FP32[2,4,5,6]; > add(a, y)",
         "transpose conv transpose add"},
        {"an operand of higher rank", FIRST "> add(a, FP32[2,1,1,1,1])", "transpose conv transpose add"},
        {"a softmax along rows", FIRST "> softmax(a, axis=3)", "transpose conv transpose softmax"},
        {"a layer that grows", FIRST "> tile(a, [1,2,2,2])", "transpose conv transpose tile"},
        {"several readers at the end", FIRST "> exp(a), sin(a)", "transpose conv transpose exp sin"},
        {"a tensor that is an output too", FIRST "> exp(a), a", "transpose conv transpose exp"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

#define CONV1D(x)                                   \
    "transpose(squeeze(conv(unsqueeze(transpose(" x \
    ", order=[0,2,1]), [1]), FP32[3,1,3,3]), [1]), order=[0,2,1])"
#define CAUSAL(x) CONV1D("pad(" x ", [0,0,0,0,2,0])")

TEST(no_view_parts_one_dimensional_layers)
{
    static const test_rewrite rows[] = {
        {"a causal residual block", "x: FP32[2,3,9]; a = " CONV1D("x") "; > add(a, " CAUSAL("tanh(a)") ")",
         "unsqueeze transpose conv tanh conv add reshape transpose"},
        {"an operand that broadcasts", "x: FP32[2,3,9]; y: FP32[2,3,1]; > add(y, " CONV1D("x") ")"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

#define SHUFFLED "transpose(reshape(a, [2,2,2,5,6]), order=[0,2,1,3,4])"

TEST(channel_shuffles_lose_their_transposes)
{
    static const test_rewrite rows[] = {
        {"torchvision's", FIRST LAST("reshape(" SHUFFLED ", [2,4,5,6])", 4), ENDS("channel_shuffle")},
        {"uneven groups", "x: FP32[1,2,6]; > reshape(transpose(reshape(x, [2,2,3]), order=[0,2,1]), [1,2,6])",
         "channel_shuffle"},
        {"even and odd channels",
         FIRST "s = reshape(transpose(reshape(a, [4,2,30]), order=[1,0,2]), [2,-1,2,5,6]); " LAST(
             "sub(gather(s, INT64[]{0}), gather(s, INT64[]{1}))", 2),
         ENDS("slice slice sub")},
        {"not across axes", "x: FP32[4,6]; > reshape(transpose(reshape(x, [2,2,6]), order=[0,2,1]), [4,6])",
         "reshape transpose reshape"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

#define GROUPED(shape, more)                                                                     \
    "reshape(transpose(group_normalization(transpose(reshape(a, " shape "), order=[0,2,1])" more \
    "), order=[0,2,1]), [2,4,5,6])"

TEST(group_normalizations_lose_their_transposes)
{
    static const test_rewrite rows[] = {
        {"PyTorch's",
         FIRST LAST(
             "add(mul(" GROUPED("[2,2,60]", ", FP32[2]{1,1}, FP32[2]{0,0}") ", FP32[4,1,1]), FP32[4,1,1])",
             4),
         ENDS("group_normalization")},
        {"one group", FIRST LAST(GROUPED("[2,1,120]", ""), 4), ENDS("group_normalization")},
        {"not with a scale for each group", "a: FP32[2,4,5,6]; > " GROUPED("[2,2,60]", ", FP32[2]{1,2}"),
         "reshape transpose group_normalization transpose reshape"},
        {"not with parts of channels", "a: FP32[2,4,5,6]; > " GROUPED("[2,3,40]", ""),
         "reshape transpose group_normalization transpose reshape"},
        {"not across images", "a: FP32[2,4,5,6]; > " GROUPED("[1,2,120]", ""),
         "reshape transpose group_normalization transpose reshape"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transposes_merge),
        cmocka_unit_test(transposes_pass_through_layers),
        cmocka_unit_test(transposes_stay_where_they_are_cheapest),
        cmocka_unit_test(no_view_parts_one_dimensional_layers),
        cmocka_unit_test(channel_shuffles_lose_their_transposes),
        cmocka_unit_test(group_normalizations_lose_their_transposes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
