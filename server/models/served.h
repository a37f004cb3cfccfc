/* One version of a model as it is served: the engine's model, with its name, how pictures go in and answers
 * come out, and its running profile. It is reference-counted, and any thread may use it. */
#ifndef ULNA_MODELS_SERVED_H
#define ULNA_MODELS_SERVED_H

#include "config/settings.h"
#include "engine/runtime/profile.h"

typedef struct ulna_served ulna_served;

/* All is borrowed for the load. */
typedef struct {
    const char *name, *version;
    const char *path;     /* labels are looked for beside it: NAME.labels.txt, then labels.txt */
    const uint8_t *bytes; /* NULL to read `path`; otherwise nothing is looked for */
    size_t size;
    const char *labels;            /* the text of a labels file for a model given as bytes, or NULL */
    const ulna_settings *settings; /* its [model NAME] section, if any, says how to treat the model */
    ulna_load_options options;
    bool outlives_shared_labels; /* loads without a labels.txt that it shares, if that is unreadable */
    ulna_file_observer files;
    const atomic_bool *cancel; /* ends the trial runs that choose a backend; or NULL */
} ulna_served_source;

/* The caller releases *out. The message names the file. */
ulna_status ulna_served_load(const ulna_served_source *source, ulna_served **out, ulna_error *err);

/* The first part of a load: the graph, with the outputs and state that the settings name. The caller releases
 * it. The message does not name the file. */
ulna_status ulna_served_import(const ulna_served_source *source, ulna_graph **graph, ulna_metadata *metadata,
                               ulna_error *err);

/* Runs the model once on noise, outside its profile. A failure that other inputs may not meet is passed over.
 * `cancel` may be NULL. */
ulna_status ulna_served_warm(ulna_served *served, const atomic_bool *cancel, ulna_error *err);

ulna_served *ulna_served_retain(ulna_served *served);
void ulna_served_release(ulna_served *served); /* accepts NULL */

typedef struct {
    const char *name, *version;
    ulna_model *model;
    const ulna_model_info *info;
    const struct ulna_vision *vision; /* server/vision/vision.h */
    /* What a picture yields: "classify", "detect" or "segment"; NULL for tensors alone. */
    const char *task;
    /* Of the picture that the model takes: "NHWC" or "NCHW"; NULL when it takes none. */
    const char *picture_layout;
    size_t label_count;
    const char *labels_path; /* the file that was read for them, or NULL */
    const char *labels_flaw; /* why a file that models share could not be read, or NULL */
    const char *warning;     /* for the log: why its labels are not used, or NULL */
    /* For the log: why a backend was given up, or which was the fastest; or NULL. */
    const char *backend_note;
} ulna_served_info;

/* Borrowed and immutable: valid as long as the served model. */
const ulna_served_info *ulna_served_describe(const ulna_served *served);

/* Adds a run to the profile. */
ulna_status ulna_served_record(ulna_served *served, const ulna_run_record *record, ulna_error *err);

/* Notes how long a request took, from decoding its `input_bytes` to encoding. That foretells the time of the
 * next of that size, if the model is steady; the forecast for any other is UINT32_MAX. */
void ulna_served_note_time(ulna_served *served, size_t input_bytes, uint64_t ns);
uint32_t ulna_served_foresee_ns(const ulna_served *served, size_t input_bytes);

/* The profile over the runs so far, or the same as a trace for Perfetto. The caller deletes it. NULL when
 * memory runs out. */
cJSON *ulna_served_profile(ulna_served *served, bool as_trace);

#endif
