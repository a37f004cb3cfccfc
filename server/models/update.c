#include "server/models/update.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>

#include "config/digits.h"
#include "engine/graph/util.h"
#include "server/base/log.h"
#include "server/models/choose.h"
#include "server/models/find.h"

/* Many tools delete a file before they write its replacement. */
static const uint64_t missing_grace_ns = 1000000000;

/* The files of one name, from the highest version down. */
typedef struct {
    const ulna_model_file *at;
    size_t count;
    const char *labels;
} versions;

typedef struct {
    bool retries;
    const char *forced; /* a name to load even if nothing changed, or NULL */
    bool is_quiet;      /* the caller reports the failure */
} intent;

static ulna_status load(const ulna_settings *settings, const ulna_model_file *file, ulna_served **served,
                        ulna_error *err)
{
    const ulna_model_settings own = ulna_settings_for_model(settings, file->name);
    ulna_served_source source = {
        file->name, file->version, file->path, .settings = settings,
        .options = {.threads = settings->threads, .max_bytes = settings->max_model_memory}};
    if (!file->path) {
        source.bytes = ulna_digits_model;
        source.size = ulna_digits_model_size;
        source.labels = (const char *)ulna_digits_labels;
    }
    const ulna_backend_settings backends = ulna_backend_settings_of(settings, &own);
    ULNA_TRY(ulna_backends_open(&backends, &source.options.backends, err));
    if (err->message[0])
        ulna_log(ULNA_LOG_WARNING, "model '%s': %s", file->name, err->message);
    ULNA_TRY(ulna_served_load(&source, served, err));
    const char *note = ulna_served_describe(*served)->backend_note;
    if (note)
        ulna_log(source.options.backends.keep_fastest ? ULNA_LOG_INFO : ULNA_LOG_WARNING, "model '%s': %s",
                 file->name, note);
    const ulna_status status = ulna_served_warm(*served, err);
    if (status == ULNA_OK)
        return ULNA_OK;
    ulna_served_release(*served);
    *served = NULL;
    return ulna_fail_in(err, status, "%s", file->path ? file->path : file->name);
}

static void log_loaded(const ulna_model_file *file, const ulna_served *served, uint64_t ns)
{
    const ulna_backends *backends = &ulna_served_describe(served)->info->backends;
    char names[80] = "";
    for (size_t i = 0; i < backends->count; i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? ", " : " on ",
                 backends->at[i]->name);
    ulna_log(ULNA_LOG_INFO, "serving model '%s' version %s%s, from %s, ready in %.0f ms", file->name,
             file->version, names, file->path ? file->path : "the program itself", (double)ns / 1e6);
    if (ulna_served_describe(served)->warning)
        ulna_log(ULNA_LOG_WARNING, "model '%s': %s", file->name, ulna_served_describe(served)->warning);
}

static bool was_hindered(const ulna_slot *slot)
{
    return slot->seen.refusal == ULNA_NO_MEMORY || slot->seen.refusal == ULNA_SYSTEM;
}

static bool is_namesake(const versions *files, size_t i)
{
    return i && files->at[i].number == files->at[i - 1].number;
}

static void replace(ulna_updater *updater, ulna_slot *slot, const versions *files, bool is_forced,
                    bool is_quiet)
{
    ulna_error reason = {""}, err;
    bool is_news = false;
    slot->seen.refusal = ULNA_OK;
    for (size_t i = 0; i < files->count; i++) {
        const ulna_model_file *file = &files->at[i];
        const uint64_t stamp = ulna_model_stamp(file, files->labels), start = ulna_now_ns();
        if (is_namesake(files, i))
            continue;
        if (slot->served && stamp == slot->seen.of_served && (!is_forced || i))
            break;
        ulna_served *served = NULL;
        const ulna_status status = load(updater->settings, file, &served, &err);
        if (stamp != ulna_model_stamp(file, files->labels)) { /* what was read may be half of each */
            ulna_served_release(served);
            slot->seen.of_files = 0;
            updater->is_unsettled = true;
            return;
        }
        if (status == ULNA_OK) {
            slot->seen.of_served = stamp;
            slot->seen.served_number = file->number;
            ulna_registry_serve(updater->registry, slot, served, reason.message);
            log_loaded(file, served, ulna_now_ns() - start);
            return;
        }
        if (!reason.message[0]) {
            reason = err;
            slot->seen.refusal = status;
            is_news = strcmp(err.message, slot->reason.message) != 0;
        }
        if (is_news && !is_quiet)
            ulna_log(ULNA_LOG_ERROR, "cannot load model '%s'%s: %s", file->name,
                     slot->served ? ", so its earlier copy goes on serving" : "", err.message);
        if (slot->served && file->number <= slot->seen.served_number)
            break;
    }
    ulna_registry_report(updater->registry, slot, reason.message);
}

