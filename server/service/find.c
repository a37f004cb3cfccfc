#include "server/service/find.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/files.h"
#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/media/tokenizer.h"
#include "engine/session/companions.h"
#include "engine/session/known_answers.h"
#include "engine/session/names.h"
#include "engine/session/own_settings.h"

typedef struct {
    ulna_model_files *found;
    ulna_watch *watch;
    bool with_siblings;
    ulna_settings_file **last_settings_file; /* where the next one goes */
    int fault; /* the errno of a failure that leaves the scan incomplete, or 0 */
} scan;

/* After a failure the texts are empty, so that the scan runs out harmlessly. */
static const char *kept(scan *at, const char *text)
{
    if (!text)
        at->fault = ENOMEM;
    return text ? text : "";
}

static const char *part(scan *at, const char *text, size_t length)
{
    return kept(at, ulna_region_copy(&at->found->region, text, length));
}

static const char *join(scan *at, const char *folder, const char *name)
{
    return kept(at, ulna_region_print(&at->found->region, "%s/%s", folder, name));
}

static const char *folder_of(scan *at, const char *path)
{
    return kept(at, ulna_folder_of(path, &at->found->region));
}

static void pass_over(scan *at, const char *path, const char *cause)
{
    ulna_unreadable *added = ulna_region_new(&at->found->region, ulna_unreadable, 1);
    if (!added) {
        at->fault = ENOMEM;
        return;
    }
    *added = (ulna_unreadable){path, part(at, cause, strlen(cause)), at->found->unreadable};
    at->found->unreadable = added;
}

static mode_t kind_of(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 ? facts.st_mode & S_IFMT : 0;
}

bool ulna_model_files_add(ulna_model_files *files, ulna_model_file file)
{
    if (files->count == files->capacity) {
        ulna_model_file *grown = ulna_region_new(&files->region, ulna_model_file, 2 * files->count + 4);
        if (!grown)
            return false;
        if (files->count)
            memcpy(grown, files->at, files->count * sizeof *grown);
        files->at = grown;
        files->capacity = 2 * files->count + 4;
    }
    file.number = strtoull(file.version, NULL, 10);
    file.order = files->count;
    files->at[files->count++] = file;
    return true;
}

static void watch_descriptions(scan *at, const char *folder)
{
    for (size_t i = 0; ulna_descriptions[i]; i++) {
        ulna_watch_add(at->watch, folder, ulna_descriptions[i]);
        ulna_watch_add(at->watch, join(at, folder, ulna_descriptions[i]), ""); /* for a link */
    }
}

static bool is_pushed(scan *at, const char *folder)
{
    return ulna_is_version(ulna_file_name(folder)) && ulna_is_file(join(at, folder, ULNA_PUSH_MARK));
}

/* The model's folder may be a link, so a step up from it is taken in the text. NULL when it cannot be read.
 */
static const char *origin_of(scan *at, const char *folder)
{
    ulna_buffer mark = {0};
    const char *above = folder_of(at, folder);
    ulna_error why;
    const ulna_status status = ulna_buffer_read(&mark, join(at, folder, ULNA_PUSH_MARK), PATH_MAX, &why);
    if (status != ULNA_OK) {
        ulna_free(mark.bytes);
        at->fault = status == ULNA_NO_MEMORY ? ENOMEM : at->fault;
        pass_over(at, folder, why.message);
        return NULL;
    }
    const char *text = ulna_trim((char *)mark.bytes);
    const char *origin =
        strncmp(text, "../", 3) == 0 ? join(at, folder_of(at, above), text + 3) : join(at, above, text);
    ulna_free(mark.bytes);
    return origin;
}

/* The folder NAME.checks beside `path`, or NULL. */
static const char *checks_beside(scan *at, const char *path, const char *name)
{
    const char *folder = kept(at, ulna_checks_folder(path, name, &at->found->region));
    if (!ulna_is_folder(folder))
        return NULL;
    ulna_watch_add(at->watch, folder, ULNA_ANSWERS_FILE);
    return folder;
}

