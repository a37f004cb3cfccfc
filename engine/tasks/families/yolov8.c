/* Ultralytics' detectors from YOLOv8 on: one row for each cell, with no objectness. */
#include "engine/tasks/families/yolo_head.h"
#include "engine/tasks/inputs.h"

static const ulna_yolo_form form = {.kind = ULNA_YOLO_PLAIN};

static const char *match(ulna_task *task)
{
    return ulna_yolo_match(task, form);
}

/* Without metadata, the heads for poses and oriented boxes have the same rows, and look like more classes. */
static ulna_certainty recognize(const ulna_task *task)
{
    enum { COCO_CLASSES = 80, COCO_POSE_FIELDS = 56, DOTA_FIELDS = 20 };
    const ulna_output_evidence *evidence = &task->model->output_evidence[task->outputs[0]];
    ulna_yolo_head head;
    if (task->declared.task)
        return ulna_declares_task(task, "detect") && !task->declared.is_end_to_end ? ULNA_CERTAIN
                                                                                   : ULNA_UNLIKELY;
    const bool fits_grids = ulna_yolo_fits_grids(task, form, &head);
    if (ulna_yolo_fits_labels(task, &head))
        return fits_grids || head.is_transposed ? ULNA_CERTAIN : ULNA_SUSPECTED;
    if (!fits_grids)
        return ULNA_UNLIKELY;
    const bool has_only_classes = evidence->is_concatenated
                                      ? evidence->ends_in_sigmoid
                                      : head.fields != COCO_POSE_FIELDS && head.fields != DOTA_FIELDS;
    return head.classes == COCO_CLASSES || (head.is_transposed && (has_only_classes || head.classes == 1))
               ? ULNA_CERTAIN
               : ULNA_SUSPECTED;
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    return ulna_yolo_detect(inference, form, err);
}

const ulna_task_family ulna_yolov8_family = {
    .name = "yolov8",
    .gives = ULNA_DETECTIONS,
    .defaults = ULNA_ULTRALYTICS_DEFAULTS,
    .match = match,
    .recognize = recognize,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
