#include "server/models/served.h"

#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "engine/graph/memory.h"
#include "engine/graph/util.h"
#include "server/codec/text.h"
#include "server/models/choose.h"
#include "server/models/noise.h"
#include "server/models/state.h"
#include "server/models/trace.h"
#include "server/vision/vision.h"

enum { MAX_LABELS_BYTES = 16 << 20 };

struct ulna_served {
    ulna_served_info about;
    ulna_vision vision;
    ulna_region region;
    atomic_size_t references;
    _Atomic uint64_t last_request; /* its input's bytes, above its nanoseconds */
    pthread_mutex_t lock;          /* guards the profile */
    ulna_profile *profile;
};

ulna_status ulna_served_import(const ulna_served_source *source, ulna_graph **graph, ulna_metadata *metadata,
                               ulna_error *err)
{
    const ulna_model_settings settings = ulna_settings_for_model(source->settings, source->name);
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
static ulna_status find_labels(ulna_served *served, const char *model, const char **found, bool *is_shared,
                               ulna_error *err)
{
    const char *slash = strrchr(model, '/'), *file = slash ? slash + 1 : model, *dot = strrchr(file, '.');
    const int folder = (int)(file - model), stem = (int)(dot ? (size_t)(dot - model) : strlen(model));
    const bool has_own_folder = strncmp(file, "model.", strlen("model.")) == 0;
    const struct {
        const char *path;
        bool applies, is_shared;
    } places[] = {
        {ulna_region_print(&served->region, "%.*s.labels.txt", stem, model), true},
        {ulna_region_print(&served->region, "%.*s%s.labels.txt", folder, model, served->about.name),
         has_own_folder},
        {ulna_region_print(&served->region, "%.*slabels.txt", folder, model),
         has_own_folder || !served->about.info->metadata.labels, !has_own_folder},
        {ulna_region_print(&served->region, "%.*s../labels.txt", folder, model),
         has_own_folder && is_version_folder(model, (size_t)folder, served->about.version)},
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
    ulna_region scratch = {0};
    const ulna_status status = ulna_labels_read(
        ulna_buffer_bytes(text), (ulna_label_hints){.no_background = true}, &scratch, &(ulna_labels){0}, err);
    ulna_region_free(&scratch);
    return status ? ulna_fail_in(err, status, "%s", path) : ULNA_OK;
}

static ulna_status load_vision(ulna_served *served, const ulna_served_source *source, ulna_error *err)
{
    const ulna_model_settings settings = ulna_settings_for_model(source->settings, source->name);
    const ulna_model_info *info = served->about.info;
    const char *path = settings.labels;
    bool is_shared = false;
    if (!path && !source->bytes)
        ULNA_TRY(find_labels(served, source->path, &path, &is_shared, err));
    served->about.labels_path = path;
    const char *own = source->labels ? source->labels : info->metadata.labels ? info->metadata.labels : "";
    ulna_buffer text = {0};
    ulna_status status = path ? read_labels(path, &text, err) : ULNA_OK;
    if (status && status != ULNA_NO_MEMORY && is_shared && source->outlives_shared_labels) {
        served->about.labels_flaw = ulna_region_print(&served->region, "%s", err->message);
        status = served->about.labels_flaw ? ULNA_OK : ulna_no_memory(err);
        text.size = 0;
        path = NULL;
    }
    if (status == ULNA_OK && !path) {
        ulna_utf8_repair(&text, own); /* users cannot mend the labels inside a model */
        status = ulna_buffer_status(&text, err);
    }
    if (status == ULNA_OK)
        status = ulna_vision_create(info, &settings, ulna_buffer_bytes(&text), &served->region,
                                    &served->vision, err);
    if (status == ULNA_OK && path && !served->vision.labels.count && !served->vision.warning)
        served->vision.warning = "the labels file is empty";
    ulna_free(text.bytes);
    return status;
}

static ulna_status load_model(const void *source, const ulna_load_options *options, ulna_model **out,
                              ulna_error *err)
{
    ulna_graph *graph;
    ulna_metadata metadata;
    ULNA_TRY(ulna_served_import(source, &graph, &metadata, err));
    return ulna_model_from_graph(graph, &metadata, options, out, err);
}

static ulna_status load(ulna_served *served, const ulna_served_source *source, ulna_error *err)
{
    ulna_served_info *about = &served->about;
    const char *version = source->version ? source->version : "1";
    about->name = ulna_region_copy(&served->region, source->name, strlen(source->name));
    about->version = ulna_region_copy(&served->region, version, strlen(version));
    served->profile = ulna_profile_create();
    if (!about->name || !about->version || !served->profile)
        return ulna_no_memory(err);
    ULNA_TRY(ulna_choose_backends(load_model, source, &source->options, source->cancel, &about->model, err));
    if (err->message[0]) {
        about->backend_note = ulna_region_print(&served->region, "%s", err->message);
        if (!about->backend_note)
            return ulna_no_memory(err);
    }
    about->info = ulna_model_describe(about->model);
    ULNA_TRY(load_vision(served, source, err));

    const ulna_intake *intake = &served->vision.intakes[served->vision.picture_input];
    about->vision = &served->vision;
    about->task = served->vision.task;
    about->picture_layout = !intake->table ? NULL : intake->planar ? "NCHW" : "NHWC";
    about->label_count = served->vision.labels.count;
    about->warning = served->vision.warning;
    return ULNA_OK;
}

ulna_status ulna_served_load(const ulna_served_source *source, ulna_served **out, ulna_error *err)
{
    ulna_served *served = ulna_malloc(sizeof *served);
    if (served)
        *served =
            (ulna_served){.references = 1, .last_request = UINT64_MAX, .lock = PTHREAD_MUTEX_INITIALIZER};
    const ulna_status status = served ? load(served, source, err) : ulna_no_memory(err);
    *out = status == ULNA_OK ? served : NULL;
    if (status == ULNA_OK)
        return ULNA_OK;
    ulna_served_release(served);
    return ulna_fail_in(err, status, "%s", source->path ? source->path : source->name);
}

ulna_status ulna_served_warm(ulna_served *served, const atomic_bool *cancel, ulna_error *err)
{
    const ulna_status status =
        ulna_run_on_noise(served->about.model, &(ulna_run_options){.cancel = cancel}, 1, &(uint64_t){0}, err);
    return status == ULNA_INVALID ? ULNA_OK : status;
}

ulna_served *ulna_served_retain(ulna_served *served)
{
    served->references++;
    return served;
}

void ulna_served_release(ulna_served *served)
{
    if (!served || --served->references > 0)
        return;
    ulna_model_release(served->about.model);
    ulna_profile_free(served->profile);
    ulna_region_free(&served->region);
    pthread_mutex_destroy(&served->lock);
    ulna_free(served);
}

const ulna_served_info *ulna_served_describe(const ulna_served *served)
{
    return &served->about;
}

ulna_status ulna_served_record(ulna_served *served, const ulna_run_record *record, ulna_error *err)
{
    pthread_mutex_lock(&served->lock);
    const ulna_status status = ulna_profile_add(served->profile, record, err);
    pthread_mutex_unlock(&served->lock);
    return status;
}

void ulna_served_note_time(ulna_served *served, size_t input_bytes, uint64_t ns)
{
    if (served->about.info->is_steady)
        served->last_request = (uint64_t)ULNA_MIN(input_bytes, UINT32_MAX) << 32 | ULNA_MIN(ns, UINT32_MAX);
}

uint32_t ulna_served_foresee_ns(const ulna_served *served, size_t input_bytes)
{
    const uint64_t last = served->last_request;
    return last >> 32 == input_bytes ? (uint32_t)last : UINT32_MAX;
}

cJSON *ulna_served_profile(ulna_served *served, bool as_trace)
{
    pthread_mutex_lock(&served->lock);
    cJSON *profile = ulna_profile_json(served->profile, served->about.name);
    pthread_mutex_unlock(&served->lock);
    if (!profile || !as_trace)
        return profile;
    cJSON *trace = ulna_profile_trace(profile);
    cJSON_Delete(profile);
    return trace;
}
