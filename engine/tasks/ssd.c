/* Detectors whose graph has chosen the boxes already, as TensorFlow's SSD and EfficientDet models have. */
#include <math.h>
#include <string.h>

#include "engine/base/util.h"
#include "engine/graph/element.h"
#include "engine/tasks/detect.h"
#include "engine/tasks/inputs.h"

enum { SCORES, BOXES, CLASSES, COUNT }; /* the last is SIZE_MAX for a model that gives none */

static size_t find_role(const ulna_model_info *info, ulna_role role)
{
    for (size_t i = 0; i < info->output_count; i++)
        if (info->roles[i] == role)
            return i;
    return SIZE_MAX;
}

static bool find_by_role(const ulna_model_info *info, size_t *outputs)
{
    outputs[BOXES] = find_role(info, ULNA_ROLE_BOXES);
    outputs[CLASSES] = find_role(info, ULNA_ROLE_CLASSES);
    outputs[SCORES] = find_role(info, ULNA_ROLE_SCORES);
    outputs[COUNT] = find_role(info, ULNA_ROLE_COUNT);
    return outputs[BOXES] != SIZE_MAX && outputs[CLASSES] != SIZE_MAX && outputs[SCORES] != SIZE_MAX;
}

/* Boxes [1, N, 4], a count, and two lists [1, N] that their names tell apart, or else their order: TensorFlow
 * 1 gives boxes, classes, scores, count, and TensorFlow 2 gives scores, boxes, count, classes. */
static bool find_by_shape(const ulna_model_info *info, size_t *outputs)
{
    size_t lists[4], list_count = 0;
    outputs[BOXES] = outputs[COUNT] = SIZE_MAX;
    for (size_t i = 0; info->output_count <= 4 && i < info->output_count; i++) {
        const ulna_tensor *output = &info->outputs[i];
        if (output->type == ULNA_COMPLEX64)
            return false;
        if (output->shape.rank == 3 && output->shape.dims[2] == 4 && outputs[BOXES] == SIZE_MAX)
            outputs[BOXES] = i;
        else if (output->shape.rank == 2)
            lists[list_count++] = i;
        else if (output->shape.rank == 0 || output->shape.rank == 1)
            outputs[COUNT] = i;
    }
    if (outputs[BOXES] == SIZE_MAX || list_count != 2)
        return false;
    const ulna_tensor *first = &info->outputs[lists[0]], *second = &info->outputs[lists[1]];
    const bool scores_first = strcasestr(first->name, "score") || strcasestr(second->name, "class") ||
                              (!strcasestr(second->name, "score") && !strcasestr(first->name, "class") &&
                               lists[0] < outputs[BOXES]);
    outputs[SCORES] = lists[!scores_first];
    outputs[CLASSES] = lists[scores_first];
    const int64_t rows = info->outputs[outputs[BOXES]].shape.dims[1];
    return first->shape.dims[1] == rows && second->shape.dims[1] == rows;
}

static const char *find_outputs(ulna_task *task)
{
    const bool is_found =
        find_by_role(task->model, task->outputs) || find_by_shape(task->model, task->outputs);
    return is_found ? NULL : "boxes [1, N, 4], classes [1, N] and scores [1, N]";
}

static bool recognizes(const ulna_task *task, size_t label_count)
{
    (void)label_count;
    return task->preprocess[task->picture_input].table ||
           find_by_role(task->model, (size_t[ULNA_MAX_TASK_OUTPUTS]){0});
}

static ulna_label_hints label_hints(const ulna_task *task)
{
    return (ulna_label_hints){.no_background =
                                  task->model->roles[task->outputs[CLASSES]] == ULNA_ROLE_CLASSES};
}

static float real(const ulna_tensor *tensor, size_t index)
{
    return ulna_get_real(tensor, tensor->data, index);
}

/* Boxes are (y_min, x_min, y_max, x_max). Of a batch, the first picture's are read. */
static ulna_status gather(const ulna_inference *inference, float min_score, ulna_buffer *candidates,
                          ulna_error *err)
{
    const size_t *places = inference->task->outputs;
    const ulna_tensor *outputs = inference->outputs;
    const ulna_tensor *boxes = &outputs[places[BOXES]], *classes = &outputs[places[CLASSES]];
    const ulna_tensor *scores = &outputs[places[SCORES]];
    const bool has_count = places[COUNT] != SIZE_MAX && ulna_tensor_count(&outputs[places[COUNT]]);
    const float count = has_count ? real(&outputs[places[COUNT]], 0) : INFINITY;
    size_t rows = ULNA_MIN(ulna_tensor_count(classes), ulna_tensor_count(scores));
    rows = ULNA_MIN(rows, ulna_tensor_count(boxes) / 4);
    for (size_t i = 0; i < rows && (float)i < count; i++) {
        const float index = real(classes, i);
        if (!(real(scores, i) >= min_score && index >= 0 && index < 0x1p31F))
            continue;
        const ulna_detection detection = {lrintf(index),
                                          real(scores, i),
                                          {real(boxes, 4 * i + 1), real(boxes, 4 * i)},
                                          {real(boxes, 4 * i + 3), real(boxes, 4 * i + 2)}};
        ulna_buffer_add(candidates, &detection, sizeof detection);
    }
    return ulna_buffer_status(candidates, err);
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    return ulna_detect(inference, gather, false, err);
}

const ulna_task_family ulna_ssd_family = {
    .name = "ssd",
    .gives = ULNA_DETECTIONS,
    .defaults = ULNA_DETECTOR_DEFAULTS,
    .find_outputs = find_outputs,
    .recognizes = recognizes,
    .label_hints = label_hints,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
