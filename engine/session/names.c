#include "engine/session/names.h"

#include <dirent.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "engine/base/files.h"
#include "engine/base/text.h"
#include "engine/base/util.h"

/* In the order of preference. */
static const char *const model_suffixes[] = {".tflite", ".onnx", ".pb", ".ulna", ".json"};

typedef char spelling[sizeof((ulna_namesakes *)NULL)->suffixes[0]];
_Static_assert(sizeof((ulna_namesakes *)NULL)->suffixes == ULNA_COUNT(model_suffixes) * sizeof(spelling),
               "one for each");

bool ulna_has_model_suffix(const char *name)
{
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < ULNA_COUNT(model_suffixes); i++)
        if (strcasecmp(dot, model_suffixes[i]) == 0)
            return true;
    return false;
}

static void note_if_file(const char *stem, const char *suffix, spelling found)
{
    char path[PATH_MAX];
    if (!found[0] && snprintf(path, sizeof path, "%s%s", stem, suffix) < PATH_MAX && ulna_is_file(path))
        snprintf(found, sizeof(spelling), "%s", suffix);
}

/* Fills in, for each suffix, how a file of that stem spells it. The given spelling is preferred. */
static void find_spellings(const char *stem, const char *const *suffixes, size_t count, spelling *found)
{
    for (size_t i = 0; i < count; i++)
        note_if_file(stem, suffixes[i], found[i]);
    const char *name = ulna_file_name(stem);
    const size_t length = strlen(name);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - stem), stem);
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));)
        for (size_t i = 0; i < count && strncmp(entry->d_name, name, length) == 0; i++)
            if (strcasecmp(entry->d_name + length, suffixes[i]) == 0)
                note_if_file(stem, entry->d_name + length, found[i]);
    closedir(entries);
}

bool ulna_find_file(char path[PATH_MAX], const char *stem, const char *suffix)
{
    spelling found = "";
    find_spellings(stem, &suffix, 1, &found);
    return found[0] && snprintf(path, PATH_MAX, "%s%s", stem, found) < PATH_MAX;
}

ulna_namesakes ulna_find_namesakes(const char *stem)
{
    spelling found[ULNA_COUNT(model_suffixes)] = {""};
    find_spellings(stem, model_suffixes, ULNA_COUNT(model_suffixes), found);
    ulna_namesakes models = {0};
    for (size_t i = 0; i < ULNA_COUNT(found); i++)
        if (found[i][0] && (!models.count || strcmp(model_suffixes[i], ".json") != 0))
            memcpy(models.suffixes[models.count++], found[i], sizeof(spelling));
    return models;
}

const char *ulna_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *ulna_folder_of(const char *path, ulna_region *region)
{
    const char *slash = strrchr(path, '/');
    return !slash ? "." : slash == path ? "/" : ulna_region_copy(region, path, (size_t)(slash - path));
}

bool ulna_is_version(const char *name)
{
    return ulna_text_to_count(name, &(uint64_t){0});
}

bool ulna_is_named_model(const char *path)
{
    const char *name = ulna_file_name(path);
    return strncmp(name, "model.", strlen("model.")) == 0 && !strchr(name + strlen("model."), '.');
}

/* Turns a path into its folder's, and gives that folder's name. A link keeps its own name. */
static const char *go_up(char path[PATH_MAX])
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", dirname(path));
    const bool is_dots =
        strcmp(ulna_file_name(folder), ".") == 0 || strcmp(ulna_file_name(folder), "..") == 0;
    if (!is_dots || !realpath(folder, path))
        memcpy(path, folder, sizeof folder);
    return ulna_file_name(path);
}

bool ulna_folder_is_called(const char *path, const char *name)
{
    char place[PATH_MAX];
    snprintf(place, sizeof place, "%s", path);
    return strcmp(go_up(place), name) == 0;
}

bool ulna_name_model(const char *path, ulna_region *region, const char **name, const char **version)
{
    char place[PATH_MAX];
    snprintf(place, sizeof place, "%s", path);
    const char *file = ulna_file_name(path), *dot = strrchr(file, '.');
    *name = ulna_region_copy(region, file, dot && dot > file ? (size_t)(dot - file) : strlen(file));
    *version = "1";
    const char *folder = *name && strcmp(*name, "model") == 0 ? go_up(place) : "";
    if (ulna_is_version(folder)) {
        *version = ulna_region_print(region, "%s", folder);
        folder = go_up(place);
    }
    if (*folder)
        *name = ulna_region_print(region, "%s", folder);
    return *name && *version;
}
