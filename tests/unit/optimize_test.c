/* The optimizer's contract: shapes, constants, dead layers and branches. */
#include <stdio.h>

#include "backends/reference/reference.h"
#include "engine/base/memory.h"
#include "engine/graph/element.h"
#include "tests/unit/support/optimized.h"

TEST(constants_fold)
{
    static const test_rewrite rows[] = {
        {"a chain of constants", "x: FP32[3]; > add(x, exp(mul(FP32[3], FP32[3])))", "add", 0, "add"},
        {"a constant output", "x: FP32[3]; > neg(FP32[2]), x", ""},
        {"several outputs", "x: FP32[2]; a, b = split(FP32[4]); > mul(add(x, a), b)", "add mul"},
        {"shape arithmetic", "x: FP32[2,3,4]; > reshape(x, concat(gather(shape(x)->INT64, [0]), [-1]))",
         "reshape", 0, "shape gather concat reshape"},
        {"the rank", "x: FP32[2,3]; > rank(exp(x))->INT32", ""},
        {"half weights", "x: FP32[1,4]; > dense(x, dequantize(FP16[2,4])->FP32)", "dense", 0, "dense"},
        {"quantized weights of a float layer",
         "x: FP32[1,4]; > dense(x, dequantize(INT8@0.01/0/0[2,4])->FP32)", "dense", 0, "dense"},
        {"an empty result", "x: FP32[3]; > concat(x, x, exp(FP32[0]))", "concat"},
    };
    test_rewrites(rows, ULNA_COUNT(rows));
}

static void expect_left(const char *formula, const char *kinds)
{
    ulna_graph *graph = test_formula(formula);
    assert_ok(test_optimize(graph));
    assert_string_equal(test_kinds_of(graph).text, kinds);
    ulna_graph_release(graph);
}

static void expect_refused(const char *formula, const char *words)
{
    ulna_graph *graph = test_formula(formula);
    assert_fails(test_optimize(graph), ULNA_INVALID, words);
    ulna_graph_release(graph);
}

TEST(only_a_live_fault_fails_the_model)
{
    expect_left("x: FP32[3]; bad = add(x, FP32[4]); unknown = stand_in(x); > exp(x)", "exp");
    expect_left("x: FP32[3]; > if(BOOL[]{1}, x, add(x, FP32[4]), {a: FP32; b: FP32; > exp(a)}, {a: FP32; b: "
                "FP32; > b})->FP32",
                "exp");
    expect_refused("x: FP32[3]; bad = add(x, FP32[4]); > exp(bad)", "layer 'bad'");
}

TEST(a_constant_that_cannot_be_computed_is_left_for_the_run)
{
    expect_left("x: INT64[1]; > add(x, div([1], [0]))", "div add");
}

TEST(what_follows_values_keeps_an_unknown_shape)
{
    ulna_graph *graph =
        test_formula("x: FP32[6]; s: INT64[2]; > exp(reshape(x, s)), exp(stand_in(x)), neg(x)");
    assert_ok(test_optimize(graph));
    assert_int_equal(graph->outputs.at[0].tensor->shape.rank, ULNA_UNKNOWN_RANK);
    assert_int_equal(graph->outputs.at[1].tensor->shape.rank, ULNA_UNKNOWN_RANK);
    assert_string_equal(ulna_shape_text(&graph->outputs.at[2].tensor->shape).text, "[6]");
    ulna_graph_release(graph);
}

TEST(a_known_condition_chooses_its_subgraph)
{
#define BRANCHES \
    "{a: FP32; > exp(a)}, {a: FP32; > if(BOOL[]{0}, a, {b: FP32; > b}, {b: FP32; > sin(b)})->FP32})->FP32"
    expect_left("x: FP32[3]; > if(BOOL[]{1}, x, " BRANCHES, "exp");
    expect_left("x: FP32[3]; > if(less(shape(x)->INT64, [2])->BOOL, x, " BRANCHES, "sin");
    expect_left("x: FP32[3]; c: BOOL[]; > if(c, x, " BRANCHES, "if");
    expect_refused("x: FP32[3]; > if(BOOL[2], x, " BRANCHES, "expected one truth value");
    expect_refused("x: FP32[3]; > if(BOOL[]{1}, x, x, " BRANCHES, "has 1 inputs, expected 2");
    expect_refused("x: INT32[3]; > if(BOOL[]{1}, x, " BRANCHES, "is FP32, expected INT32");
}

