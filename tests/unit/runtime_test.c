/* Plans, the arena, the runner and the profile. */
#include <stdlib.h>
#include <string.h>

#include "engine/base/memory.h"
#include "engine/graph/element.h"
#include "engine/runtime/arena.h"
#include "engine/runtime/backends.h"
#include "engine/runtime/planner.h"
#include "engine/runtime/profile.h"
#include "tests/unit/support/formula.h"
#include "tests/unit/support/random_layers.h"
#include "tests/unit/support/test.h"

typedef struct {
    ulna_model *model;
    ulna_runner *runner;
    ulna_tensor inputs[2];
    const ulna_tensor *outputs;
} fixture;

static ulna_status load_graph(ulna_graph *graph, size_t max_bytes, fixture *f)
{
    ulna_load_options options = {.max_bytes = max_bytes};
    assert_ok(ulna_backends_open(&(ulna_backend_settings){0}, &options.backends, &test_error));
    *f = (fixture){.runner = ulna_runner_create()};
    return ulna_model_from_graph(graph, NULL, &options, &f->model, &test_error);
}

/* The first input's first axis is made free if asked. */
static fixture load(const char *formula, bool with_free_axis)
{
    ulna_graph *graph = test_formula(formula);
    if (with_free_axis) {
        graph->inputs.at[0].declared.dims[0] = ULNA_FREE_AXIS;
        for (size_t i = 0; i < graph->tensor_count; i++)
            if (!graph->tensors[i]->data)
                graph->tensors[i]->shape = ULNA_UNKNOWN_SHAPE;
    }
    fixture f;
    assert_ok(load_graph(graph, 0, &f));
    return f;
}

/* The values go round until the tensor is full. */
static void feed(fixture *f, size_t index, ulna_type type, const ulna_shape *shape, const double *values,
                 size_t count)
{
    ulna_tensor *input = &f->inputs[index];
    ulna_free(input->data);
    *input = (ulna_tensor){.type = type, .shape = *shape};
    assert_ok(ulna_tensor_allocate(input, &test_error));
    for (size_t i = 0; i < ulna_tensor_count(input); i++)
        ulna_set_number(type, input->data, i, values[i % count]);
}

#define VALUES(...) (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double)

static ulna_status run(fixture *f, const ulna_run_options *options)
{
    return ulna_run(f->runner, f->model, f->inputs, options, &f->outputs, &test_error);
}

static void expect(const ulna_tensor *output, const char *shape, const double *values, size_t count)
{
    assert_string_equal(ulna_shape_text(&output->shape).text, shape);
    for (size_t i = 0; i < ulna_tensor_count(output); i++)
        assert_float_equal(ulna_get_number(output->type, output->data, i), (values[i % count]), 0);
}

static void unload(fixture *f)
{
    ulna_runner_free(f->runner);
    ulna_model_release(f->model);
    ulna_free(f->inputs[0].data);
    ulna_free(f->inputs[1].data);
}

TEST(buffers_that_live_together_never_overlap)
{
    static ulna_arena_block buffers[700];
    for (uint64_t seed = 0; seed < 60; seed++) {
        test_seed(seed);
        const size_t count = (size_t)test_between(1, ULNA_COUNT(buffers));
        for (size_t i = 0, step = 0; i < count; i++, step += (size_t)test_between(0, 1))
            buffers[i] =
                (ulna_arena_block){(uint64_t)test_between(0, 5000), step,
                                   step + (size_t)test_between(0, test_between(0, 9) && seed % 4 ? 3 : 2000)};
        uint64_t size;
        assert_ok(ulna_arena_plan(buffers, count, &size, &test_error));
        for (const ulna_arena_block *a = buffers; a < buffers + count; a++) {
            assert_true(a->offset % ULNA_ALIGNMENT == 0 && a->offset + a->size <= size);
            for (const ulna_arena_block *b = a + 1; b < buffers + count && b->first <= a->last; b++)
                if (a->size && b->size && a->offset < b->offset + b->size && b->offset < a->offset + a->size)
                    fail_msg("seed %d: buffers %td and %td overlap", (int)seed, a - buffers, b - buffers);
        }
    }
}

TEST(a_chain_needs_room_for_two_neighbours)
{
    ulna_arena_block chain[] = {{640, 0, 1}, {1280, 1, 2}, {320, 2, 3}, {1280, 3, 4}};
    uint64_t size;
    assert_ok(ulna_arena_plan(chain, ULNA_COUNT(chain), &size, &test_error));
    assert_int_equal(size, 1280 + 640);
}

