/* A model file's way through the daemon: import, optimize, compile, and one run. */
#include <stdio.h>

#include "engine/base/util.h"
#include "engine/runtime/backends.h"
#include "engine/session/inference.h"
#include "tests/fuzz/fuzz.h"

static ulna_status run_on_noise(ulna_session *session, ulna_error *err)
{
    ulna_runner *runner = ulna_runner_create();
    ulna_state state = {0};
    ulna_result *result;
    const ulna_request request = {
        .fills_with_noise = true, .gives_outputs = ULNA_SWITCH_ON, .gives_findings = ULNA_SWITCH_OFF};
    const ulna_run_options options = {.state = &state, .deadline_ns = ulna_now_ns() + fuzz_limit.run_ns};
    /* Copying the outputs shows a sanitizer one that is freed, or shorter than its shape. */
    const ulna_status status = ulna_infer(session, &request, runner, &options, &result, err);
    ulna_result_free(result);
    ulna_runner_free(runner);
    ulna_state_reset(&state);
    return status;
}

/* Fails when the model is not loaded. *ran says how its run ended. */
static ulna_status load_and_run(const char *path, ulna_bytes file, const char *backend, ulna_status *ran,
                                ulna_error *err)
{
    ulna_session_source source = {.name = "fuzz",
                                  .path = path,
                                  .bytes = file.at,
                                  .size = file.size,
                                  .options.max_bytes = fuzz_limit.memory};
    ulna_session *session;
    ULNA_TRY(ulna_backends_open(&(ulna_backend_settings){backend}, &source.options.backends, err));
    ULNA_TRY(ulna_session_load(&source, &session, err));
    *ran = run_on_noise(session, err);
    ulna_session_release(session);
    return ULNA_OK;
}

ulna_status fuzz_model(const char *ending, ulna_bytes file, ulna_error *err)
{
    char path[sizeof FUZZ_FOLDER + 32]; /* external data is looked for beside it */
    snprintf(path, sizeof path, FUZZ_FOLDER "/seeds/model%s", ending);
    ulna_status ran;
    ULNA_TRY(load_and_run(path, file, "cpu", &ran, err));
    if (fuzz_limit.with_reference)
        ULNA_TRY(load_and_run(path, file, "reference", &ran, err));
    /* A deadline follows the machine's speed, and says nothing about the file. */
    return ran == ULNA_DEADLINE ? ULNA_OK : ran;
}
