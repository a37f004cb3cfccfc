#include "engine/runtime/profile.h"

#include <math.h>
#include <search.h>
#include <string.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"

typedef struct profile_entry {
    struct profile_entry *next;
    cJSON *about; /* all but the times */
    const char *name, *type;
    uint64_t fingerprint, total_ns, max_ns;
} entry;

struct ulna_profile {
    entry *entries;
    void *known; /* a tree with an entry of each name and type, which spares a new step the search */
    uint64_t runs, total_ns;
    size_t arena_bytes, weight_bytes;
};

ulna_profile *ulna_profile_create(void)
{
    return ulna_calloc(1, sizeof(ulna_profile));
}

static void leave_in_list(void *item)
{
    (void)item;
}

void ulna_profile_free(ulna_profile *profile)
{
    if (profile)
        tdestroy(profile->known, leave_in_list);
    for (entry *at = profile ? profile->entries : NULL, *next; at; at = next) {
        next = at->next;
        cJSON_Delete(at->about);
        ulna_free(at);
    }
    ulna_free(profile);
}

static const char *name_of(const ulna_step *step)
{
    return step->layer_count ? step->layers[0]->name : step->kernel;
}

static const char *type_of(const ulna_step *step)
{
    return step->layer_count ? step->layers[0]->op->name : "copy";
}

/* Changes with the step's kernel and shapes, and is far cheaper to compare than its description. */
static uint64_t fingerprint_of(const ulna_step *step)
{
    uint64_t hash = step->layer_count;
    for (const char *letter = step->kernel; *letter; letter++)
        hash = hash * 31 + (uint8_t)*letter;
    for (size_t i = 0; i < step->read_count + step->write_count; i++) {
        const ulna_shape *shape =
            &(i < step->read_count ? step->reads[i] : step->writes[i - step->read_count])->shape;
        for (int axis = 0; axis < shape->rank; axis++)
            hash = hash * 0x9e3779b97f4a7c15U + (uint64_t)shape->dims[axis];
    }
    return hash;
}

static bool add_shape(cJSON *list, const ulna_shape *shape)
{
    cJSON *dims = cJSON_CreateArray();
    bool ok = cJSON_AddItemToArray(list, dims);
    for (int axis = 0; ok && axis < shape->rank; axis++)
        ok = cJSON_AddItemToArray(dims, cJSON_CreateNumber((double)shape->dims[axis]));
    return ok;
}

/* False for weights, and for what passes between the step's own layers. */
static bool is_computed(const ulna_tensor *tensor, const ulna_step *step)
{
    for (size_t i = 0; i < step->layer_count; i++)
        if (tensor->producer == step->layers[i])
            return false;
    return tensor->producer || tensor->is_input;
}

/* A step's ends are those of its layers: on a device it reads and writes nothing that the runtime sees. */
static bool add_ends(cJSON *about, const ulna_step *step)
{
    cJSON *inputs = cJSON_AddArrayToObject(about, "inputs"),
          *outputs = cJSON_AddArrayToObject(about, "outputs");
    bool ok = inputs && outputs;
    for (size_t i = 0; i < step->layer_count; i++) {
        for (size_t j = 0; ok && j < step->layers[i]->input_count; j++) {
            const ulna_tensor *input = step->layers[i]->inputs[j];
            if (input && is_computed(input, step))
                ok = add_shape(inputs, &input->shape);
        }
    }
    const ulna_layer *last = step->layer_count ? step->layers[step->layer_count - 1] : NULL;
    for (size_t i = 0; ok && last && i < last->output_count; i++)
        ok = add_shape(outputs, &last->outputs[i]->shape);
    for (size_t i = 0; ok && !last && i < step->read_count; i++)
        ok = add_shape(inputs, &step->reads[i]->shape);
    for (size_t i = 0; ok && !last && i < step->write_count; i++)
        ok = add_shape(outputs, &step->writes[i]->shape);
    return ok;
}