/* A version without known answers of its own must give those of the one before it. The files are sorted. */
static void find_checks(scan *at)
{
    for (size_t i = at->found->count; i-- > 0;) {
        ulna_model_file *file = &at->found->at[i];
        if (!file->path)
            continue;
        const char *folder = folder_of(at, file->path);
        file->checks = checks_beside(at, file->path, file->name);
        if (!file->checks && i + 1 < at->found->count && strcmp(file[1].name, file->name) == 0)
            file->checks = file[1].checks;
        if (!file->checks && file->origin)
            file->checks = checks_beside(at, file->origin, file->name);
        if (!file->checks && ulna_is_named_model(file->path) && ulna_is_version(ulna_file_name(folder)))
            file->checks = checks_beside(at, folder, file->name);
    }
}

/* `path` is NULL for the built-in model. */
static void add(scan *at, const char *path, bool is_loose)
{
    ulna_model_file file = {"digits", "1", path, .is_loose = is_loose};
    if (path && ulna_is_named_model(path) && is_pushed(at, folder_of(at, path)) &&
        !(file.origin = origin_of(at, folder_of(at, path))))
        return;
    if ((path && !ulna_name_model(path, &at->found->region, &file.name, &file.version)) ||
        !ulna_model_files_add(at->found, file))
        at->fault = ENOMEM;
    if (!path)
        return;
    if (file.origin)
        ulna_watch_add(at->watch, folder_of(at, file.origin), "");
    ulna_watch_add(at->watch, path, ""); /* for a link, whose target may lie in no watched folder */
    watch_descriptions(at, folder_of(at, path));
    if (ulna_has_descriptions_above(path))
        watch_descriptions(at, join(at, folder_of(at, path), ".."));
}

static void add_settings_file(scan *at, const char *path, bool is_loose)
{
    ulna_settings_file *added = ulna_region_new(&at->found->region, ulna_settings_file, 1);
    if (!added) {
        at->fault = ENOMEM;
        return;
    }
    *added = (ulna_settings_file){path, is_loose};
    *at->last_settings_file = added;
    at->last_settings_file = &added->next;
    ulna_watch_add(at->watch, path, "");
}

/* False when the folder cannot be read. */
static bool each_entry(scan *at, const char *folder, void (*visit)(scan *at, const char *path))
{
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0 && errno != ENOENT && errno != ENOTDIR && errno != EACCES)
        at->fault = errno;
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            visit(at, join(at, folder, entries[i]->d_name));
        free(entries[i]); /* the C library's */
    }
    free((void *)entries); /* the C library's */
    return count >= 0;
}

/* The models called model.* in a folder. */
typedef struct {
    const char *folder;
    ulna_namesakes files;
} own_models;

static own_models models_in(scan *at, const char *folder)
{
    ulna_watch_add(at->watch, folder, "");
    return (own_models){folder, ulna_find_namesakes(join(at, folder, "model"))};
}

static const char *path_of(scan *at, const own_models *models, size_t index)
{
    return kept(at, ulna_region_print(&at->found->region, "%s/model%s", models->folder,
                                      models->files.suffixes[index]));
}

/* All but the first of them are namesakes, which the log names. */
static void add_models_from(scan *at, const own_models *models, size_t first)
{
    for (size_t i = first; i < models->files.count; i++)
        add(at, path_of(at, models, i), false);
}

/* Whether there are any. */
static bool add_models_in(scan *at, const char *folder)
{
    const own_models models = models_in(at, folder);
    add_models_from(at, &models, 0);
    return models.files.count > 0;
}

static void visit_settings_file(scan *at, const char *path)
{
    if (ulna_is_settings_path(path) && kind_of(path) == S_IFREG)
        add_settings_file(at, path, true);
}

static void visit_version(scan *at, const char *path)
{
    if (ulna_is_version(ulna_file_name(path)) && add_models_in(at, path))
        each_entry(at, path, visit_settings_file);
}

static void visit_pushed_version(scan *at, const char *path)
{
    if (is_pushed(at, path))
        visit_version(at, path);
}

/* Its settings files are listed so that one under the wrong name is not passed over in silence. */
static void visit_subfolder(scan *at, const char *path)
{
    const char *ending = strrchr(ulna_file_name(path), '.');
    if (ending && strcmp(ending, ULNA_ROLLED_BACK) == 0)
        return;
    if (access(path, X_OK) != 0 && errno == EACCES && strcmp(ulna_file_name(path), "lost+found") != 0)
        pass_over(at, path, strerror(errno));
    const size_t count = at->found->count;
    each_entry(at, path, add_models_in(at, path) ? visit_pushed_version : visit_version);
    if (at->found->count > count)
        each_entry(at, path, visit_settings_file);
}

