#include "engine/session/choose.h"

#include "engine/tasks/noise.h"

/* The first run of a model is slow, and a GPU's clock takes a few more to rise. */
enum { TIMED_RUNS = 8 };

static ulna_load_options without_optional(const ulna_load_options *options)
{
    ulna_load_options rest = *options;
    rest.backends = (ulna_backends){0};
    for (size_t i = 0; i < options->backends.count; i++)
        if (options->backends.at[i] != options->backends.optional)
            rest.backends.at[rest.backends.count++] = options->backends.at[i];
    return rest;
}

/* As a request that is alone would run: on all the threads. */
static ulna_status time_model(ulna_model *model, size_t threads, const atomic_bool *cancel, uint64_t *ns,
                              ulna_error *err)
{
    ulna_run_options run = {.cancel = cancel};
    if (threads > 1)
        ULNA_TRY(ulna_thread_pool_create(threads, &run.thread_pool, err));
    const ulna_status status = ulna_run_on_noise(model, &run, TIMED_RUNS, ns, err);
    ulna_thread_pool_free(run.thread_pool);
    return status;
}

/* Whether the model `with` the optional backend, which is the first, beats the one `without`. `note` says
 * why. */
static bool is_faster(ulna_model *with, ulna_model *without, const ulna_load_options *options,
                      const atomic_bool *cancel, ulna_error *note)
{
    const char *device = options->backends.optional->name, *other = options->backends.at[1]->name;
    uint64_t with_ns, without_ns;
    if (time_model(with, options->threads, cancel, &with_ns, note) ||
        time_model(without, options->threads, cancel, &without_ns, note)) {
        ulna_error_prefix(note, "backend '%s' is used, as the model cannot be timed", other);
        return false;
    }
    ulna_error_set(note, "backend '%s' is the fastest: %.3f ms on %s, %.3f ms on %s",
                   with_ns < without_ns ? device : other, (double)with_ns / 1e6, device,
                   (double)without_ns / 1e6, other);
    return with_ns < without_ns;
}

static bool uses(const ulna_model *model, const ulna_backend *backend)
{
    const ulna_backends *used = &ulna_model_describe(model)->backends;
    for (size_t i = 0; i < used->count; i++)
        if (used->at[i] == backend)
            return true;
    return false;
}

/* Some drivers find a fault only when a kernel is first launched. *out is NULL after a failure. */
static ulna_status load_and_try(ulna_model_loader *load, const void *source, const ulna_load_options *options,
                                const atomic_bool *cancel, ulna_model **out, ulna_error *err)
{
    *out = NULL;
    ULNA_TRY(load(source, options, out, err));
    if (uses(*out, options->backends.optional) &&
        ulna_run_on_noise(*out, &(ulna_run_options){.cancel = cancel}, 1, &(uint64_t){0}, err) ==
            ULNA_SYSTEM) {
        ulna_model_release(*out);
        *out = NULL;
        return ULNA_SYSTEM;
    }
    err->message[0] = '\0';
    return ULNA_OK;
}

ulna_status ulna_choose_backends(ulna_model_loader *load, const void *source,
                                 const ulna_load_options *options, const atomic_bool *cancel,
                                 ulna_model **out, ulna_error *err)
{
    const ulna_backend *optional = options->backends.optional;
    const ulna_status status = load_and_try(load, source, options, cancel, out, err);
    const bool has_failed = status == ULNA_SYSTEM || status == ULNA_TOO_LARGE;
    if (!optional || !(has_failed || (!status && options->backends.keep_fastest)))
        return status;
    if (!status && !uses(*out, optional)) {
        ulna_error_set(err, "backend '%s' takes none of the layers, so there is nothing to time",
                       optional->name);
        return ULNA_OK;
    }

    const ulna_load_options rest = without_optional(options);
    ulna_model *with = *out;
    ulna_error note = *err;
    const ulna_status second = load_and_try(load, source, &rest, cancel, out, err);
    if (second && with) {
        *out = with;
        ulna_error_prefix(err, "backend '%s' is used, as the model does not load without it", optional->name);
        return ULNA_OK;
    }
    if (!second && has_failed) {
        ulna_error_prefix(&note, "backend '%s' is not available", optional->name);
    } else if (!second && is_faster(with, *out, options, cancel, &note)) {
        ulna_model_release(*out);
        *out = ulna_model_retain(with);
    }
    ulna_model_release(with);
    if (!second)
        *err = note;
    return second;
}
