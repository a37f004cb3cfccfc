#include "server/models/served.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "server/models/noise.h"
#include "server/models/trace.h"

struct ulna_served {
    ulna_served_info about;
    ulna_region region;
    atomic_size_t references;
    pthread_mutex_t lock; /* guards the profile */
    ulna_profile *profile;
};

static ulna_status load(ulna_served *served, const ulna_served_source *source, ulna_error *err)
{
    ulna_served_info *about = &served->about;
    const char *version = source->version ? source->version : "1";
    about->name = ulna_region_copy(&served->region, source->name, strlen(source->name));
    about->version = ulna_region_copy(&served->region, version, strlen(version));
    served->profile = ulna_profile_create();
    if (!about->name || !about->version || !served->profile)
        return ulna_no_memory(err);
    const ulna_source file = {source->path, source->bytes, source->size,
                              .max_bytes = source->options.max_bytes};
    ULNA_TRY(ulna_model_load(&file, &source->options, &about->model, err));
    about->info = ulna_model_describe(about->model);
    return ULNA_OK;
}

ulna_status ulna_served_load(const ulna_served_source *source, ulna_served **out, ulna_error *err)
{
    ulna_served *served = malloc(sizeof *served);
    if (served)
        *served = (ulna_served){.references = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    const ulna_status status = served ? load(served, source, err) : ulna_no_memory(err);
    *out = status == ULNA_OK ? served : NULL;
    if (status == ULNA_OK)
        return ULNA_OK;
    ulna_served_release(served);
    return ulna_fail_in(err, status, "%s", source->path ? source->path : source->name);
}

ulna_status ulna_served_warm(ulna_served *served, ulna_error *err)
{
    const ulna_model_info *info = served->about.info;
    ulna_tensor *inputs = calloc(info->input_count + 1, sizeof *inputs);
    ulna_runner *runner = ulna_runner_create();
    const ulna_tensor *outputs;
    ulna_status status = inputs && runner ? ULNA_OK : ulna_no_memory(err);
    for (size_t i = 0; i < info->input_count && status == ULNA_OK; i++)
        status = ulna_noise(info, i, &inputs[i], err);
    if (status == ULNA_OK)
        status = ulna_run(runner, served->about.model, inputs, NULL, &outputs, err);
    ulna_runner_free(runner);
    for (size_t i = 0; inputs && i < info->input_count; i++)
        free(inputs[i].data);
    free(inputs);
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
    free(served);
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
