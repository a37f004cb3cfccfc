/* Detectors that choose their own boxes: YOLOv10, YOLO26, and Ultralytics' exports with nms=True. */
#include "engine/tasks/families/yolo_head.h"
#include "engine/tasks/inputs.h"

static const ulna_yolo_form form = {.kind = ULNA_YOLO_END_TO_END};

static const char *match(ulna_task *task)
{
    return ulna_yolo_match(task, form);
}

static ulna_certainty recognize(const ulna_task *task)
{
    ulna_yolo_head head;
    if (task->declared.is_transformer ||
        !ulna_yolo_declared_head(task, (ulna_yolo_form){.kind = ULNA_YOLO_EITHER}, &head) ||
        head.form.kind != ULNA_YOLO_END_TO_END)
        return ULNA_UNLIKELY;
    if (task->declared.task)
        return ulna_declares_task(task, "detect") ? ULNA_CERTAIN : ULNA_UNLIKELY;
    return ulna_takes_pictures(task) && task->model->output_count == 1 && head.tensor->shape.rank == 3
               ? ULNA_SUSPECTED
               : ULNA_UNLIKELY;
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    return ulna_yolo_detect(inference, form, err);
}

const ulna_task_family ulna_yolo_end_to_end_family = {
    .name = "yolo_end_to_end",
    .gives = ULNA_DETECTIONS,
    .defaults = ULNA_ULTRALYTICS_DEFAULTS,
    .match = match,
    .recognize = recognize,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
