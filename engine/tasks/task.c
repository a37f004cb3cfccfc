#include "engine/tasks/task.h"

#include <string.h>

#include "engine/base/util.h"
#include "engine/tasks/inputs.h"

extern const ulna_task_family ulna_ssd_family, ulna_classify_family, ulna_segment_family, ulna_yolov5_family,
    ulna_yolov8_family;

static const ulna_task_family tensors_family = {.name = "none", .prepare = ulna_prepare_inputs};

/* The first that recognizes a model gets it. */
static const ulna_task_family *const families[] = {
    &ulna_ssd_family,    &ulna_classify_family, &ulna_segment_family,
    &ulna_yolov5_family, &ulna_yolov8_family,   &tensors_family,
};

const char *ulna_decoder_name(size_t index)
{
    return index == 0 ? "auto" : index <= ULNA_COUNT(families) ? families[index - 1]->name : NULL;
}

/* `name` is NULL to go by the model. */
static ulna_status choose_family(ulna_task *task, const char *name, size_t label_count, ulna_error *err)
{
    for (size_t i = 0; i < ULNA_COUNT(families); i++) {
        const ulna_task_family *family = task->family = families[i];
        if (name && strcmp(name, family->name) != 0)
            continue;
        memset(task->outputs, 0, sizeof task->outputs);
        const char *lacking = family->find_outputs ? family->find_outputs(task) : NULL;
        if (name && lacking)
            return ulna_fail(err, ULNA_INVALID, "the decoder in the settings needs %s, which the model lacks",
                             lacking);
        if (name || (!lacking && (!family->recognizes || family->recognizes(task, label_count))))
            break;
    }
    return ULNA_OK;
}

static ulna_status read_labels(ulna_task *task, ulna_bytes text, ulna_region *region, ulna_error *err)
{
    const ulna_label_hints hints =
        task->family->label_hints ? task->family->label_hints(task) : (ulna_label_hints){0};
    ULNA_TRY(ulna_labels_read(text, hints, region, &task->labels, err));
    const size_t count = task->labels.count;
    const bool is_sparse = task->labels.has_indices && count < hints.count;
    if (!hints.count || !count || count == hints.count || is_sparse)
        return ULNA_OK;
    task->labels = (ulna_labels){0};
    task->warning =
        ulna_region_print(region, "%zu labels came for the %zu classes of output '%s', so they are not used",
                          count, hints.count, task->model->outputs[task->outputs[0]].name);
    return task->warning ? ULNA_OK : ulna_no_memory(err);
}

static void apply_settings(ulna_task *task, const ulna_model_settings *given)
{
    const ulna_model_settings *defaults = &task->family->defaults;
    task->softmax = given->softmax == ULNA_SWITCH_ON;
    task->min_score = given->min_score > 0 ? given->min_score : defaults->min_score;
    task->iou = given->iou > 0 ? given->iou : defaults->iou;
    task->max_detections = given->max_detections ? given->max_detections : defaults->max_detections;
    for (size_t i = 0; i < task->model->input_count; i++)
        task->preprocess[i].resize = given->resize ? given->resize : defaults->resize;
}

/* The labels' count helps to tell the family, and the family then helps to read the labels. */
ulna_status ulna_task_create(const ulna_model_info *model, const ulna_model_settings *settings,
                             ulna_bytes labels, ulna_region *region, ulna_task *task, ulna_error *err)
{
    *task = (ulna_task){.model = model,
                        .preprocess = ulna_region_new(region, ulna_preprocess, model->input_count + 1)};
    if (!task->preprocess)
        return ulna_no_memory(err);
    for (size_t i = model->input_count; i-- > 0;) {
        ULNA_TRY(ulna_preprocess_create(&model->inputs[i], &model->metadata, i == 0, settings, region,
                                        &task->preprocess[i], err));
        if (task->preprocess[i].table)
            task->picture_input = i;
    }
    size_t label_count = 0;
    if (ulna_labels_count(labels, &label_count, err) == ULNA_NO_MEMORY)
        return ULNA_NO_MEMORY;
    const bool is_named = settings->decoder && strcmp(settings->decoder, "auto") != 0;
    ULNA_TRY(choose_family(task, is_named ? settings->decoder : NULL, label_count, err));
    ULNA_TRY(read_labels(task, labels, region, err));
    apply_settings(task, settings);
    if (is_named || task->labels.count || !task->family->needs_labels)
        task->gives = task->family->gives;
    return ULNA_OK;
}
