#include "server/cli/session.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "config/keys.h"
#include "engine/graph/memory.h"
#include "engine/graph/util.h"
#include "engine/runtime/cores.h"
#include "server/codec/text.h"
#include "server/models/choose.h"

/* The user's own files are held to the limits of a tensor and of memory, not to those of a request. */
static const ulna_request_limits file_limits = {ULNA_MAX_TENSOR_BYTES, 1 << 20, 32, 1 << 28};

/* MODEL is anything that `serve` takes and that holds one model, of which the highest version is used. */
static ulna_status find_model(ulna_session *session, ulna_error *err)
{
    const char **given = session->arguments->operands;
    ulna_served_source *source = &session->source;
    *source = (ulna_served_source){*given, .path = *given};
    ULNA_TRY(ulna_find_models((ulna_list){given, 1}, false, &ULNA_NO_WATCH, &session->files, err));
    if (!session->files.count)
        return ULNA_OK; /* loading it says what it is instead */
    const ulna_model_file *first = session->files.at, *last = first + session->files.count - 1;
    if (strcmp(first->name, last->name) != 0)
        return ulna_fail(err, ULNA_INVALID, "%s holds several models, such as '%s' and '%s', expected one",
                         *given, first->name, last->name);
    *source = (ulna_served_source){first->name, first->version, first->path};
    return ULNA_OK;
}

static void warn(const char *message)
{
    ulna_error line;
    ulna_error_set(&line, "%s", message);
    ulna_text_tame(line.message);
    fprintf(stderr, "ulna: %s\n", line.message);
}

ulna_exit ulna_session_use_backends(ulna_session *session, const char *list, ulna_error *err)
{
    ulna_backend_settings settings = ulna_backend_settings_of(&session->settings, &session->section.model);
    settings.list = list;
    settings.opencl.tune = ulna_argument(session->arguments, "tune") != NULL;
    const ulna_status status = ulna_backends_open(&settings, &session->source.options.backends, err);
    if (status == ULNA_OK && err->message[0])
        warn(err->message);
    return status == ULNA_INVALID ? ULNA_EXIT_USAGE : ulna_exit_of(status);
}

static ulna_status add_input(ulna_session *session, const char *given, ulna_error *err)
{
    const char *equals = access(given, F_OK) == 0 ? NULL : strchr(given, '=');
    const char *name = equals ? ulna_region_copy(&session->region, given, (size_t)(equals - given)) : NULL;
    const char *path = equals ? equals + 1 : given;
    if (equals && !name)
        return ulna_no_memory(err);
    ulna_buffer file = {0};
    ulna_status status =
        ulna_buffer_read(&file, strcmp(path, "-") == 0 ? "/dev/stdin" : path, file_limits.body, err);
    if (status != ULNA_OK) {
        ulna_free(file.bytes);
        return status;
    }
    ULNA_TRY(ulna_request_hold(session->request, file.bytes, err));
    status = ulna_request_add_file(session->request, name, ulna_buffer_bytes(&file), err);
    return status == ULNA_OK ? ULNA_OK : ulna_fail_in(err, status, "%s", path);
}

ulna_status ulna_session_load(ulna_session *session, ulna_error *err)
{
    const ulna_arguments *arguments = session->arguments;
    const bool is_first = !session->served;
    ulna_served_release(session->served);
    const uint64_t start = ulna_now_ns();
    ULNA_TRY(ulna_served_load(&session->source, &session->served, err));
    session->load_ns = ulna_now_ns() - start;
    const ulna_served_info *about = ulna_served_describe(session->served);
    if (about->backend_note && is_first)
        warn(about->backend_note);
    if (about->warning && is_first)
        warn(about->warning);
    for (size_t i = 0; is_first && i < arguments->flag_count; i++)
        if (strcmp(arguments->flags[i].flag->name, "input") == 0)
            ULNA_TRY(add_input(session, arguments->flags[i].value, err));
    return ULNA_OK;
}

static ulna_status prepare(ulna_session *session, ulna_error *err)
{
    ULNA_TRY(find_model(session, err));
    session->request = ulna_request_create(ULNA_DIALECT_ULNA, &file_limits);
    session->runner = ulna_runner_create();
    if (!session->request || !session->runner)
        return ulna_no_memory(err);

    const size_t threads =
        ULNA_MIN(session->settings.threads ? session->settings.threads : ulna_core_count(), ULNA_MAX_THREADS);
    session->source.settings = &session->settings;
    session->source.options =
        (ulna_load_options){.threads = threads, .max_bytes = session->settings.max_model_memory};
    ulna_prefer_big_cores(threads);
    return threads > 1 ? ulna_team_create(threads, &session->run.team, err) : ULNA_OK;
}

static ulna_status set_model_key(ulna_session *session, const char *name, size_t length, const char *value,
                                 ulna_error *err)
{
    char spelling[64];
    snprintf(spelling, sizeof spelling, "%.*s", (int)length, name);
    const ulna_key *key = ulna_key_find(ulna_model_keys, spelling);
    if (!key || !*value)
        return ulna_fail(err, ULNA_INVALID,
                         "'%s' came, expected a model's setting and its value, such as std=255", name);
    return ulna_key_store(key, value, "", &session->section.model, &session->region, err);
}

/* The session's section takes the place of all others. */
static ulna_status apply_model_flags(ulna_session *session, ulna_error *err)
{
    const ulna_arguments *arguments = session->arguments;
    session->section.model = ulna_settings_for_model(&session->settings, session->source.name);
    session->settings.sections = &session->section;
    for (size_t i = 0; i < arguments->flag_count; i++) {
        const char *flag = arguments->flags[i].flag->name, *value = arguments->flags[i].value;
        const size_t length = strcspn(value, "=");
        if (strcmp(flag, "set") == 0)
            ULNA_TRY(set_model_key(session, value, length, value + length + (value[length] != 0), err));
        else if (strcmp(flag, "outputs") == 0 || strcmp(flag, "backend") == 0)
            ULNA_TRY(set_model_key(session, flag, strlen(flag), value, err));
    }
    return ULNA_OK;
}

static ulna_exit open_session(ulna_session *session, ulna_error *err)
{
    const ulna_exit outcome = ulna_read_settings(session->arguments, &session->settings, err);
    if (outcome != ULNA_EXIT_OK)
        return outcome;
    if (prepare(session, err) != ULNA_OK)
        return ULNA_EXIT_FAILURE;
    if (apply_model_flags(session, err) != ULNA_OK)
        return ULNA_EXIT_USAGE;
    return ulna_session_use_backends(session, session->section.model.backend, err);
}

ulna_exit ulna_with_session(const ulna_arguments *arguments, ulna_session_work *work, ulna_error *err)
{
    ulna_session session = {arguments};
    ulna_exit outcome = open_session(&session, err);
    if (outcome == ULNA_EXIT_OK)
        outcome = work(&session, err);
    ulna_runner_free(session.runner);
    ulna_team_free(session.run.team);
    ulna_decoded_free(&session.inputs);
    ulna_request_free(session.request);
    ulna_served_release(session.served);
    ulna_region_free(&session.region);
    ulna_region_free(&session.files.region);
    ulna_settings_free(&session.settings);
    return outcome;
}
