#include "engine/session/companions.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "engine/base/json_parse.h"
#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/session/names.h"

enum { MAX_CONFIGURATION_BYTES = 16 << 20 };

static bool is_file(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
}

/* Of the folder's path, with its last slash. */
static int folder_length(const char *path)
{
    return (int)(ulna_file_name(path) - path);
}

static const char *beside(const ulna_model_place *place, const char *name)
{
    return ulna_region_print(place->region, "%.*s%s", folder_length(place->path), place->path, name);
}

static bool has_own_folder(const ulna_model_place *place)
{
    return strncmp(ulna_file_name(place->path), "model.", strlen("model.")) == 0;
}

static bool folder_is_called(const ulna_model_place *place, const char *name)
{
    const size_t length = (size_t)folder_length(place->path), size = strlen(name) + 1;
    return length >= size && strncmp(place->path + length - size, name, size - 1) == 0 &&
           (length == size || place->path[length - size - 1] == '/');
}

/* JSON files are not counted, since most of those beside a model are not graphs. */
static ulna_status find_other_models(const ulna_model_place *place, bool *has_others, ulna_error *err)
{
    const char *path = beside(place, ".");
    DIR *folder = path ? opendir(path) : NULL;
    if (!folder && (!path || errno == ENOMEM))
        return ulna_no_memory(err);
    *has_others = !folder;
    for (const struct dirent *entry; folder && !*has_others && (entry = readdir(folder));) {
        const char *ending = strrchr(entry->d_name, '.');
        for (const ulna_format *format = ulna_formats; ending && format->name; format++)
            *has_others |= ulna_is_word(ending, format->extension) && strcmp(format->name, "json") != 0 &&
                           entry->d_name[0] != '.' && strcmp(entry->d_name, ulna_file_name(place->path)) != 0;
    }
    if (folder)
        closedir(folder);
    return ULNA_OK;
}

ulna_status ulna_find_labels(const ulna_model_place *place, bool has_own_labels, ulna_labels_file *found,
                             ulna_error *err)
{
    const char *model = place->path, *dot = strrchr(ulna_file_name(model), '.');
    const int stem = (int)(dot ? (size_t)(dot - model) : strlen(model));
    const bool is_own = has_own_folder(place);
    const struct {
        const char *path;
        bool applies, is_of_folder;
    } places[] = {
        {ulna_region_print(place->region, "%.*s.labels.txt", stem, model), true},
        {ulna_region_print(place->region, "%.*s%s.labels.txt", folder_length(model), model, place->name),
         is_own},
        {beside(place, "labels.txt"), is_own || !has_own_labels, !is_own},
        {beside(place, "../labels.txt"), is_own && folder_is_called(place, place->version)},
    };
    *found = (ulna_labels_file){0};
    for (size_t i = 0; i < ULNA_COUNT(places) && !found->path; i++) {
        if (!places[i].path)
            return ulna_no_memory(err);
        if (places[i].applies && is_file(places[i].path))
            *found = (ulna_labels_file){.path = places[i].path, .is_of_folder = places[i].is_of_folder};
    }
    return found->is_of_folder ? find_other_models(place, &found->is_shared, err) : ULNA_OK;
}

static void delete_json(void *root)
{
    cJSON_Delete(root);
}

/* Leaves *root NULL when there is no such file. It and *text live in the place's region. */
static ulna_status read_json(const ulna_model_place *place, const char *name, cJSON **root, char **text,
                             ulna_error *err)
{
    /* A repository of Hugging Face keeps its exports in a folder called onnx. */
    const char *path = beside(place, name);
    if (path && !is_file(path) && folder_is_called(place, "onnx"))
        path = ulna_region_print(place->region, "%.*s../%s", folder_length(place->path), place->path, name);
    *root = NULL;
    if (!path || !is_file(path))
        return path ? ULNA_OK : ulna_no_memory(err);
    ulna_buffer file = {0};
    ulna_status status = ulna_buffer_read(&file, path, MAX_CONFIGURATION_BYTES, err);
    const bool is_read = status == ULNA_OK;
    if (is_read)
        status = ulna_text_read(ulna_buffer_bytes(&file), true, place->region, text, err);
    ulna_free(file.bytes);
    size_t offset = 0;
    if (status == ULNA_OK &&
        (status = ulna_json_parse(ulna_bytes_of(*text), root, &offset, err)) == ULNA_INVALID)
        status = ulna_json_refuse(ulna_bytes_of(*text), offset, err);
    if (status != ULNA_OK)
        return is_read ? ulna_fail_in(err, status, "%s", path) : status;
    return ulna_region_defer(place->region, delete_json, *root) ? ULNA_OK : ulna_no_memory(err);
}

/* Among several models, the files are those of the ones whose input has the name that Hugging Face's exporter
 * gives. */
ulna_status ulna_read_configuration(const ulna_model_place *place, const ulna_model_info *model,
                                    ulna_declared *declared, ulna_error *err)
{
    bool has_others = false;
    if (!has_own_folder(place) && ulna_find_input(model, "pixel_values") == model->input_count)
        ULNA_TRY(find_other_models(place, &has_others, err));
    if (has_others || declared->task)
        return ULNA_OK;
    cJSON *root;
    char *text = NULL;
    ULNA_TRY(read_json(place, "preprocessor_config.json", &root, &text, err));
    ulna_read_hugging_face_preprocessor(root, declared);
    ULNA_TRY(read_json(place, "config.json", &root, &text, err));
    ulna_read_hugging_face_config(root, text, declared);
    return ULNA_OK;
}
