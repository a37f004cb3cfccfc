/* Ultralytics' pose models: each row ends in keypoints, as x, y and usually a visibility. */
#include "engine/tasks/families/yolo_head.h"
#include "engine/tasks/inputs.h"

enum { COCO_KEYPOINTS = 17, WITH_VISIBILITY = 3 };

typedef struct {
    ulna_yolo_head head;
    ulna_point
        unit; /* of the keypoints, which some exports give in pixels though their boxes run from 0 to 1 */
} pose_head;

static size_t fields_of_keypoint(const ulna_task *task)
{
    return task->declared.keypoint_fields == 2 ? 2 : WITH_VISIBILITY;
}

static ulna_yolo_form form_of(const ulna_task *task)
{
    const size_t count = task->declared.keypoint_count ? task->declared.keypoint_count : COCO_KEYPOINTS;
    return (ulna_yolo_form){.extras = count * fields_of_keypoint(task), .kind = ULNA_YOLO_EITHER};
}

static const char *match(ulna_task *task)
{
    return ulna_yolo_match(task, form_of(task));
}

static ulna_certainty recognize(const ulna_task *task)
{
    ulna_yolo_head head;
    if (ulna_declares_task(task, "pose"))
        return ULNA_CERTAIN;
    return ulna_yolo_fits_grids(task, form_of(task), &head) && head.classes == 1 ? ULNA_SUSPECTED
                                                                                 : ULNA_UNLIKELY;
}

static ulna_status gather(ulna_search *search, ulna_error *err)
{
    pose_head *pose = search->context;
    pose->unit = ulna_yolo_unit(search, &pose->head, pose->head.fields - pose->head.form.extras);
    return ulna_yolo_gather(search, err);
}

static ulna_status add_keypoints(ulna_search *search, const ulna_candidate *candidate, ulna_finding *finding,
                                 ulna_error *err)
{
    const pose_head *pose = search->context;
    const size_t fields = fields_of_keypoint(search->inference->task);
    ULNA_TRY(ulna_begin_keypoints(search, finding, pose->head.form.extras / fields, err));
    for (size_t i = 0; i < finding->keypoint_count; i++) {
        const ulna_point place = {ulna_yolo_extra(&pose->head, candidate->row, i * fields) * pose->unit.x,
                                  ulna_yolo_extra(&pose->head, candidate->row, i * fields + 1) *
                                      pose->unit.y};
        float score =
            fields == WITH_VISIBILITY ? ulna_yolo_extra(&pose->head, candidate->row, i * fields + 2) : 1;
        ULNA_TRY(ulna_check_score(search->inference, &score, err));
        ulna_set_keypoint(search, &finding->keypoints[i], place, score);
    }
    return ULNA_OK;
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    pose_head pose;
    ULNA_TRY(ulna_yolo_read_head(inference, form_of(inference->task), &pose.head, err));
    const ulna_detector detector = {.gather = gather,
                                    .suppression = ulna_yolo_suppression(&pose.head, ULNA_SUPPRESS_IN_CLASS),
                                    .describe = add_keypoints};
    return ulna_detect(inference, &detector, &pose, err);
}

const ulna_task_family ulna_yolo_pose_family = {
    .name = "yolo_pose",
    .gives = ULNA_DETECTIONS,
    .defaults = ULNA_ULTRALYTICS_DEFAULTS,
    .match = match,
    .recognize = recognize,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
