/* A model file's way through the daemon: import, optimize, compile, and one run. */
#include <stdio.h>

#include "backends/backends.h"
#include "engine/graph/util.h"
#include "server/infer/decode.h"
#include "tests/fuzz/fuzz.h"

/* So that a sanitizer sees an output that is freed, or shorter than its shape. */
static void read_outputs(const ulna_tensor *outputs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const volatile uint8_t *bytes = outputs[i].data;
        const size_t size = ulna_tensor_bytes(&outputs[i]);
        if (size)
            (void)(bytes[0] + bytes[size - 1]);
    }
}

static ulna_status run_on_noise(ulna_served *served, ulna_error *err)
{
    const ulna_served_info *about = ulna_served_describe(served);
    ulna_runner *runner = ulna_runner_create();
    ulna_state state = {0};
    ulna_decoded inputs;
    const ulna_tensor *outputs;
    ulna_status status = ulna_decode(&(ulna_request){0}, served, true, &inputs, err);
    const ulna_run_options options = {.state = &state, .deadline_ns = ulna_now_ns() + fuzz_limit.run_ns};
    if (!status)
        status = ulna_run(runner, about->model, inputs.tensors, &options, &outputs, err);
    if (!status)
        read_outputs(outputs, about->info->output_count);
    ulna_runner_free(runner);
    ulna_state_reset(&state);
    ulna_decoded_free(&inputs);
    return status;
}

/* Fails when the model is not loaded. *ran says how its run ended. */
static ulna_status load_and_run(const char *path, ulna_bytes file, const char *backend, ulna_status *ran,
                                ulna_error *err)
{
    ulna_served_source source = {.name = "fuzz",
                                 .path = path,
                                 .bytes = file.at,
                                 .size = file.size,
                                 .options.max_bytes = fuzz_limit.memory};
    ulna_served *served;
    ULNA_TRY(ulna_backends_open(&(ulna_backend_settings){backend}, &source.options.backends, err));
    ULNA_TRY(ulna_served_load(&source, &served, err));
    *ran = run_on_noise(served, err);
    ulna_served_release(served);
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
    return ran == ULNA_CANCELLED ? ULNA_OK : ran;
}
