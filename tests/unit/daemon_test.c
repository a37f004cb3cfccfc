/* Failures in the daemon that cannot be brought about from outside. */
#include <fcntl.h>

#include "engine/session/choose.h"
#include "server/http/transport/http.h"
#include "tests/unit/support/formula.h"
#include "tests/unit/support/test.h"

TEST(a_server_that_could_not_accept_is_drained)
{
    uv_loop_t loop;
    assert_int_equal(uv_loop_init(&loop), 0);
    const ulna_settings settings = {.max_connections = 4};
    ulna_budget budget = {1 << 20};
    ulna_http *http = NULL;
    const int unpollable = open("/dev/null", O_RDONLY);
    assert_fails(
        ulna_http_start(&loop, unpollable, &settings, &budget, &(ulna_http_handler){0}, &http, &test_error),
        ULNA_SYSTEM, "cannot wait for connections");
    ulna_http_drain(http);
    uv_run(&loop, UV_RUN_DEFAULT);
    ulna_http_stop(http);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
}

static ulna_status load_only_with_both(const void *source, const ulna_load_options *options, ulna_model **out,
                                       ulna_error *err)
{
    if (options->backends.count < 2)
        return ulna_no_memory(err);
    return ulna_model_from_graph(test_formula(source), NULL, options, out, err);
}

TEST(fastest_keeps_the_only_copy_that_loads)
{
    ulna_load_options options = {0};
    assert_ok(ulna_backends_open(&(ulna_backend_settings){"cpu"}, &options.backends, &test_error));
    options.backends.optional = options.backends.at[0];
    options.backends.keep_fastest = true;
    ulna_model *model;
    assert_ok(ulna_choose_backends(load_only_with_both, "x: FP32[1,4,4,3]; > conv(x, FP32[5,3,3,3])",
                                   &options, NULL, &model, &test_error));
    assert_ptr_equal(ulna_model_describe(model)->backends.at[0], options.backends.optional);
    ulna_model_release(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_server_that_could_not_accept_is_drained),
        cmocka_unit_test(fastest_keeps_the_only_copy_that_loads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
