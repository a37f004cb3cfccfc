/* The CPU backend's kernels for transformers and their masks, against the reference. */
#include <stdio.h>
#include <string.h>

#include "engine/layers/attention.h"
#include "engine/layers/binary.h"
#include "engine/layers/compressed.h"
#include "tests/unit/support/random_layers.h"
#include "tests/unit/support/test.h"

static ulna_tensor *attention(ulna_graph *graph, ulna_type type)
{
    (void)type;
    ulna_attention_params params = {test_uniform(-1, 4), test_between(0, 1)};
    for (size_t i = 0; i <= ULNA_ATTENDED; i++)
        params.interleaved[i] = test_between(0, 1) && !(i == ULNA_KEYS && params.keys_last);
    const int64_t batch = test_between(1, 2), heads = test_between(1, 3), rows = test_length(110),
                  keys = test_length(90), depth = test_length(20), width = test_length(40);
    const int64_t matrices[3][2] = {
        {rows, depth}, {params.keys_last ? depth : keys, params.keys_last ? keys : depth}, {keys, width}};
    ulna_tensor *inputs[ULNA_SCORE_BIAS + 1] = {NULL};
    for (size_t i = ULNA_QUERIES; i <= ULNA_VALUES; i++)
        inputs[i] = test_input(graph, ULNA_FLOAT32,
                               params.interleaved[i] ? SHAPE(batch, matrices[i][0], heads, matrices[i][1])
                                                     : SHAPE(batch, heads, matrices[i][0], matrices[i][1]));
    if (test_between(0, 2)) {
        const ulna_shape biases[] = {*SHAPE(keys), *SHAPE(rows, keys), *SHAPE(batch, 1, 1, keys),
                                     *SHAPE(heads, rows, keys), *SHAPE(batch, heads, rows, keys)};
        inputs[ULNA_SCORE_BIAS] = test_input(graph, ULNA_FLOAT32, &biases[test_between(0, 4)]);
    }
    return test_layer(graph, &ulna_op_attention, &params, inputs, ULNA_COUNT(inputs));
}

static ulna_tensor *narrow(ulna_graph *graph, ulna_type type)
{
    (void)type;
    const ulna_narrow_params params = {2 << test_between(0, 2), test_between(0, 1)};
    const int64_t outputs = test_length(100), depth = test_length(90),
                  bytes = params.quantizes_input ? 2 * params.bits * test_between(1, 3) : test_length(16),
                  block = bytes * 8 / params.bits, blocks = (depth + block - 1) / block;
    ulna_tensor *x =
        test_input(graph, ULNA_FLOAT32, SHAPE(test_between(0, 9) ? test_length(20) : 530, depth));
    ulna_tensor *weights = test_noise(graph, ULNA_UINT8, SHAPE(outputs, blocks, bytes));
    ulna_tensor *scales = test_noise(graph, ULNA_FLOAT32, SHAPE(outputs, blocks));
    ulna_tensor *zero_points =
        test_between(0, 1) ? test_noise(graph, ULNA_FLOAT32, SHAPE(outputs, blocks)) : NULL;
    ulna_tensor *bias = test_between(0, 1) ? test_noise(graph, ULNA_FLOAT32, SHAPE(outputs)) : NULL;
    ulna_tensor *y = test_layer(graph, &ulna_op_narrow_fully_connected, &params,
                                ULNA_TENSORS(x, weights, scales, zero_points, bias));
    if (test_between(0, 1))
        return y;
    return test_layer(graph, &ulna_op_binary, &(ulna_binary_params){ULNA_BINARY_ADD, ULNA_NO_CLAMP},
                      ULNA_TENSORS(y, test_input(graph, ULNA_FLOAT32, &y->shape)));
}

static ulna_tensor *dynamic_quantization(ulna_graph *graph, ulna_type type)
{
    (void)type;
    const ulna_dynamic_quantize_params params = {.by_row = test_between(0, 1)};
    ulna_tensor *x =
        test_input(graph, ULNA_FLOAT32,
                   test_between(0, 1) ? SHAPE(test_length(3)) : SHAPE(test_length(200), test_length(300)));
    ulna_tensor *outputs[] = {ulna_graph_tensor(graph, "y", ULNA_UINT8),
                              ulna_graph_tensor(graph, "scale", ULNA_FLOAT32),
                              ulna_graph_tensor(graph, "zero", ULNA_UINT8)};
    ulna_graph_layer(graph, NULL, &ulna_op_dynamic_quantize, &params, &x, 1, outputs, ULNA_COUNT(outputs));
    return outputs[test_between(0, 1) ? 0 : test_between(1, 2)];
}

SWEEP(attention_matches, attention, 12, "attention_f32", true)
SWEEP(narrow_weights_match, narrow, 25, "narrow_i8", true)
SWEEP(dynamic_quantization_matches, dynamic_quantization, 20, "dynamic_quantize", true)

