#include "config/settings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/file.h"
#include "engine/base/keys.h"

/* Other ULNA_ variables are passed over: Kubernetes sets several for a service called ulna. */
static ulna_status read_environment(ulna_settings *settings, ulna_error *err)
{
    for (const ulna_key *key = ulna_server_keys; key->name; key++) {
        char variable[64];
        snprintf(variable, sizeof variable, "ULNA_%s", key->name);
        for (char *letter = variable; *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        const char *value = getenv(variable);
        if (!value)
            continue;
        if (ulna_key_gives_api_key(key)) {
            settings->key_origin = ulna_region_copy(&settings->region, variable, strlen(variable));
            if (!settings->key_origin)
                return ulna_no_memory(err);
        }
        const ulna_status status = ulna_key_store(key, value, "", settings, &settings->region, err);
        if (status != ULNA_OK)
            return ulna_fail_in(err, status, "%s", variable);
    }
    return ULNA_OK;
}

ulna_status ulna_settings_load(ulna_settings *settings, const char *file, ulna_error *err)
{
    *settings = (ulna_settings){0};
    for (const ulna_key *key = ulna_server_keys; key->name; key++)
        if (key->initial)
            ULNA_TRY(ulna_key_store(key, key->initial, "", settings, &settings->region, err));
    if (file && !*file) /* as from an unset shell variable; the file that was meant may hold the key */
        return ulna_fail(err, ULNA_INVALID, "the settings file's name is empty");
    if (!file)
        file = getenv("ULNA_CONFIG");
    if (file && *file)
        ULNA_TRY(ulna_settings_read(settings, file, err));
    return read_environment(settings, err);
}

void ulna_settings_free(ulna_settings *settings)
{
    ulna_region_free(&settings->region);
}

ulna_status ulna_settings_set(ulna_settings *settings, const char *flag, const char *value, ulna_error *err)
{
    const ulna_key *key = ulna_key_find(ulna_server_keys, flag);
    if (!key)
        return ulna_fail(err, ULNA_INVALID, "unknown setting '%s'", flag);
    const char *text = key->kind == ULNA_KEY_SWITCH && !*value ? "yes" : value;
    const ulna_status status = *text ? ulna_key_store(key, text, "", settings, &settings->region, err)
                                     : ulna_fail(err, ULNA_INVALID, "the value is empty");
    return status == ULNA_OK ? ULNA_OK : ulna_fail_in(err, status, "--%s", flag);
}

ulna_model_settings ulna_settings_for_model(const ulna_settings *settings, const char *name)
{
    ulna_model_settings model = {name};
    if (!settings)
        return model;
    for (const struct ulna_model_section *section = settings->sections; section; section = section->next)
        if (strcmp(section->model.name, name) == 0)
            model = section->model;
    if (!model.backend)
        model.backend = settings->backend;
    if (model.fp16 == ULNA_SWITCH_UNSET)
        model.fp16 = settings->fp16;
    return model;
}

ulna_backend_settings ulna_backend_settings_of(const ulna_settings *settings,
                                               const ulna_model_settings *model)
{
    return (ulna_backend_settings){
        model->backend, model->fp16 == ULNA_SWITCH_ON, {settings->opencl_device, settings->cache_dir}};
}
