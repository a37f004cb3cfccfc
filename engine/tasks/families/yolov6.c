/* YOLOv6: one row for each cell, with an objectness that is always 1. */
#include "engine/tasks/families/yolo_head.h"
#include "engine/tasks/inputs.h"

static const ulna_yolo_form form = {.has_objectness = true};

static const char *match(ulna_task *task)
{
    return ulna_yolo_match(task, form);
}

/* Its rows and columns are those of YOLOX, whose objectness is not a constant. */
static ulna_certainty recognize(const ulna_task *task)
{
    ulna_yolo_head head;
    const bool has_constant = task->model->output_evidence[task->outputs[0]].has_constant_part;
    return ulna_yolo_fits_grids(task, form, &head) && !head.is_transposed && has_constant ? ULNA_CERTAIN
                                                                                          : ULNA_UNLIKELY;
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    return ulna_yolo_detect(inference, form, err);
}

const ulna_task_family ulna_yolov6_family = {
    .name = "yolov6",
    .gives = ULNA_DETECTIONS,
    .defaults = {.picture = ULNA_YOLO_PICTURE, ULNA_DETECTOR_LIMITS, .iou = 0.45F},
    .match = match,
    .recognize = recognize,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
