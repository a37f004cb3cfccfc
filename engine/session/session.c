#include "engine/session/session.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/session/choose.h"
#include "engine/session/names.h"
#include "engine/session/state.h"
#include "engine/session/trace.h"
#include "engine/tasks/task.h"

enum { MAX_LABELS_BYTES = 16 << 20 };

ulna_status ulna_session_import(const ulna_session_source *source, ulna_graph **graph,
                                ulna_metadata *metadata, ulna_error *err)
{
    const ulna_model_settings settings = source->settings;
    const ulna_source file = {.path = source->path,
                              .bytes = source->bytes,
                              .size = source->size,
                              .outputs = settings.outputs.at,
                              .output_count = settings.outputs.count,
                              .max_bytes = source->options.max_bytes,
                              .signature = settings.signature,
                              .max_opset = settings.max_opset,
                              .files = source->files};
    ULNA_TRY(ulna_import(&file, graph, metadata, err));
    ulna_status status = ULNA_OK;
    for (size_t i = 0; i + 1 < settings.state.count && status == ULNA_OK; i += 2)
        status = ulna_tie_state(*graph, settings.state.at[i], settings.state.at[i + 1], err);
    if (status != ULNA_OK) {
        ulna_graph_release(*graph);
        *graph = NULL;
    }
    return status;
}

static bool is_file(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
}

/* Whether the `length` characters of a folder's path end in /VERSION/. */
static bool is_version_folder(const char *path, size_t length, const char *version)
{
    const size_t size = strlen(version) + 1;
    return length >= size && strncmp(path + length - size, version, size - 1) == 0 &&
           (length == size || path[length - size - 1] == '/');
}

/* Leaves *found NULL when there is none. A labels.txt that models share does not beat those inside a model.
 */
static ulna_status find_labels(ulna_session *session, const char *model, const char **found, bool *is_shared,
                               ulna_error *err)
{
    const char *file = ulna_file_name(model), *dot = strrchr(file, '.');
    const int folder = (int)(file - model), stem = (int)(dot ? (size_t)(dot - model) : strlen(model));
    const bool has_own_folder = strncmp(file, "model.", strlen("model.")) == 0;
    const struct {
        const char *path;
        bool applies, is_shared;
    } places[] = {
        {ulna_region_print(&session->region, "%.*s.labels.txt", stem, model), true},
        {ulna_region_print(&session->region, "%.*s%s.labels.txt", folder, model, session->name),
         has_own_folder},
        {ulna_region_print(&session->region, "%.*slabels.txt", folder, model),
         has_own_folder || !session->info->metadata.labels, !has_own_folder},
        {ulna_region_print(&session->region, "%.*s../labels.txt", folder, model),
         has_own_folder && is_version_folder(model, (size_t)folder, session->version)},
    };
    for (size_t i = 0; i < ULNA_COUNT(places) && !*found; i++) {
        if (!places[i].path)
            return ulna_no_memory(err);
        *found = places[i].applies && is_file(places[i].path) ? places[i].path : NULL;
        *is_shared = places[i].is_shared;
    }
    return ULNA_OK;
}

static ulna_status read_labels(const char *path, ulna_buffer *text, ulna_error *err)
{
    ULNA_TRY(ulna_buffer_read(text, path, MAX_LABELS_BYTES, err));
    const ulna_status status = ulna_labels_count(ulna_buffer_bytes(text), &(size_t){0}, err);
    return status ? ulna_fail_in(err, status, "%s", path) : ULNA_OK;
}

