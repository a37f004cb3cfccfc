/* YOLOv5 and YOLOv7: three anchors for each cell, each with its objectness. */
#include "engine/tasks/families/yolo_head.h"
#include "engine/tasks/inputs.h"

static const ulna_yolo_form form = {.has_objectness = true, .anchors = ULNA_YOLOV5_ANCHORS};

static const char *match(ulna_task *task)
{
    return ulna_yolo_match(task, form);
}

static ulna_certainty recognize(const ulna_task *task)
{
    ulna_yolo_head head, without_anchors;
    const bool fits_grids = ulna_yolo_fits_grids(task, form, &head);
    if (fits_grids && head.rows)
        return ULNA_CERTAIN;
    /* With a free size the rows tell nothing, but of the heads with an objectness only this one's exporter
     * stores names. */
    if (fits_grids && !head.is_transposed)
        return task->declared.labels && ulna_yolo_fits_labels(task, &head) ? ULNA_CERTAIN : ULNA_SUSPECTED;
    /* Where the rows are not those of any grids, the labels may still show that there is an objectness. */
    const bool fits_labels = ulna_yolo_fits_labels(task, &head) && !head.is_transposed;
    return fits_labels &&
                   !ulna_yolo_fits_grids(task, (ulna_yolo_form){.has_objectness = true}, &without_anchors)
               ? ULNA_CERTAIN
               : ULNA_UNLIKELY;
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    return ulna_yolo_detect(inference, form, err);
}

const ulna_task_family ulna_yolov5_family = {
    .name = "yolov5",
    .gives = ULNA_DETECTIONS,
    .defaults = {.picture = ULNA_YOLO_PICTURE, ULNA_DETECTOR_LIMITS, .iou = 0.45F},
    .match = match,
    .recognize = recognize,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
