/* A request's way through the daemon: parse, decode, run, encode. */
#include <glob.h>
#include <string.h>

#include "backends/backends.h"
#include "engine/graph/memory.h"
#include "server/infer/request.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_MODELS = 16 };

static ulna_served *models[MAX_MODELS + 1]; /* ends with NULL */
static ulna_runner *runner;

static void load_models(void)
{
    glob_t files;
    ulna_error err;
    ulna_served_source source = {.name = "fuzz", .options.max_bytes = fuzz_limit.memory};
    if (glob(FUZZ_FOLDER "/models/*.json", 0, NULL, &files) != 0 || files.gl_pathc > MAX_MODELS)
        fuzz_fail("expected 1 to %d models in %s/models", MAX_MODELS, FUZZ_FOLDER);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        source.path = files.gl_pathv[i];
        if (ulna_backends_open(&(ulna_backend_settings){0}, &source.options.backends, &err) ||
            ulna_served_load(&source, &models[i], &err))
            fuzz_fail("%s", err.message);
    }
    globfree(&files);
    runner = ulna_runner_create();
}

static void expect_json(const ulna_answer *answer)
{
    const size_t size = answer->header_length ? answer->header_length : answer->body.size;
    cJSON *json = cJSON_ParseWithLength((const char *)answer->body.bytes, size);
    if (!json)
        fuzz_fail("the answer is not JSON: %.*s", (int)size, answer->body.bytes);
    cJSON_Delete(json);
}

static ulna_status answer_with(const ulna_request *request, ulna_served *served, ulna_error *err)
{
    ulna_answer answer;
    (void)ulna_request_memory(request, served);
    ULNA_TRY(ulna_request_answer(request, served, runner, NULL, 0, &answer, err));
    if (strcmp(answer.content_type, "image/png") != 0)
        expect_json(&answer);
    ulna_free(answer.body.bytes);
    return ULNA_OK;
}

/* Succeeds when any model answers. */
static ulna_status parse_and_answer(const ulna_message *message, ulna_error *err)
{
    ulna_request *request;
    ULNA_TRY(ulna_request_parse(message, &request, err));
    ulna_status status = ULNA_INVALID;
    for (size_t i = 0; models[i]; i++)
        if (answer_with(request, models[i], err) == ULNA_OK)
            status = ULNA_OK;
    ulna_request_free(request);
    return status;
}

ulna_status fuzz_request(ulna_bytes body, const char *header_length, ulna_error *err)
{
    if (!runner)
        load_models();
    ulna_message message = {
        .body = body,
        .inference_header_content_length = header_length,
        .limits = {.body = 1 << 16, .envelope = 1 << 12, .nesting = 32, .pixels = 1 << 14}};
    message.dialect = ULNA_DIALECT_OIP;
    (void)parse_and_answer(&message, err);
    message.dialect = ULNA_DIALECT_DEEPSTACK;
    (void)parse_and_answer(&message, err);
    message.dialect = ULNA_DIALECT_ULNA;
    return parse_and_answer(&message, err);
}