/* The caller frees `text`, after a failure too. */
static ulna_status load_task(ulna_session *session, const ulna_session_source *source, ulna_buffer *text,
                             ulna_error *err)
{
    const char *path = source->settings.labels,
               *own = source->labels ? source->labels : session->info->metadata.labels;
    bool is_shared = false;
    if (!path && !source->bytes)
        ULNA_TRY(find_labels(session, source->path, &path, &is_shared, err));
    if (path && !(session->labels_path = ulna_region_print(&session->region, "%s", path)))
        return ulna_no_memory(err);
    const ulna_status status = path ? read_labels(path, text, err) : ULNA_OK;
    if (status && (status == ULNA_NO_MEMORY || !is_shared || !source->outlives_shared_labels))
        return status;
    if (status && !(session->labels_flaw = ulna_region_print(&session->region, "%s", err->message)))
        return ulna_no_memory(err);
    if (status || !path) {
        text->size = 0;
        ulna_utf8_repair(text, own ? own : ""); /* users cannot mend the labels inside a model */
        ULNA_TRY(ulna_buffer_status(text, err));
    }
    ulna_task *task = &session->task;
    ULNA_TRY(ulna_task_create(session->info, &source->settings, ulna_buffer_bytes(text), &session->region,
                              task, err));
    if (path && !status && !task->labels.count && !task->warning)
        task->warning = "the labels file is empty";
    return ULNA_OK;
}

static ulna_status load_model(const void *source, const ulna_load_options *options, ulna_model **out,
                              ulna_error *err)
{
    ulna_graph *graph;
    ulna_metadata metadata;
    ULNA_TRY(ulna_session_import(source, &graph, &metadata, err));
    return ulna_model_from_graph(graph, &metadata, options, out, err);
}

static ulna_status load(ulna_session *session, const ulna_session_source *source, ulna_error *err)
{
    session->name = ulna_region_print(&session->region, "%s", source->name);
    session->version = ulna_region_print(&session->region, "%s", source->version ? source->version : "1");
    session->profile = ulna_profile_create();
    if (!session->name || !session->version || !session->profile)
        return ulna_no_memory(err);
    ULNA_TRY(
        ulna_choose_backends(load_model, source, &source->options, source->cancel, &session->model, err));
    const char *note = err->message[0] ? err->message : source->backend_note;
    if (note && !(session->backend_note = ulna_region_print(&session->region, "%s", note)))
        return ulna_no_memory(err);
    session->info = ulna_model_describe(session->model);
    if (source->has_own_threads && source->options.threads > 1)
        ULNA_TRY(ulna_thread_pool_create(source->options.threads, &session->threads, err));
    ulna_buffer labels = {0};
    const ulna_status status = load_task(session, source, &labels, err);
    ulna_free(labels.bytes);
    return status;
}

ulna_status ulna_session_load(const ulna_session_source *source, ulna_session **out, ulna_error *err)
{
    ulna_session *session = ulna_malloc(sizeof *session);
    if (session)
        *session = (ulna_session){.references = 1, .process = getpid(), .lock = PTHREAD_MUTEX_INITIALIZER};
    const ulna_status status = session ? load(session, source, err) : ulna_no_memory(err);
    *out = status == ULNA_OK ? session : NULL;
    if (status == ULNA_OK)
        return ULNA_OK;
    ulna_session_release(session);
    return ulna_fail_in(err, status, "%s", source->path ? source->path : source->name);
}

ulna_session *ulna_session_retain(ulna_session *session)
{
    session->references++;
    return session;
}

void ulna_session_release(ulna_session *session)
{
    if (!session || --session->references > 0)
        return;
    ulna_model_release(session->model);
    ulna_thread_pool_free(ulna_session_threads(session));
    ulna_profile_free(session->profile);
    ulna_region_free(&session->region);
    pthread_mutex_destroy(&session->lock);
    ulna_free(session);
}

ulna_thread_pool *ulna_session_threads(const ulna_session *session)
{
    return session->threads && session->process == getpid() ? session->threads : NULL;
}

ulna_status ulna_session_record(ulna_session *session, const ulna_run_record *record, ulna_error *err)
{
    pthread_mutex_lock(&session->lock);
    const ulna_status status = ulna_profile_add(session->profile, record, err);
    pthread_mutex_unlock(&session->lock);
    return status;
}

cJSON *ulna_session_profile(ulna_session *session, bool as_trace)
{
    pthread_mutex_lock(&session->lock);
    cJSON *profile = ulna_profile_json(session->profile, session->name);
    pthread_mutex_unlock(&session->lock);
    if (!profile || !as_trace)
        return profile;
    cJSON *trace = ulna_profile_trace(profile);
    cJSON_Delete(profile);
    return trace;
}
