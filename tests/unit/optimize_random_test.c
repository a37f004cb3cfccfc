/* Seeded random graphs give the same results optimized, in float and, bit for bit, quantized. */
#include <stdio.h>
#include <string.h>

#include "tests/unit/support/optimized.h"

enum { GRAPHS = 1500, MAX_STEPS = 14 };

/* Each turns two earlier tensors, `a` and `b`, of shape [2,4,4,4] into another. As the last three axes are
 * equally long, a wrong axis shows in the values, and any layer may follow any other. */
static const char *const any_type[] = {
    "nhwc(a)",
    "nchw(a)",
    "transpose(a, order=[0,2,1,3])",
    "identity(a)",
    "relu(a)",
    "clamp(a, a=-0.5, b=0.3)",
    "tanh(a)",
    "add(a, b)",
    "max(a, b)",
    "mul(a, sigmoid(b))",
    "mul(a, sigmoid(a))",
    "sub(a, mean(b, [2,3]))",
    "add(a, mean(b, [1]))",
    "add(a, mean(mean(b, [0], keep_dims=0), [0], keep_dims=0))",
    "add(a, gather(b, INT64[]{1}))",
    "softmax(a, axis=1)",
    "softmax(a, axis=-1)",
    "reverse(a, [1])",
    "gather(a, [1,1,3,0], axis=2)",
    "slice(concat(a, b, axis=1), [1], [8], [2], [1])",
    "slice(pad(a, [0,0,1,0,0,0,0,2]), [0,0,0,1], [2,4,4,5])",
    "reshape(transpose(reshape(a, [2,2,2,4,4]), order=[0,2,1,3,4]), [2,4,4,4])",
    "reshape(transpose(reshape(a, [2,4,16]), order=[0,2,1]), [2,4,4,4])",
    "tile(gather(transpose(reshape(a, [2,2,2,4,4]), order=[2,0,1,3,4]), INT64[]{1}), [1,2,1,1])",
    "squeeze(relu(unsqueeze(a, [2])), [2])",
    "reshape(reshape(a, [8,16]), shape(b)->INT64)",
    "nchw(pool(nhwc(pad(a, [0,0,0,0,1,1,1,1])), window=[3,3], algorithm=max))",
    "pool(pad(a, [0,0,1,0,0,1,0,0]), window=[2,2], algorithm=average)",
};

static const char *const floats[] = {
    "nchw(conv(nhwc(a), FP32[4,1,1,4], FP32[4]))",
    "nchw(conv(nhwc(a), FP32[4,3,3,1], padding=same))",
    "conv(pad(a, [0,0,1,0,1,0,0,0]), FP32[4,2,2,4])",
    "matmul(a, FP32[4,4])",
    "matmul(a, tanh(b))",
    "nchw(batch_normalization(nhwc(a), FP32[4], FP32[4], FP32[4], FP32[4]{1,2}))",
    "mul(a, FP32[4,1,1])",
    "add(FP32[4], a)",
    "sub(FP32[1,4,1,1], a)",
    "div(a, 2)",
    "reshape(tanh(squeeze(conv(reshape(a, [2,1,16,4]), FP32[4,1,1,4]), [1])), [2,4,4,4])",
    "mul(a, resize(mean(b, [1,2]), [4,4], method=cubic))",
    "min(a, 0.4)",
    "pow(tanh(a), 2)",
};

static const char *const quantized[] = {
    "nchw(conv(nhwc(a), INT8@0.004/0/0[4,1,1,4], INT32[4])->INT8@0.02/-7)",
    "conv(pad(a, [0,0,1,1,1,1,0,0]), INT8@0.004/0[4,3,3,1])->INT8@0.03/9",
    "matmul(a, INT8@0.004/0[4,4])",
    "relu(a)->INT8@0.01/-128",
    "quantize(dequantize(a)->FP32)->INT8@0.02/3",
    "mul(a, INT8@0.01/0[4,1,1])",
};

static void check_random_graphs(const char *type, const char *const *own, int own_count)
{
    for (int seed = 0; seed < GRAPHS; seed++) {
        test_seed((uint64_t)seed);
        char text[MAX_STEPS * 200];
        int length = sprintf(text, "t0: %s[2,4,4,4]; ", type);
        const int steps = test_between(2, MAX_STEPS);
        for (int step = 1; step <= steps; step++) {
            const int a = step - test_between(1, ULNA_MIN(step, 2)), b = test_between(0, step - 1);
            const char *form = test_between(0, 2) ? any_type[test_between(0, (int)ULNA_COUNT(any_type) - 1)]
                                                  : own[test_between(0, own_count - 1)];
            length += sprintf(text + length, "t%d = ", step);
            for (const char *c = form; *c; c++) {
                const bool is_operand =
                    (*c == 'a' || *c == 'b') && c > form && strchr("( ", c[-1]) && strchr(",)", c[1]);
                length += is_operand ? sprintf(text + length, "t%d", *c == 'a' ? a : b)
                                     : sprintf(text + length, "%c", *c);
            }
            length += sprintf(text + length, "; ");
        }
        sprintf(text + length, "> t%d, t%d", steps, test_between(steps / 2, steps));
        test_rewrites(&(test_rewrite){"a random graph", text}, 1);
    }
}

TEST(float_graphs_keep_their_results)
{
    check_random_graphs("FP32", floats, ULNA_COUNT(floats));
}

TEST(quantized_graphs_keep_their_bits)
{
    check_random_graphs("INT8@0.02/3", quantized, ULNA_COUNT(quantized));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(float_graphs_keep_their_results),
        cmocka_unit_test(quantized_graphs_keep_their_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
