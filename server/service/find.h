/* Finds models: NAME.tflite (.onnx, .pb, .json), NAME/model.* and NAME/VERSION/model.*, given directly or
 * inside a folder. Hidden names inside a folder are passed over. */
#ifndef ULNA_SERVICE_FIND_H
#define ULNA_SERVICE_FIND_H

#include "config/settings.h"
#include "server/service/watch.h"

typedef struct {
    const char *name, *version;
    const char *path; /* NULL for the built-in model */
    uint64_t number;  /* the version's */
    bool is_loose;    /* it lies in a folder, perhaps among files that are no models */
    size_t order;     /* in which it was found */
} ulna_model_file;

/* A zeroed struct is empty. Its owner frees `region`, which holds all of it. */
typedef struct {
    ulna_model_file *at; /* by name, then from the highest version down, then as found */
    size_t count, capacity;
    ulna_region region;
} ulna_model_files;

/* With no paths it finds the built-in model. A path that cannot be read is listed as a model, so that loading
 * it says what is wrong. Each place is added to `watch` before it is read, so no change goes unseen.
 * Without `with_siblings`, a given folder that holds model.* stands for that model alone. */
ulna_status ulna_find_models(ulna_list paths, bool with_siblings, ulna_watch *watch, ulna_model_files *found,
                             ulna_error *err);

/* Whether it is a whole JSON file of another kind than a graph, as are those that come with many exports. */
bool ulna_is_other_json(const ulna_model_file *file);

/* Changes when the model's own file or its labels do. `labels` is a further file, or NULL. */
uint64_t ulna_model_stamp(const ulna_model_file *file, const char *labels);

#endif
