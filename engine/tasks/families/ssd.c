/* Detectors whose graph has chosen the boxes already, as TensorFlow's SSD and EfficientDet models and Azure
 * Custom Vision's have. */
#include <string.h>

#include "engine/base/util.h"
#include "engine/tasks/detect.h"
#include "engine/tasks/inputs.h"

enum { SCORES, BOXES, CLASSES, COUNT }; /* the last is SIZE_MAX for a model that gives none */
enum { TENSORFLOW, CUSTOM_VISION };

static bool has_all(const size_t *outputs)
{
    return outputs[BOXES] != SIZE_MAX && outputs[CLASSES] != SIZE_MAX && outputs[SCORES] != SIZE_MAX;
}

static bool find_by_role(const ulna_model_info *model, size_t *outputs)
{
    static const ulna_role roles[] = {[SCORES] = ULNA_ROLE_SCORES,
                                      [BOXES] = ULNA_ROLE_BOXES,
                                      [CLASSES] = ULNA_ROLE_CLASSES,
                                      [COUNT] = ULNA_ROLE_COUNT};
    for (size_t i = 0; i < ULNA_COUNT(roles); i++) {
        outputs[i] = SIZE_MAX;
        for (size_t place = model->output_count; place-- > 0;)
            if (model->output_evidence[place].role == roles[i])
                outputs[i] = place;
    }
    return has_all(outputs);
}

/* TFLite's metadata has names of its own for the outputs, which say more than the converter's. */
static bool is_called(const ulna_model_info *model, size_t output, const char *word)
{
    const char *described = output < ULNA_DESCRIBED_OUTPUTS ? model->metadata.output_names[output] : NULL;
    return strcasestr(model->outputs[output].name, word) || (described && strcasestr(described, word));
}

static bool holds_classes(const ulna_model_info *model, size_t output)
{
    return is_called(model, output, "class") || is_called(model, output, "categor") ||
           is_called(model, output, "label");
}

/* Boxes [1, N, 4], a count, and two lists [1, N] that their names tell apart, or else their order: TensorFlow
 * 1 gives boxes, classes, scores, count, and TensorFlow 2 gives scores, boxes, count, classes. */
