/* A request's way through the daemon: read, prepare, run, interpret, write. */
#include <glob.h>
#include <string.h>

#include "engine/base/memory.h"
#include "engine/runtime/backends.h"
#include "engine/tasks/inputs.h"
#include "server/message/answer.h"
#include "server/message/body.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_MODELS = 16 };

static ulna_session *models[MAX_MODELS + 1]; /* ends with NULL */
static ulna_runner *runner;

static void load_models(void)
{
    glob_t files;
    ulna_error err;
    ulna_session_source source = {.name = "fuzz", .options.max_bytes = fuzz_limit.memory};
    if (glob(FUZZ_FOLDER "/models/*.json", 0, NULL, &files) != 0 || files.gl_pathc > MAX_MODELS)
        fuzz_fail("expected 1 to %d models in %s/models", MAX_MODELS, FUZZ_FOLDER);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        source.path = files.gl_pathv[i];
        if (ulna_backends_open(&(ulna_backend_settings){0}, &source.options.backends, &err) ||
            ulna_session_load(&source, &models[i], &err))
            fuzz_fail("%s", err.message);
    }
    globfree(&files);
    runner = ulna_runner_create();
}

static void expect_json(const ulna_answer *answer)
{
    const size_t size = answer->json_length ? answer->json_length : answer->body.size;
    cJSON *json = cJSON_ParseWithLength((const char *)answer->body.bytes, size);
    if (!json)
        fuzz_fail("the answer is not JSON: %.*s", (int)size, answer->body.bytes);
    cJSON_Delete(json);
}

static ulna_status answer_with(const ulna_message *message, ulna_session *session, ulna_error *err)
{
    ulna_answer answer = {message, &session->task};
    (void)ulna_inference_memory(session, message->request);
    ULNA_TRY(ulna_infer(session, message->request, runner, NULL, &answer.result, err));
    const ulna_status status = ulna_write_full_answer(&answer, err);
    if (status == ULNA_OK && message->request->needs != ULNA_MASK)
        expect_json(&answer);
    ulna_free(answer.body.bytes);
    ulna_result_free(answer.result);
    return status;
}

/* Succeeds when any model answers. */
static ulna_status read_and_answer(ulna_message *message, const ulna_body *body, ulna_error *err)
{
    ULNA_TRY(ulna_message_add_body(message, body, err));
    ULNA_TRY(ulna_message_finish(message, err));
    ulna_status status = ULNA_INVALID;
    for (size_t i = 0; models[i]; i++)
        if (answer_with(message, models[i], err) == ULNA_OK)
            status = ULNA_OK;
    return status;
}

ulna_status fuzz_request(ulna_bytes body, const char *header_length, ulna_error *err)
{
    if (!runner)
        load_models();
    /* As the Open Inference Protocol, DeepStack and /infer ask. */
    ulna_request requests[] = {{.has_strict_types = true, .gives_outputs = ULNA_SWITCH_ON},
                               {.needs = ULNA_DETECTIONS, .labelled_only = true},
                               {0}};
    ulna_status status = ULNA_OK;
    for (size_t i = 0; i < sizeof requests / sizeof requests[0]; i++) {
        ulna_message message = {&requests[i],
                                &(ulna_routing){0},
                                {.body = 1 << 16, .envelope = 1 << 12, .nesting = 32, .pixels = 1 << 14}};
        status = read_and_answer(&message, &(ulna_body){body, .json_length = header_length}, err);
        ulna_request_free(&requests[i]);
    }
    return status;
}