TEST(a_step_does_not_overwrite_what_is_read_later)
{
    fixture f = load("x: FP32[2,3]; a = add(x, x); b = square(reshape(a, [6])); > b, neg(a), x", false);
    feed(&f, 0, ULNA_FLOAT32, SHAPE(2, 3), VALUES(1, 2, 3));
    assert_ok(run(&f, NULL));
    expect(&f.outputs[0], "[6]", VALUES(4, 16, 36));
    expect(&f.outputs[1], "[2, 3]", VALUES(-2, -4, -6));
    expect(&f.outputs[2], "[2, 3]", VALUES(1, 2, 3));
    unload(&f);
}

TEST(a_residual_that_is_also_the_input_is_not_overwritten)
{
    /* Each pixel is the sum of the three above, at and below it, plus itself. */
    fixture f = load(
        "x: FP32[1,9000,1,1]; a = abs(x); > add(conv(a, FP32[1,3,1,1]{1,1,1}, pad=[1,1,0,0]), a)", false);
    feed(&f, 0, ULNA_FLOAT32, SHAPE(1, 9000, 1, 1), VALUES(1));
    assert_ok(run(&f, NULL));
    for (size_t i = 0; i < 9000; i++)
        assert_float_equal(((const float *)f.outputs[0].data)[i], (i % 8999 ? 4 : 3), 0);
    unload(&f);
}

TEST(each_shape_gets_its_plan_also_after_eviction)
{
    fixture f = load("x: FP32[1,2]; > fully_connected(x, FP32[3,2]{1,0,0,1,1,1})", true);
    assert_string_equal(ulna_shape_text(&ulna_model_describe(f.model)->outputs[0].shape).text, "[-1, 3]");
    for (int64_t i = 0; i < 4 * (int64_t)ULNA_MAX_PLANS_OF_A_GRAPH; i++) {
        const int64_t rows = i * 7 % (ULNA_MAX_PLANS_OF_A_GRAPH + 4);
        feed(&f, 0, ULNA_FLOAT32, SHAPE(rows, 2), VALUES(3, 4));
        assert_ok(run(&f, NULL));
        expect(&f.outputs[0], ulna_shape_text(SHAPE(rows, 3)).text, VALUES(3, 4, 7));
    }
    feed(&f, 0, ULNA_FLOAT32, SHAPE(2, 5), VALUES(0));
    assert_fails(run(&f, NULL), ULNA_INVALID, "input 'x' is FP32 [2, 5], expected FP32 [-1, 2]");
    unload(&f);
}

TEST(shapes_follow_values)
{
    fixture f = load("x: FP32[6]; s: INT64[2]; > transpose(reshape(neg(x), s), order=[1,0])", false);
    feed(&f, 0, ULNA_FLOAT32, SHAPE(6), VALUES(1, 2, 3, 4, 5, 6));
    for (int round = 0; round < 2; round++) {
        feed(&f, 1, ULNA_INT64, SHAPE(2), VALUES(2, 3));
        assert_ok(run(&f, NULL));
        expect(&f.outputs[0], "[3, 2]", VALUES(-1, -4, -2, -5, -3, -6));
        feed(&f, 1, ULNA_INT64, SHAPE(2), VALUES(4, 4));
        assert_fails(run(&f, NULL), ULNA_INVALID, "reshape");
        feed(&f, 1, ULNA_INT64, SHAPE(2), VALUES(3, -1));
        assert_ok(run(&f, NULL));
        expect(&f.outputs[0], "[2, 3]", VALUES(-1, -3, -5, -2, -4, -6));
    }
    unload(&f);
}

TEST(a_loop_may_change_its_shapes)
{
    fixture f =
        load("x: FP32[1]; > while(x, {v: FP32[1]; > less(reduce(v, function=sum), 20)->BOOL}, {v: FP32[1]; > "
             "concat(v, v, axis=0)})",
             false);
    feed(&f, 0, ULNA_FLOAT32, SHAPE(1), VALUES(3));
    assert_ok(run(&f, NULL));
    expect(&f.outputs[0], "[8]", VALUES(3));
    feed(&f, 0, ULNA_FLOAT32, SHAPE(1), VALUES(30));
    assert_ok(run(&f, NULL));
    expect(&f.outputs[0], "[1]", VALUES(30));
    unload(&f);
}