TEST(dequantized_sums_match)
{
    test_formula_against_reference("x: UINT8[2,35,70]; z: UINT8[]; s: FP32[]; r: FP32[2,35,600];"
                                   "> add(r, dynamic_fully_connected(x, INT8@1/0[600,70], INT32[600], "
                                   "FP32[600], z, s, FP32[600])->FP32)",
                                   "gemm_i8");
    test_formula_against_reference(
        "x: UINT8[2,350,70]; z: UINT8[2,350,1]; s: FP32[2,350,1];"
        "> dynamic_fully_connected(x, INT8@1/0[90,70], INT32[90], FP32[90], z, s, FP32[90])->FP32",
        "gemm_i8");
    test_formula_against_reference(
        "x: UINT8[3,9]; z: UINT8[]; s: FP32[];"
        "> relu(dynamic_fully_connected(x, UINT8@1/77[5,9], INT32[5], FP32[5], z, s)->FP32)",
        "gemm_i8");
    test_formula_against_reference(
        "s: INT32[9,1536]; > gelu(dequantize_sums(s, INT32[1536], FP32[1536], FP32[1536])->FP32)",
        "dequantize_sums");
    test_formula_against_reference("s: INT32[3,50,37]; > dequantize_sums(s, INT32[50,1], 0.5)->FP32",
                                   "dequantize_sums");
}

static const char *const types[] = {"BOOL", "UINT8", "INT8", "INT32", "INT64", "FP32", "INT16"};

TEST(casts_match)
{
    for (size_t i = 0; i < ULNA_COUNT(types) * ULNA_COUNT(types); i++) {
        char text[128];
        snprintf(text, sizeof text, "x: %s[3,333]; > cast(x)->%s", types[i / ULNA_COUNT(types)],
                 types[i % ULNA_COUNT(types)]);
        test_formula_against_reference(text, "");
    }
    static const char *const factors[] = {"300", "7e4", "5e9", "2e19"}; /* past each range */
    for (size_t i = 0; i < 4 * ULNA_COUNT(types); i++) {
        char text[128];
        snprintf(text, sizeof text, "x: FP32[999]; > cast(mul(x, %s))->%s", factors[i % 4], types[i / 4]);
        test_formula_against_reference(text, "");
    }
}

TEST(comparisons_and_integer_arithmetic_match)
{
    static const ulna_binary_function arithmetic[] = {
        ULNA_BINARY_ADD, ULNA_BINARY_SUB,     ULNA_BINARY_MUL,    ULNA_BINARY_MAX,
        ULNA_BINARY_MIN, ULNA_BINARY_BIT_AND, ULNA_BINARY_BIT_OR, ULNA_BINARY_BIT_XOR};
    for (size_t type = 1; type + 1 < ULNA_COUNT(types); type++) {
        char text[128];
        for (int function = ULNA_BINARY_EQUAL; function <= ULNA_BINARY_GREATER_EQUAL; function++) {
            snprintf(text, sizeof text, "x: %s[2,1,77]; y: %s[60,1]; > %s(x, y)->BOOL", types[type],
                     types[type], ulna_binary_words[function]);
            test_formula_against_reference(text, "binary_typed");
        }
        for (size_t i = 0; i < ULNA_COUNT(arithmetic) && strcmp(types[type], "FP32") != 0; i++) {
            snprintf(text, sizeof text, "x: %s[2,1,77]; y: %s[9,1]; > %s(x, y)", types[type], types[type],
                     ulna_binary_words[arithmetic[i]]);
            test_formula_against_reference(text, "binary");
        }
    }
    test_formula_against_reference("x: BOOL[9,70]; y: BOOL[70]; > not(xor(and(x, y), or(x, BOOL[9,1])))",
                                   "binary_typed");
}

TEST(selects_match)
{
    for (size_t i = 0; i < ULNA_COUNT(types); i++) {
        char text[128];
        snprintf(text, sizeof text, "c: BOOL[40,1,70]; x: %s[3,70]; y: %s[40,1,1]; > select(c, x, y)->%s",
                 types[i], types[i], types[i]);
        test_formula_against_reference(text, "select");
    }
}

SWEEP(attention_in_halves_is_close, attention, 12, "attention_f16", .fp16 = true)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attention_in_halves_is_close),
        cmocka_unit_test(attention_matches),
        cmocka_unit_test(narrow_weights_match),
        cmocka_unit_test(dynamic_quantization_matches),
        cmocka_unit_test(dequantized_sums_match),
        cmocka_unit_test(casts_match),
        cmocka_unit_test(comparisons_and_integer_arithmetic_match),
        cmocka_unit_test(selects_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