TEST(switches_kill_the_side_not_taken)
{
    expect_left("x: FP32[3]; f, t = switch(x, BOOL[]{1}); > merge(add(f, FP32[4]), exp(t))", "exp");
    expect_left("x: FP32[3]; f, t = switch(x, BOOL[]{0}); > merge(sin(f), exp(t))", "sin");
    expect_left("x: FP32[3]; c: BOOL[]; f, t = switch(x, c); > merge(sin(f), exp(t))",
                "switch sin exp merge");
    expect_left("x: FP32[3]; c: BOOL[]; f, t = switch(x, BOOL[]{1}); a, b = switch(f, c); > merge(merge(a, "
                "b), exp(t))",
                "exp");
    expect_left("x: FP32[3]; f, t = switch(2, BOOL[]{1}); > merge(sin(f), add(x, t))", "add");
    expect_refused("x: FP32[3]; f, t = switch(x, BOOL[]{1}); y = sin(f); > y", "output 'y' lies on a branch");
}

TEST(merge_gives_the_index_of_its_live_input)
{
    ulna_graph *graph = test_formula("x: INT32[3]; f, t = switch(x, BOOL[]{1}); y, i = merge(f, t); > y, i");
    assert_ok(test_optimize(graph));
    assert_ptr_equal(graph->outputs.at[0].tensor, graph->inputs.at[0].tensor);
    assert_int_equal(ulna_get_integer(ULNA_INT32, graph->outputs.at[1].tensor->data, 0), 1);
    ulna_graph_release(graph);
}

TEST(constants_are_freed_or_shared)
{
    ulna_graph *graph = test_formula(
        "x: FP32[4]; a = FP32[4]; b = FP32[2,2]; first = FP32[4]; > add(x, exp(a)), reshape(b, [4])");
    const ulna_tensor *a = graph->tensors[1], *b = graph->tensors[2];
    const void *shared = b->data;
    graph->inputs.at[0].initial = graph->tensors[3];
    assert_ok(test_optimize(graph));
    assert_null(a->blob);
    assert_ptr_equal(graph->outputs.at[1].tensor->data, shared);
    assert_non_null(graph->inputs.at[0].initial->data);
    ulna_graph_release(graph);
}

TEST(folding_keeps_to_its_budget)
{
    ulna_graph *graph =
        test_formula("x: FP32[1]; > broadcast(1, [100]), broadcast(2, [1000]), shape(x)->INT64");
    assert_ok(
        ulna_optimize(graph, &(ulna_optimize_options){ulna_reference_backend.evaluate, 400}, &test_error));
    assert_non_null(graph->outputs.at[0].tensor->data);
    assert_null(graph->outputs.at[1].tensor->data);
    assert_non_null(graph->outputs.at[2].tensor->data);
    ulna_graph_release(graph);
}

TEST(a_fused_layer_keeps_its_name)
{
    ulna_graph *graph =
        test_formula("x: FP32[1,4,4,2]; c = conv(x, FP32[3,1,1,2]); a = add(c, FP32[3]); r = relu(a); > r");
    assert_ok(test_optimize(graph));
    assert_string_equal(graph->first->name, "c");
    assert_string_equal(graph->first->outputs[0]->name, "r");
    ulna_graph_release(graph);
}

/* The work is counted in tensors made, as time is no measure for a test. */
TEST(work_grows_with_the_number_of_layers)
{
    enum { BLOCKS = 1000, LINE = 100 };
    char *text = ulna_malloc((size_t)(BLOCKS + 2) * LINE);
    assert_non_null(text);
    int length = sprintf(text, "x: FP32[1,2,3,3]; ");
    for (int i = 0; i < BLOCKS; i++)
        length += sprintf(text + length, "x = add(x, relu(nchw(conv(nhwc(x), FP32[2,1,1,2])))); ");
    sprintf(text + length, "> x");
    ulna_graph *graph = test_formula(text);
    ulna_free(text);
    const size_t before = graph->tensor_count;
    assert_ok(test_optimize(graph));
    size_t layers = 0;
    for (const ulna_layer *layer = graph->first; layer; layer = layer->next)
        layers++;
    assert_int_equal(layers, 2 * BLOCKS + 2);
    assert_in_range(graph->tensor_count, before, 3 * before);
    ulna_graph_release(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_fold),
        cmocka_unit_test(only_a_live_fault_fails_the_model),
        cmocka_unit_test(a_constant_that_cannot_be_computed_is_left_for_the_run),
        cmocka_unit_test(what_follows_values_keeps_an_unknown_shape),
        cmocka_unit_test(a_known_condition_chooses_its_subgraph),
        cmocka_unit_test(switches_kill_the_side_not_taken),
        cmocka_unit_test(merge_gives_the_index_of_its_live_input),
        cmocka_unit_test(constants_are_freed_or_shared),
        cmocka_unit_test(folding_keeps_to_its_budget),
        cmocka_unit_test(a_fused_layer_keeps_its_name),
        cmocka_unit_test(work_grows_with_the_number_of_layers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