TEST(an_endless_loop_is_stopped)
{
    fixture f =
        load("x: FP32[1]; > while(x, {v: FP32[1]; > less(v, 1)->BOOL}, {v: FP32[1]; > neg(v)})", false);
    feed(&f, 0, ULNA_FLOAT32, SHAPE(1), VALUES(0));
    assert_fails(run(&f, &(ulna_run_options){.deadline_ns = ulna_now_ns() + 1000000}), ULNA_DEADLINE,
                 "deadline");
    atomic_bool cancel = true;
    assert_fails(run(&f, &(ulna_run_options){.cancel = &cancel}), ULNA_CANCELLED, "cancelled");
    unload(&f);
}

TEST(state_is_carried_only_within_a_sequence)
{
    ulna_graph *graph = test_formula("x: FP32[1]; total: FP32[1]; > total, add(total, x)");
    graph->inputs.at[1].initial = ulna_graph_constant(graph, "", ULNA_FLOAT32, SHAPE(1), &(float){10});
    graph->state_count = 1;
    fixture f;
    assert_ok(load_graph(graph, 0, &f));
    feed(&f, 0, ULNA_FLOAT32, SHAPE(1), VALUES(1));
    ulna_state sequence = {0};
    for (int i = 0; i < 3; i++) {
        assert_ok(run(&f, &(ulna_run_options){.state = &sequence}));
        expect(&f.outputs[0], "[1]", VALUES(10 + i));
        assert_ok(run(&f, NULL));
        expect(&f.outputs[0], "[1]", VALUES(10));
    }
    ulna_state_reset(&sequence);
    unload(&f);
}

TEST(a_model_past_its_memory_limit_is_refused)
{
    fixture f;
    assert_fails(load_graph(test_formula("x: FP32[1]; > broadcast(x, [1000,1000])"), 1 << 20, &f),
                 ULNA_TOO_LARGE, "arena of 4000000 bytes");
    unload(&f);
}

TEST(the_stages_of_a_run_share_the_memory_limit)
{
    fixture f;
    assert_ok(load_graph(test_formula("x: FP32[1]; s: INT64[1]; > broadcast(x, s), broadcast(x, [150000])"),
                         1 << 20, &f));
    feed(&f, 0, ULNA_FLOAT32, SHAPE(1), VALUES(0));
    feed(&f, 1, ULNA_INT64, SHAPE(1), VALUES(120000));
    assert_fails(run(&f, NULL), ULNA_TOO_LARGE, "2 stages together");
    feed(&f, 1, ULNA_INT64, SHAPE(1), VALUES(1000));
    assert_ok(run(&f, NULL));
    unload(&f);
}

TEST(a_profile_sums_runs_and_shows_the_latest_shapes)
{
    fixture f = load("x: FP32[1,2]; y = fully_connected(x, FP32[3,2]); > softmax(y)", true);
    ulna_profile *profile = ulna_profile_create();
    for (int64_t rows = 1; rows <= 5; rows++) {
        feed(&f, 0, ULNA_FLOAT32, SHAPE(rows, 2), VALUES(1));
        assert_ok(run(&f, NULL));
        assert_ok(ulna_profile_add(profile, ulna_runner_record(f.runner), &test_error));
    }
    unload(&f);
    cJSON *json = ulna_profile_json(profile, "m");
    const cJSON *layers = cJSON_GetObjectItem(json, "layers");
    char *inputs = cJSON_PrintUnformatted(cJSON_GetObjectItem(layers->child, "inputs"));
    assert_int_equal(cJSON_GetObjectItem(json, "runs")->valueint, 5);
    assert_int_equal(cJSON_GetArraySize(layers), 2);
    assert_int_equal(cJSON_GetObjectItem(layers->child, "macs")->valueint, 5 * 2 * 3);
    assert_string_equal(inputs, "[[5,2]]");
    cJSON_free(inputs);
    cJSON_Delete(json);
    ulna_profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffers_that_live_together_never_overlap),
        cmocka_unit_test(a_chain_needs_room_for_two_neighbours),
        cmocka_unit_test(a_step_does_not_overwrite_what_is_read_later),
        cmocka_unit_test(a_residual_that_is_also_the_input_is_not_overwritten),
        cmocka_unit_test(each_shape_gets_its_plan_also_after_eviction),
        cmocka_unit_test(shapes_follow_values),
        cmocka_unit_test(a_loop_may_change_its_shapes),
        cmocka_unit_test(an_endless_loop_is_stopped),
        cmocka_unit_test(state_is_carried_only_within_a_sequence),
        cmocka_unit_test(a_model_past_its_memory_limit_is_refused),
        cmocka_unit_test(the_stages_of_a_run_share_the_memory_limit),
        cmocka_unit_test(a_profile_sums_runs_and_shows_the_latest_shapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
