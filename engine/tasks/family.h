/* A task family is a kind of model, such as YOLOv8's detectors: how its inputs are made and what its outputs
 * mean. Each has a file here, and a row in task.c. */
#ifndef ULNA_TASKS_FAMILY_H
#define ULNA_TASKS_FAMILY_H

#include "engine/runtime/model.h"
#include "engine/tasks/preprocess.h"
#include "engine/tasks/request.h"
#include "engine/tasks/result.h"

enum { ULNA_MAX_TASK_OUTPUTS = 4 };

/* A family as it applies to one model. Immutable once made. */
typedef struct {
    const struct ulna_task_family *family;
    const ulna_model_info *model;
    ulna_findings_kind gives;              /* unasked */
    size_t outputs[ULNA_MAX_TASK_OUTPUTS]; /* the model's that the family reads; the first has the scores */
    ulna_preprocess *preprocess;           /* for each input */
    size_t picture_input;                  /* the first that takes a picture, or 0 */
    ulna_labels labels;
    const char *warning; /* why the labels are not used, or NULL */
    bool softmax;
    float min_score, iou;
    size_t max_detections;
} ulna_task;

/* A request on its way to a result. Each step prepares the inputs, runs the model and interprets its outputs.
 * One thread at a time. */
typedef struct {
    const ulna_task *task;
    const ulna_request *request;
    ulna_result *result;
    size_t step;
    bool has_more_steps; /* `interpret` sets it for a further run, as over the next window of a recording */

    /* Of the step at hand. */
    ulna_tensor *inputs; /* in the model's order */
    bool has_picture;
    const ulna_tensor *outputs;
    ulna_region region; /* holds the inputs */
} ulna_inference;

typedef struct ulna_task_family {
    const char *name; /* for the setting `decoder` */
    ulna_findings_kind gives;
    bool needs_labels; /* without them or the setting, it gives findings only when asked for `top` */
    ulna_model_settings defaults; /* for `resize`, `min_score`, `iou` and `max_detections` */

    /* Sets task->outputs. Returns what the model lacks for this family, or NULL. */
    const char *(*find_outputs)(ulna_task *task);
    /* For a model that lacks nothing: whether it is of this family beyond doubt. NULL for yes. */
    bool (*recognizes)(const ulna_task *task, size_t label_count);
    ulna_label_hints (*label_hints)(const ulna_task *task);

    /* Sets the inputs, and the result's placement. */
    ulna_status (*prepare)(ulna_inference *inference, ulna_error *err);
    /* Adds findings to the result. NULL for a family that has none. */
    ulna_status (*interpret)(ulna_inference *inference, ulna_error *err);
} ulna_task_family;

#endif
