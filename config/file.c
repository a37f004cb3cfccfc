#include "config/file.h"

#include <strings.h>

#include "engine/base/text.h"
#include "engine/session/own_settings.h"

typedef struct {
    ulna_settings *settings;
    ulna_model_settings *model; /* NULL in [server] */
    ulna_ini_section of_server, of_model;
} reader;

static ulna_status open_section(reader *at, const ulna_ini *file, ulna_error *err)
{
    at->model = NULL;
    if (strcasecmp(file->heading, "server") == 0)
        return ULNA_OK;
    const char *name = ulna_ini_model_name(file);
    if (!name)
        return ulna_fail(err, ULNA_INVALID, "unknown section [%.80s], expected [server] or [model NAME]",
                         file->heading);
    struct ulna_model_section **link = &at->settings->sections;
    for (; *link; link = &(*link)->next)
        if (strcmp((*link)->model.name, name) == 0)
            return ulna_fail(err, ULNA_INVALID, "[model %.80s] comes twice, expected once", name);
    *link = ulna_region_new(file->region, struct ulna_model_section, 1);
    if (!*link)
        return ulna_no_memory(err);
    at->model = &(*link)->model;
    at->model->name = name;
    at->of_model = (ulna_ini_section){0};
    return ULNA_OK;
}

static ulna_status read_line(void *visitor, const ulna_ini *file, ulna_error *err)
{
    reader *at = visitor;
    if (file->heading)
        return open_section(at, file, err);
    const ulna_key *keys = at->model ? ulna_model_keys : ulna_server_keys,
                   *key = ulna_key_find(keys, file->key);
    if (!key && ulna_key_find(at->model ? ulna_server_keys : ulna_model_keys, file->key))
        return ulna_fail(err, ULNA_INVALID, "'%s' belongs under %s", file->key,
                         at->model ? "[server]" : "[model NAME]");
    if (!key)
        return ulna_fail(err, ULNA_INVALID, "unknown setting '%.*s'", ulna_ini_quotable_length(file),
                         file->key);
    ULNA_TRY(ulna_ini_note(file, at->model ? &at->of_model : &at->of_server, keys, key, err));
    if (at->model)
        return ulna_model_settings_set(at->model, key, file->value, file->folder, file->region, err);
    if (ulna_key_gives_api_key(key)) {
        at->settings->key_origin =
            ulna_region_print(file->region, "%s, line %zu: %s", file->path, file->line, key->name);
        if (!at->settings->key_origin)
            return ulna_no_memory(err);
    }
    return ulna_key_store(key, file->value, file->folder, at->settings, file->region, err);
}

ulna_status ulna_settings_parse(ulna_settings *settings, ulna_ini *file, ulna_error *err)
{
    settings->is_file_blank = ulna_bytes_trim(ulna_bytes_of(file->rest)).size == 0;
    return ulna_ini_read(file, read_line, &(reader){settings}, err);
}