static void visit_entry(scan *at, const char *path)
{
    const mode_t kind = kind_of(path);
    if (kind == S_IFDIR)
        visit_subfolder(at, path);
    else if (kind == S_IFREG && ulna_has_model_suffix(path))
        add(at, path, true);
    else
        visit_settings_file(at, path);
}

/* The folder's own model.* hides its versions apart from pushed ones, but no other model. */
static void visit_sibling(scan *at, const char *path)
{
    if (!ulna_is_version(ulna_file_name(path)) && !ulna_is_named_model(path))
        visit_entry(at, path);
}

static void add_given(scan *at, const char *path)
{
    const char *name = ulna_file_name(path), *folder = folder_of(at, path);
    ulna_watch_add(at->watch, folder, part(at, name, strcspn(name, ".")));
    ulna_watch_add(at->watch, folder, "labels.txt");
    if (ulna_is_settings_path(path))
        add_settings_file(at, path, false);
    else
        add(at, path, false);
}

static void visit_given(scan *at, const char *given)
{
    size_t length = strlen(given);
    while (length > 1 && given[length - 1] == '/')
        length--;
    const char *path = part(at, given, length);
    ulna_watch_add_route(at->watch, path);
    const bool is_folder = kind_of(path) == S_IFDIR;
    const own_models models = is_folder ? models_in(at, path) : (own_models){0};
    const char *model = models.files.count ? path_of(at, &models, 0) : NULL;
    if (model || !is_folder || !each_entry(at, path, visit_entry))
        add_given(at, model ? model : path);
    if (model)
        each_entry(at, path, visit_pushed_version);
    if (model && at->with_siblings) {
        add_models_from(at, &models, 1);
        each_entry(at, path, visit_sibling);
    }
}

static int compare_files(const void *first, const void *second)
{
    const ulna_model_file *a = first, *b = second;
    const int by_name = strcmp(a->name, b->name);
    if (by_name)
        return by_name;
    return (a->number != b->number ? a->number > b->number : a->order < b->order) ? -1 : 1;
}

void ulna_model_files_sort(ulna_model_files *files)
{
    if (files->count)
        qsort(files->at, files->count, sizeof *files->at, compare_files);
}

ulna_status ulna_find_models(ulna_list paths, bool with_siblings, ulna_watch *watch, ulna_model_files *found,
                             ulna_error *err)
{
    scan at = {found, watch, with_siblings, &found->settings_files};
    if (!paths.count)
        add(&at, NULL, false);
    for (size_t i = 0; i < paths.count; i++)
        visit_given(&at, paths.at[i]);
    ulna_model_files_sort(found);
    find_checks(&at);
    if (at.fault == ENOMEM)
        return ulna_no_memory(err);
    if (at.fault)
        return ulna_fail(err, ULNA_SYSTEM, "cannot look for models: %s", strerror(at.fault));
    return ULNA_OK;
}

/* The key's letter case, spaces and underscores are free. */
static bool has_graph_key(const char *text)
{
    for (const char *at = text; (at = strcasestr(at, "ulna"));) {
        at += strlen("ulna");
        if (strncasecmp(at + strspn(at, " _-"), "graph", strlen("graph")) == 0)
            return true;
    }
    return false;
}

bool ulna_is_other_json(const ulna_model_file *file)
{
    enum { LARGEST = ULNA_MAX_TOKENIZER_BYTES }; /* past that, the importer says what it is */
    if (!file->is_loose || strcasecmp(strrchr(file->path, '.'), ".json") != 0)
        return false;
    ulna_buffer contents = {0};
    const bool is_read = ulna_buffer_read(&contents, file->path, LARGEST, &(ulna_error){0}) == ULNA_OK;
    const ulna_bytes text = ulna_bytes_trim(ulna_buffer_bytes(&contents));
    const bool is_other = is_read && text.size > 2 && strlen((const char *)contents.bytes) == contents.size &&
                          strchr("}]", text.at[text.size - 1]) &&
                          !has_graph_key((const char *)contents.bytes);
    ulna_free(contents.bytes);
    return is_other;
}