static void update_slot(ulna_updater *updater, ulna_slot *slot, const versions *files, const intent *wish)
{
    const bool is_forced = wish->forced && strcmp(wish->forced, slot->name) == 0;
    uint64_t stamp = 0;
    for (size_t i = 0; i < files->count; i++)
        stamp = stamp * 31 + ulna_model_stamp(&files->at[i], files->labels);
    const bool is_due =
        stamp != slot->seen.of_files || was_hindered(slot) || (wish->retries && slot->reason.message[0]);
    if (!is_forced && (!is_due || slot->state == ULNA_MODEL_UNLOADED))
        return;
    slot->seen.of_files = stamp;
    for (size_t i = 0; i < files->count; i++)
        if (is_namesake(files, i) && strcmp(files->at[i].path, files->at[i - 1].path) != 0)
            ulna_log(ULNA_LOG_WARNING, "%s is passed over: %s is model '%s' too", files->at[i].path,
                     files->at[i - 1].path, slot->name);
    replace(updater, slot, files, is_forced, wish->is_quiet);
    updater->was_hindered |= was_hindered(slot);
}

/* Both lists are in order of name. */
static void remove_missing(ulna_updater *updater, const ulna_model_files *found)
{
    const uint64_t now = ulna_now_ns();
    size_t i = 0;
    for (ulna_slot *slot = updater->registry->first, *next; slot; slot = next) {
        next = slot->next;
        while (i < found->count && strcmp(found->at[i].name, slot->name) < 0)
            i++;
        if (i < found->count && strcmp(found->at[i].name, slot->name) == 0) {
            slot->seen.missing_since_ns = 0;
            continue;
        }
        if (!slot->seen.missing_since_ns)
            slot->seen.missing_since_ns = now;
        if (slot->served && now - slot->seen.missing_since_ns < missing_grace_ns) {
            updater->is_unsettled = true;
            continue;
        }
        ulna_log(ULNA_LOG_INFO, "model '%s' is gone", slot->name);
        ulna_registry_remove(updater->registry, slot);
    }
}

static ulna_status find(ulna_updater *updater, ulna_model_files *found, ulna_error *err)
{
    ulna_watch former = updater->watch;
    if (updater->is_watching)
        ulna_watch_open(&updater->watch);
    for (const struct ulna_model_section *section = updater->settings->sections; section;
         section = section->next)
        if (section->model.labels)
            ulna_watch_add(&updater->watch, section->model.labels, "");
    const ulna_status status = ulna_find_models(updater->settings->models, &updater->watch, found, err);
    if (updater->watch.fault && !former.fault)
        ulna_log(ULNA_LOG_WARNING, "cannot watch the models' folders (%s); send SIGHUP after a change",
                 strerror(updater->watch.fault));
    ulna_watch_close(&former);
    ULNA_TRY(status);
    for (size_t i = 0; i < found->count; i++)
        if (!ulna_registry_find(updater->registry, found->at[i].name) &&
            !ulna_registry_add(updater->registry, found->at[i].name))
            return ulna_no_memory(err);
    return ULNA_OK;
}

