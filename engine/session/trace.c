#include "engine/session/trace.h"

#include <math.h>
#include <stdbool.h>

/* Times are whole nanoseconds, as Perfetto keeps them, so that rounding cannot make two slices overlap. */
static cJSON *add_slice(cJSON *events, const cJSON *name, const char *category, double start_ns,
                        double end_ns)
{
    cJSON *slice = cJSON_CreateObject();
    if (!cJSON_AddItemToArray(events, slice)) {
        cJSON_Delete(slice);
        return NULL;
    }
    const bool whole = cJSON_AddStringToObject(slice, "name", cJSON_GetStringValue(name)) &&
                       cJSON_AddStringToObject(slice, "cat", category) &&
                       cJSON_AddStringToObject(slice, "ph", "X") &&
                       cJSON_AddNumberToObject(slice, "ts", start_ns / 1000) &&
                       cJSON_AddNumberToObject(slice, "dur", (end_ns - start_ns) / 1000) &&
                       cJSON_AddNumberToObject(slice, "pid", 1) && cJSON_AddNumberToObject(slice, "tid", 1);
    return whole ? slice : NULL;
}

static double nanoseconds(const cJSON *object, const char *key)
{
    return rint(1000 * cJSON_GetNumberValue(cJSON_GetObjectItem(object, key)));
}

static bool add_slices(cJSON *events, const cJSON *profile)
{
    const cJSON *layers = cJSON_GetObjectItem(profile, "layers"), *layer;
    double sum = 0, start = 0;
    cJSON_ArrayForEach (layer, layers)
        sum += nanoseconds(layer, "time_us");
    if (!add_slice(events, cJSON_GetObjectItem(profile, "model"), "model", 0,
                   fmax(sum, nanoseconds(profile, "total_us"))))
        return false;
    cJSON_ArrayForEach (layer, layers) {
        const double end = start + nanoseconds(layer, "time_us");
        cJSON *slice = add_slice(events, cJSON_GetObjectItem(layer, "name"),
                                 cJSON_GetStringValue(cJSON_GetObjectItem(layer, "backend")), start, end);
        cJSON *details = cJSON_Duplicate(layer, true);
        if (!cJSON_AddItemToObject(slice, "args", details)) {
            cJSON_Delete(details);
            return false;
        }
        start = end;
    }
    return true;
}

cJSON *ulna_profile_trace(const cJSON *profile)
{
    cJSON *trace = cJSON_CreateObject();
    if (add_slices(cJSON_AddArrayToObject(trace, "traceEvents"), profile))
        return trace;
    cJSON_Delete(trace);
    return NULL;
}
