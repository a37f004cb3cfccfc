/* UltraFace gives the probabilities of background and face for each anchor, and its box as corners from 0
 * to 1. */
#include "engine/tasks/detect.h"
#include "engine/tasks/inputs.h"

enum { SCORES, BOXES };
enum { FACE = 1, CLASS_COUNT, BOX_FIELDS = 4 };

static const char *match(ulna_task *task)
{
    const ulna_model_info *model = task->model;
    for (size_t first = 0; model->output_count == 2 && first < 2; first++) {
        const ulna_tensor *scores = &model->outputs[first];
        task->outputs[SCORES] = first;
        task->outputs[BOXES] = !first;
        task->label_hints.count = CLASS_COUNT;
        if (ulna_ends_in_shape(scores, scores->shape.dims[1], CLASS_COUNT) &&
            ulna_ends_in_shape(&model->outputs[!first], scores->shape.dims[1], BOX_FIELDS))
            return NULL;
    }
    return "scores [1, N, 2] and boxes [1, N, 4]";
}

static ulna_certainty recognize(const ulna_task *task)
{
    return ulna_takes_pictures(task) ? ULNA_SUSPECTED : ULNA_UNLIKELY;
}

static ulna_status gather(ulna_search *search, ulna_error *err)
{
    const ulna_tensor *scores = ulna_task_output(search->inference, SCORES),
                      *boxes = ulna_task_output(search->inference, BOXES);
    const size_t rows = ulna_tensor_count(scores) / CLASS_COUNT;
    if (ulna_tensor_count(boxes) != rows * BOX_FIELDS)
        return ulna_refuse_shape(search->inference, boxes, "a box for each score", err);
    for (size_t row = 0; row < rows; row++) {
        const size_t first = row * BOX_FIELDS;
        ulna_candidate candidate = {.index = FACE,
                                    .score = ulna_real(scores, row * CLASS_COUNT + FACE),
                                    .low = {ulna_real(boxes, first), ulna_real(boxes, first + 1)},
                                    .high = {ulna_real(boxes, first + 2), ulna_real(boxes, first + 3)}};
        /* Exports "without postprocessing" have the same shapes, and leave offsets from the anchors there. */
        if (candidate.high.x < candidate.low.x || candidate.high.y < candidate.low.y)
            return ulna_refuse_shape(search->inference, boxes,
                                     "boxes by their corners, and these are offsets", err);
        ulna_scale_candidate(&candidate, search->size);
        ULNA_TRY(ulna_add_candidate(search, candidate, err));
    }
    return ULNA_OK;
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    return ulna_detect(inference, &(ulna_detector){.gather = gather, .suppression = ULNA_SUPPRESS_ANY}, NULL,
                       err);
}

const ulna_task_family ulna_ultraface_family = {
    .name = "ultraface",
    .gives = ULNA_DETECTIONS,
    .label = "face",
    .defaults = {.picture = {.resize = ULNA_FIT_STRETCH, ULNA_SCALING(127, 128)},
                 ULNA_DETECTOR_LIMITS,
                 .iou = 0.3F},
    .match = match,
    .recognize = recognize,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
