/* A driver may fail any call. Each such failure must end that load or run alone, with a message, and leave
 * nothing of the device's behind. */
#include <stdlib.h>
#include <string.h>

#include "backends/opencl/api.h"
#include "engine/base/memory.h"
#include "engine/runtime/backends.h"
#include "engine/runtime/runner.h"
#include "tests/unit/support/formula.h"
#include "tests/unit/support/test.h"

static ulna_cl_functions real;
static int calls_left; /* the call that takes it to 0 fails */
static int buffers, kernels, events, queues;

static bool fails(cl_int *code)
{
    *code = --calls_left ? CL_SUCCESS : CL_OUT_OF_RESOURCES;
    return *code != CL_SUCCESS;
}

/* Each counts what it makes or releases. */
#define MAKER(name, type, count, parameters, arguments) \
    static type name parameters                         \
    {                                                   \
        if (fails(code))                                \
            return NULL;                                \
        (count)++;                                      \
        return real.name arguments;                     \
    }
#define CALL(name, made_events, parameters, arguments) \
    static cl_int name parameters                      \
    {                                                  \
        cl_int code;                                   \
        if (fails(&code))                              \
            return code;                               \
        events += (made_events);                       \
        return real.name arguments;                    \
    }
#define RELEASER(name, type, count) \
    static cl_int name(type object) \
    {                               \
        (count)--;                  \
        return real.name(object);   \
    }

// clang-format off
MAKER(CreateBuffer, cl_mem, buffers, (cl_context c, cl_mem_flags f, size_t n, void *p, cl_int *code), (c, f, n, p, code))
MAKER(CreateSubBuffer, cl_mem, buffers, (cl_mem m, cl_mem_flags f, cl_buffer_create_type t, const void *p, cl_int *code),
      (m, f, t, p, code))
MAKER(CreateKernel, cl_kernel, kernels, (cl_program p, const char *name, cl_int *code), (p, name, code))
MAKER(CreateCommandQueue, cl_command_queue, queues,
      (cl_context c, cl_device_id d, cl_command_queue_properties p, cl_int *code), (c, d, p, code))
MAKER(EnqueueMapBuffer, void *, events,
      (cl_command_queue q, cl_mem m, cl_bool b, cl_map_flags f, size_t at, size_t n, cl_uint k, const cl_event *w,
       cl_event *e, cl_int *code), (q, m, b, f, at, n, k, w, e, code))
CALL(EnqueueFillBuffer, 1,
     (cl_command_queue q, cl_mem m, const void *p, size_t size, size_t at, size_t n, cl_uint k, const cl_event *w,
      cl_event *e), (q, m, p, size, at, n, k, w, e))
CALL(EnqueueNDRangeKernel, 1,
     (cl_command_queue q, cl_kernel kernel, cl_uint rank, const size_t *at, const size_t *global, const size_t *local,
      cl_uint k, const cl_event *w, cl_event *e), (q, kernel, rank, at, global, local, k, w, e))
CALL(WaitForEvents, 0, (cl_uint k, const cl_event *w), (k, w))
CALL(Flush, 0, (cl_command_queue q), (q))
RELEASER(ReleaseMemObject, cl_mem, buffers)
RELEASER(ReleaseKernel, cl_kernel, kernels)
RELEASER(ReleaseEvent, cl_event, events)
RELEASER(ReleaseCommandQueue, cl_command_queue, queues)
// clang-format on

static ulna_load_options options;

static ulna_status load(ulna_model **model)
{
    const char *formula = "x: FP32[2,5]; > abs(softmax(abs(x)))";
    return ulna_model_from_graph(test_formula(formula), NULL, &options, model, &test_error);
}

static void intercept(void)
{
    if (!getenv("ULNA_TEST_OPENCL"))
        skip();
    assert_ok(ulna_backends_open(&(ulna_backend_settings){"opencl"}, &options.backends, &test_error));
    if (real.Flush)
        return;
    real = ulna_cl;
#define USE(name) ulna_cl.name = (name)
    USE(CreateBuffer), USE(CreateSubBuffer), USE(CreateKernel), USE(CreateCommandQueue),
        USE(EnqueueMapBuffer);
    USE(EnqueueFillBuffer), USE(EnqueueNDRangeKernel), USE(WaitForEvents), USE(Flush);
    USE(ReleaseMemObject), USE(ReleaseKernel), USE(ReleaseEvent), USE(ReleaseCommandQueue);
}

static void assert_nothing_is_held(void)
{
    if (buffers || kernels || events || queues)
        fail_msg("%d buffers, %d kernels, %d events and %d queues are held", buffers, kernels, events,
                 queues);
}

TEST(a_failed_call_fails_the_load_and_leaks_nothing)
{
    intercept();
    ulna_model *model;
    assert_ok(load(&model));
    ulna_model_release(model);
    int failures = 0;
    for (calls_left = 1; load(&model) != ULNA_OK; calls_left = ++failures + 1) {
        assert_non_null(strstr(test_error.message, "out of resources"));
        assert_nothing_is_held();
    }
    assert_true(calls_left > 0 && failures > 10);
    ulna_model_release(model);
    assert_nothing_is_held();
}

TEST(a_failed_call_fails_one_run)
{
    intercept();
    calls_left = 0;
    ulna_model *model;
    assert_ok(load(&model));
    ulna_runner *runner = ulna_runner_create();
    ulna_tensor x = {.type = ULNA_FLOAT32, .shape = {2, {2, 5}}};
    assert_ok(ulna_tensor_allocate(&x, &test_error));
    test_fill(&x);
    const ulna_tensor *y;
    float want[10];
    assert_ok(ulna_run(runner, model, &x, NULL, &y, &test_error));
    memcpy(want, y->data, sizeof want);

    int failures = 0;
    for (calls_left = 1; ulna_run(runner, model, &x, NULL, &y, &test_error); calls_left = ++failures + 1) {
        assert_non_null(strstr(test_error.message, "out of resources"));
        assert_ok(ulna_run(runner, model, &x, NULL, &y, &test_error));
        assert_memory_equal(y->data, want, sizeof want);
    }
    /* Three launches, a flush, two mappings, and one wait. */
    assert_int_equal(failures, 7);
    ulna_free(x.data);
    ulna_runner_free(runner);
    ulna_model_release(model);
    assert_nothing_is_held();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_call_fails_the_load_and_leaks_nothing),
        cmocka_unit_test(a_failed_call_fails_one_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
