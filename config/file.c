#include "config/file.h"

#include <strings.h>

#include "engine/base/keys.h"
#include "engine/base/memory.h"
#include "engine/base/text.h"

enum { MAX_FILE_BYTES = 1 << 20 };

/* What a section has been given so far, by key. */
typedef struct {
    const char *text;
    size_t line;
} given[ULNA_MAX_KEYS];

typedef struct {
    ulna_settings *settings;
    const char *path, *folder;
    size_t line;
    ulna_model_settings *model; /* NULL in [server] */
    given to_server, to_model;
} reader;

/* A comment starts at a # or ; that begins a word and is not in quotes. */
static void cut_comment(char *line)
{
    for (char *at = line; *at; at++) {
        if (at > line && !strchr(" \t=,", at[-1]))
            continue;
        char *close = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
        if (close) {
            at = close;
        } else if ((*at == '#' || *at == ';') && (at == line || at[-1] == ' ' || at[-1] == '\t')) {
            *at = 0;
            return;
        }
    }
}

static ulna_status open_section(reader *file, char *line, ulna_error *err)
{
    char *end = line + strlen(line) - 1;
    if (*end != ']')
        return ulna_fail(err, ULNA_INVALID, "a section's line must end with ]");
    *end = 0;
    char *title = ulna_trim(line + 1);
    file->model = NULL;
    if (strcasecmp(title, "server") == 0)
        return ULNA_OK;
    const char *name =
        strncasecmp(title, "model", 5) == 0 && strspn(title + 5, " \t") ? ulna_unquote(title + 5) : "";
    if (!*name)
        return ulna_fail(err, ULNA_INVALID, "unknown section [%.80s], expected [server] or [model NAME]",
                         title);
    struct ulna_model_section **link = &file->settings->sections;
    for (; *link; link = &(*link)->next)
        if (strcmp((*link)->model.name, name) == 0)
            return ulna_fail(err, ULNA_INVALID, "[model %.80s] comes twice, expected once", name);
    *link = ulna_region_new(&file->settings->region, struct ulna_model_section, 1);
    if (!*link)
        return ulna_no_memory(err);
    file->model = &(*link)->model;
    file->model->name = name;
    memset(file->to_model, 0, sizeof file->to_model);
    return ULNA_OK;
}

/* No message quotes a whole line, which may hold the API key. */
static ulna_status read_setting(reader *file, char *line, ulna_error *err)
{
    char *value = line;
    const char *name = ulna_trim(strsep(&value, "=:"));
    if (!value)
        return ulna_fail(err, ULNA_INVALID, "expected KEY = VALUE, [server] or [model NAME]");
    value = ulna_trim(value);
    const ulna_key *keys = file->model ? ulna_model_keys : ulna_server_keys, *key = ulna_key_find(keys, name);
    if (!key && ulna_key_find(file->model ? ulna_server_keys : ulna_model_keys, name))
        return ulna_fail(err, ULNA_INVALID, "'%s' belongs under %s", name,
                         file->model ? "[server]" : "[model NAME]");
    if (!key) /* its first word only: a line that lacks its = may go on with a key that has one */
        return ulna_fail(err, ULNA_INVALID, "unknown setting '%.*s'", (int)strcspn(name, " \t"), name);
    given *section = file->model ? &file->to_model : &file->to_server;
    const size_t index = (size_t)(key - keys);
    if ((*section)[index].text && strcmp((*section)[index].text, value) != 0)
        return ulna_fail(err, ULNA_INVALID, "%s has another value on line %zu, expected one", key->name,
                         (*section)[index].line);
    (*section)[index].text = value;
    (*section)[index].line = file->line;
    if (ulna_key_gives_api_key(key)) {
        file->settings->key_origin =
            ulna_region_print(&file->settings->region, "%s, line %zu: %s", file->path, file->line, key->name);
        if (!file->settings->key_origin)
            return ulna_no_memory(err);
    }
    return ulna_key_store(key, value, file->folder, file->model ? (void *)file->model : file->settings,
                          &file->settings->region, err);
}

static ulna_status read_lines(reader *file, char *text, ulna_error *err)
{
    for (file->line = 1; text; file->line++) {
        char *line = strsep(&text, "\n");
        cut_comment(line);
        line = ulna_trim(line);
        if (*line)
            ULNA_TRY(*line == '[' ? open_section(file, line, err) : read_setting(file, line, err));
    }
    return ULNA_OK;
}

/* Paths and comments may be in any encoding. */
static ulna_status read_text(const char *path, ulna_region *region, char **text, ulna_error *err)
{
    ulna_buffer file = {0};
    ulna_status status = ulna_buffer_read(&file, path, MAX_FILE_BYTES, err);
    if (status != ULNA_OK)
        ulna_error_prefix(err, "cannot read the settings");
    else if ((status = ulna_text_read(ulna_buffer_bytes(&file), false, region, text, err)) != ULNA_OK)
        ulna_error_prefix(err, "%s", path);
    ulna_free(file.bytes);
    return status;
}

ulna_status ulna_settings_read(ulna_settings *settings, const char *path, ulna_error *err)
{
    const char *slash = strrchr(path, '/');
    reader file = {settings, path,
                   ulna_region_copy(&settings->region, path, slash ? (size_t)(slash + 1 - path) : 0)};
    char *text;
    ULNA_TRY(file.folder ? read_text(path, &settings->region, &text, err) : ulna_no_memory(err));
    const ulna_status status = read_lines(&file, text, err);
    return status == ULNA_OK ? ULNA_OK : ulna_fail_in(err, status, "%s, line %zu", path, file.line);
}
