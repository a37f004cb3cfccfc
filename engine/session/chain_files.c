#include "engine/session/chain_files.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>

#include "engine/base/text.h"
#include "engine/session/chain.h"
#include "engine/session/names.h"
#include "engine/session/own_settings.h"

/* A chain that is being loaded. */
typedef struct loading {
    const ulna_session_source *source;
    const struct loading *outer; /* the chain that it is a member of, or NULL */
    ulna_member_settler *settle;
    const void *context;
} loading;

static bool find_with_stem(char path[PATH_MAX], const char *stem)
{
    const ulna_namesakes models = ulna_find_namesakes(stem);
    return models.count && snprintf(path, PATH_MAX, "%s%s", stem, models.suffixes[0]) < PATH_MAX;
}

/* The daemon serves one of two namesakes, with a warning. Here no log could tell which it was. */
static ulna_status check_for_namesake(const char *path, ulna_error *err)
{
    const char *suffix = strrchr(path, '.');
    char stem[PATH_MAX];
    snprintf(stem, sizeof stem, "%.*s", (int)(suffix - path), path);
    const ulna_namesakes models = ulna_find_namesakes(stem);
    if (models.count > 1)
        return ulna_fail(err, ULNA_INVALID, "the chain could mean %.200s or %.200s%s; rename one of them",
                         ulna_file_name(path), ulna_file_name(stem), models.suffixes[1]);
    return ULNA_OK;
}

static bool find_in_folder(char path[PATH_MAX], const char *folder, const char *version)
{
    char stem[PATH_MAX];
    return snprintf(stem, sizeof stem, "%s/%s%smodel", folder, version, *version ? "/" : "") < PATH_MAX &&
           find_with_stem(path, stem);
}

static bool find_highest_version(char path[PATH_MAX], const char *folder)
{
    char highest[NAME_MAX + 1] = "";
    uint64_t highest_number = 0, number;
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (ulna_text_to_count(entry->d_name, &number) && number >= highest_number &&
            find_in_folder(path, folder, entry->d_name)) {
            highest_number = number;
            snprintf(highest, sizeof highest, "%s", entry->d_name);
        }
    }
    if (entries)
        closedir(entries);
    return *highest && find_in_folder(path, folder, highest);
}

/* Sets the member's path, name and version. */
static ulna_status find_member(const char *chain_path, const char *name, ulna_session_source *member,
                               ulna_region *region, ulna_error *err)
{
    const int folder_length = (int)(ulna_file_name(chain_path) - chain_path);
    const char *stem = ulna_region_print(region, "%.*s%s", folder_length, chain_path, name);
    char *path = ulna_region_new(region, char, PATH_MAX);
    if (!stem || !path)
        return ulna_no_memory(err);
    if (strchr(name, '/') || !(find_with_stem(path, stem) || find_in_folder(path, stem, "") ||
                               find_highest_version(path, stem) || ulna_find_file(path, stem, ".conf")))
        return ulna_fail(err, ULNA_NOT_FOUND, "the chain names '%.200s', but its folder has no such model",
                         name);
    ULNA_TRY(check_for_namesake(path, err));
    member->path = path;
    return ulna_name_model(path, region, &member->name, &member->version) ? ULNA_OK : ulna_no_memory(err);
}

static ulna_status load(const loading *at, ulna_session **out, ulna_error *err);

static void release_member(void *session)
{
    ulna_session_release(session);
}

/* The region holds a reference to it. */
static ulna_status load_member(const loading *chain, size_t index, ulna_region *region, ulna_session **out,
                               ulna_error *err)
{
    const char *name = chain->source->settings.chain.at[index];
    size_t depth = 0;
    for (const loading *at = chain; at; at = at->outer)
        ULNA_TRY(ulna_chain_check_nesting(at->source->name, name, ++depth, err));
    ulna_session_source member = *chain->source;
    ULNA_TRY(find_member(chain->source->path, name, &member, region, err));
    member.settings = (ulna_model_settings){.name = member.name};
    member.has_own_threads &= index == 0;
    ULNA_TRY(chain->settle(chain->context, &member, region, err));
    ULNA_TRY(load(&(loading){&member, chain, chain->settle, chain->context}, out, err));
    return ulna_region_defer(region, release_member, *out) ? ULNA_OK : ulna_no_memory(err);
}

static ulna_status load_chain(const loading *chain, ulna_region *region, ulna_session **out, ulna_error *err)
{
    const ulna_model_settings *settings = &chain->source->settings;
    if (!chain->source->path)
        return ulna_fail(err, ULNA_INVALID, "a model that is given as bytes cannot be a chain");
    ULNA_TRY(ulna_chain_check_settings(settings, err));
    ulna_session *members[ULNA_MAX_CHAIN_MEMBERS];
    for (size_t i = 0; i < settings->chain.count; i++)
        ULNA_TRY(load_member(chain, i, region, &members[i], err));
    return ulna_session_chain(chain->source->name, members, settings->chain.count, out, err);
}

static ulna_status load(const loading *at, ulna_session **out, ulna_error *err)
{
    if (!ulna_is_chain(&at->source->settings))
        return ulna_session_load(at->source, out, err);
    ulna_region region = {0};
    *out = NULL;
    const ulna_status status = load_chain(at, &region, out, err);
    ulna_region_free(&region);
    return status == ULNA_OK
               ? ULNA_OK
               : ulna_fail_in(err, status, "%s", at->source->path ? at->source->path : at->source->name);
}

ulna_status ulna_session_load_any(const ulna_session_source *source, ulna_member_settler *settle,
                                  const void *context, ulna_session **out, ulna_error *err)
{
    return load(&(loading){source, NULL, settle, context}, out, err);
}