static bool find_by_shape(const ulna_model_info *model, size_t *outputs)
{
    size_t lists[4], list_count = 0;
    outputs[BOXES] = outputs[COUNT] = SIZE_MAX;
    for (size_t i = 0; model->output_count <= 4 && i < model->output_count; i++) {
        const ulna_tensor *output = &model->outputs[i];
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
    const bool scores_first = is_called(model, lists[0], "score") || holds_classes(model, lists[1]) ||
                              (!is_called(model, lists[1], "score") && !holds_classes(model, lists[0]) &&
                               lists[0] < outputs[BOXES]);
    outputs[SCORES] = lists[!scores_first];
    outputs[CLASSES] = lists[scores_first];
    const int64_t rows = model->outputs[outputs[BOXES]].shape.dims[1];
    return model->outputs[lists[0]].shape.dims[1] == rows && model->outputs[lists[1]].shape.dims[1] == rows;
}

static const char *match(ulna_task *task)
{
    const ulna_model_info *model = task->model;
    if (!find_by_role(model, task->outputs) && !find_by_shape(model, task->outputs))
        return "boxes [1, N, 4], classes [1, N] and scores [1, N]";
    const ulna_output_evidence *classes = &model->output_evidence[task->outputs[CLASSES]];
    task->label_hints =
        (ulna_label_hints){.count = classes->class_count, .no_background = classes->class_count > 0};
    task->label_hints.counts_coco_ids_from_one =
        !classes->class_count && is_called(model, task->outputs[CLASSES], "detection_classes");
    if (is_called(model, task->outputs[BOXES], "detected_boxes")) {
        task->variant = CUSTOM_VISION;
        task->picture = (ulna_picture_settings){.resize = ULNA_FIT_STRETCH, ULNA_SCALING(0, 1)};
    }
    return NULL;
}

/* PyTorch's detectors have the same shapes under the name "labels", with x first and in pixels. */
static ulna_certainty recognize(const ulna_task *task)
{
    if (task->model->output_evidence[task->outputs[SCORES]].role == ULNA_ROLE_SCORES)
        return ULNA_CERTAIN;
    const bool is_from_pytorch = strcasestr(task->model->outputs[task->outputs[CLASSES]].name, "label") ||
                                 task->model->input_count > 1;
    return ulna_takes_pictures(task) && !is_from_pytorch ? ULNA_CERTAIN : ULNA_UNLIKELY;
}

static ulna_box_layout layout_of(const ulna_task *task)
{
    if (task->model->metadata.boxes.form)
        return task->model->metadata.boxes;
    return task->variant == CUSTOM_VISION
               ? (ulna_box_layout){.form = ULNA_BOX_CORNERS, .places = {0, 1, 2, 3}}
               : (ulna_box_layout){.form = ULNA_BOX_CORNERS, .places = {1, 0, 3, 2}};
}

static ulna_status read_box(const ulna_search *search, const ulna_box_layout *layout,
                            ulna_candidate *candidate, ulna_error *err)
{
    const float farthest = 8; /* in sizes of the input; a box may well reach a little past it */
    const ulna_tensor *boxes = ulna_task_output(search->inference, BOXES);
    float box[4];
    for (size_t i = 0; i < ULNA_COUNT(box); i++) {
        box[i] = ulna_real(boxes, 4 * candidate->row + layout->places[i]);
        if (!layout->is_in_pixels && fabsf(box[i]) > farthest && candidate->score >= search->min_score)
            return ulna_fail(err, ULNA_INVALID,
                             "output '%s' has a box at %g, expected about 0 to 1: the decoder 'ssd' does not "
                             "fit this model",
                             boxes->name, (double)box[i]);
    }
    const bool has_size = layout->form == ULNA_BOX_CORNER_AND_SIZE;
    candidate->low = (ulna_point){box[0], box[1]};
    candidate->high = (ulna_point){box[2] + (has_size ? box[0] : 0), box[3] + (has_size ? box[1] : 0)};
    if (layout->form == ULNA_BOX_CENTER_AND_SIZE)
        ulna_set_center_and_size(candidate, box[0], box[1], box[2], box[3]);
    if (!layout->is_in_pixels)
        ulna_scale_candidate(candidate, search->size);
    return ULNA_OK;
}

static ulna_status gather(ulna_search *search, ulna_error *err)
{
    const ulna_inference *inference = search->inference;
    const ulna_tensor *classes = ulna_task_output(inference, CLASSES),
                      *scores = ulna_task_output(inference, SCORES);
    const bool has_count =
        inference->task->outputs[COUNT] != SIZE_MAX && ulna_tensor_count(ulna_task_output(inference, COUNT));
    const float count = has_count ? ulna_real(ulna_task_output(inference, COUNT), 0) : INFINITY;
    const ulna_box_layout layout = layout_of(inference->task);
    size_t rows = ULNA_MIN(ulna_tensor_count(classes), ulna_tensor_count(scores));
    rows = ULNA_MIN(rows, ulna_tensor_count(ulna_task_output(inference, BOXES)) / 4);
    for (size_t row = 0; row < rows && (float)row < count; row++) {
        ulna_candidate candidate = {.score = ulna_real(scores, row), .row = row};
        if (ulna_real(classes, row) < 0) /* padding */
            continue;
        ULNA_TRY(ulna_read_class(search, ulna_real(classes, row), &candidate.index, err));
        ULNA_TRY(read_box(search, &layout, &candidate, err));
        ULNA_TRY(ulna_add_candidate(search, candidate, err));
    }
    return ULNA_OK;
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    return ulna_detect(inference, &(ulna_detector){.gather = gather}, NULL, err);
}

const ulna_task_family ulna_ssd_family = {
    .name = "ssd",
    .gives = ULNA_DETECTIONS,
    .defaults = {ULNA_DETECTOR_LIMITS},
    .match = match,
    .recognize = recognize,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