static ulna_status update(ulna_updater *updater, intent wish, ulna_error *err)
{
    ulna_model_files found = {0};
    const ulna_status status = find(updater, &found, err);
    updater->is_unsettled = status != ULNA_OK;
    updater->was_hindered = updater->watch.fault != 0;
    if (status == ULNA_OK)
        remove_missing(updater, &found);
    wish.is_quiet &= found.count == 1;
    for (size_t i = 0; status == ULNA_OK && i < found.count && !updater->is_stopping;) {
        const char *name = found.at[i].name;
        versions files = {&found.at[i], 0, ulna_settings_for_model(updater->settings, name).labels};
        for (; i < found.count && strcmp(found.at[i].name, name) == 0; i++)
            files.count++;
        update_slot(updater, ulna_registry_find(updater->registry, name), &files, &wish);
    }
    ulna_region_free(&found.region);
    malloc_trim(0); /* loading frees far more than it keeps */
    return status;
}

static ulna_status expect_model(const ulna_updater *updater, const char *setting, const char *name,
                                bool is_strict, ulna_error *err)
{
    if (!name || ulna_registry_find(updater->registry, name))
        return ULNA_OK;
    ulna_error_set(err, "the settings have %s '%s', but no model has that name", setting, name);
    if (is_strict)
        return ULNA_NOT_FOUND;
    ulna_log(ULNA_LOG_WARNING, "%s", err->message);
    return ULNA_OK;
}

static ulna_status judge_first(const ulna_updater *updater, bool is_strict, ulna_error *err)
{
    const ulna_slot *first = updater->registry->first;
    if (!first) {
        ulna_error_set(err,
                       "no model in %s; expected NAME.tflite, .onnx, .pb or .json, "
                       "NAME/model.* or NAME/VERSION/model.*",
                       updater->settings->models.at[0]);
        if (is_strict || !updater->is_watching)
            return ULNA_NOT_FOUND;
        ulna_log(ULNA_LOG_WARNING, "%s; waiting for one", err->message);
    }
    for (const struct ulna_model_section *section = updater->settings->sections; section;
         section = section->next)
        ULNA_TRY(expect_model(updater, "a section for", section->model.name, is_strict, err));
    ULNA_TRY(
        expect_model(updater, "the detection_model", updater->settings->detection_model, is_strict, err));
    if (!is_strict && ulna_registry_ready_count(updater->registry))
        return ULNA_OK;
    for (const ulna_slot *slot = first; slot; slot = slot->next)
        if (slot->reason.message[0])
            return ulna_fail(err, ULNA_INVALID, "%s%s",
                             is_strict || !first->next ? "" : "no model loads: ", slot->reason.message);
    return ULNA_OK;
}

ulna_status ulna_update_first(ulna_updater *updater, bool is_strict, ulna_error *err)
{
    ULNA_TRY(update(updater, (intent){.is_quiet = true}, err));
    return updater->is_stopping ? ULNA_OK : judge_first(updater, is_strict, err);
}

void ulna_update(ulna_updater *updater, bool retries)
{
    static ulna_log_throttle throttle;
    ulna_error err;
    if (update(updater, (intent){retries}, &err) != ULNA_OK && ulna_log_admits(&throttle))
        ulna_log(ULNA_LOG_ERROR, "%s", err.message);
}

static ulna_status refuse_name(const char *name, ulna_error *err)
{
    return ulna_fail(err, ULNA_NOT_FOUND, "there is no model '%.200s' in the configured folders", name);
}

ulna_status ulna_update_load(ulna_updater *updater, const char *name, ulna_error *err)
{
    ULNA_TRY(update(updater, (intent){.forced = name}, err));
    const ulna_slot *slot = ulna_registry_find(updater->registry, name);
    if (!slot || slot->seen.missing_since_ns)
        return refuse_name(name, err);
    if (!slot->seen.of_files)
        return ulna_fail(err, ULNA_INVALID, "the file of model '%s' is still being written", name);
    if (!slot->seen.refusal)
        return ULNA_OK;
    return ulna_fail(err, was_hindered(slot) ? slot->seen.refusal : ULNA_INVALID, "%s", slot->reason.message);
}

ulna_status ulna_update_unload(ulna_updater *updater, const char *name, ulna_error *err)
{
    ulna_slot *slot = ulna_registry_find(updater->registry, name);
    if (!slot)
        return refuse_name(name, err);
    ulna_registry_serve(updater->registry, slot, NULL, "");
    ulna_log(ULNA_LOG_INFO, "unloaded model '%s'", name);
    malloc_trim(0);
    return ULNA_OK;
}