static bool describe(entry *at, const ulna_step *step)
{
    cJSON *about = cJSON_CreateObject();
    const cJSON *name = cJSON_AddStringToObject(about, "name", name_of(step));
    cJSON *fused = name && cJSON_AddStringToObject(about, "type", type_of(step))
                       ? cJSON_AddArrayToObject(about, "fused")
                       : NULL;
    bool ok = fused != NULL;
    uint64_t macs = 0;
    for (size_t i = 0; ok && i < step->layer_count; i++) {
        const ulna_layer *layer = step->layers[i];
        macs += layer->op->macs ? layer->op->macs(layer) : 0;
        ok = i == 0 || cJSON_AddItemToArray(fused, cJSON_CreateString(layer->name));
    }
    ok = ok && cJSON_AddStringToObject(about, "backend", step->backend->name) &&
         cJSON_AddStringToObject(about, "kernel", step->kernel) && add_ends(about, step) &&
         cJSON_AddNumberToObject(about, "macs", (double)macs);
    cJSON_Delete(ok ? at->about : about);
    if (ok) {
        at->about = about;
        at->name = name->valuestring;
        at->type = type_of(step);
    }
    return ok;
}

static int compare(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    const int by_name = strcmp(a->name, b->name);
    return by_name ? by_name : strcmp(a->type, b->type);
}

/* The step's entry at or after *cursor, which is made there if need be. NULL when memory runs out. */
static entry *find_entry(ulna_profile *profile, entry **cursor, const ulna_step *step)
{
    const entry wanted = {.name = name_of(step), .type = type_of(step)};
    entry *at = *cursor;
    if (at && compare(at, &wanted) != 0 && !tfind(&wanted, &profile->known, compare))
        at = NULL;
    while (at && compare(at, &wanted) != 0)
        at = at->next;
    const uint64_t fingerprint = fingerprint_of(step);
    if (!at) {
        at = ulna_calloc(1, sizeof *at);
        if (!at || !describe(at, step) || !tsearch(at, &profile->known, compare)) {
            cJSON_Delete(at ? at->about : NULL);
            ulna_free(at);
            return NULL;
        }
        at->next = *cursor;
        *cursor = at;
    } else if (at->fingerprint != fingerprint && !describe(at, step)) {
        return NULL;
    }
    at->fingerprint = fingerprint;
    return at;
}

ulna_status ulna_profile_add(ulna_profile *profile, const ulna_run_record *record, ulna_error *err)
{
    entry **cursor = &profile->entries;
    for (size_t i = 0; i < record->step_count; i++) {
        entry *at = find_entry(profile, cursor, record->steps[i].step);
        if (!at)
            return ulna_no_memory(err);
        at->total_ns += record->steps[i].ns;
        at->max_ns = ULNA_MAX(at->max_ns, record->steps[i].ns);
        cursor = &at->next;
    }
    profile->runs++;
    profile->total_ns += record->total_ns;
    profile->arena_bytes = record->arena_bytes;
    profile->weight_bytes = record->weight_bytes;
    return ULNA_OK;
}

static bool add_mean(cJSON *object, const char *key, uint64_t ns, uint64_t runs)
{
    return cJSON_AddNumberToObject(object, key, round((double)ns / (double)ULNA_MAX(runs, 1)) / 1000) != NULL;
}

cJSON *ulna_profile_json(const ulna_profile *profile, const char *model_name)
{
    cJSON *json = cJSON_CreateObject();
    bool ok = cJSON_AddStringToObject(json, "model", model_name) &&
              cJSON_AddNumberToObject(json, "runs", (double)profile->runs) &&
              add_mean(json, "total_us", profile->total_ns, profile->runs) &&
              cJSON_AddNumberToObject(json, "arena_bytes", (double)profile->arena_bytes) &&
              cJSON_AddNumberToObject(json, "weight_bytes", (double)profile->weight_bytes);
    cJSON *layers = ok ? cJSON_AddArrayToObject(json, "layers") : NULL;
    ok = layers != NULL;
    for (const entry *at = profile->entries; ok && at; at = at->next) {
        cJSON *layer = cJSON_Duplicate(at->about, true);
        ok = cJSON_AddItemToArray(layers, layer) && add_mean(layer, "time_us", at->total_ns, profile->runs) &&
             add_mean(layer, "max_us", at->max_ns, 1);
    }
    if (ok)
        return json;
    cJSON_Delete(json);
    return NULL;
}
