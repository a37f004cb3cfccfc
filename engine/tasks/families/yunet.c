/* YuNet finds faces with five keypoints: the eyes, the nose and the corners of the mouth. It has four outputs
 * for each of three strides, with a row for each cell of that grid. */
#include <stdio.h>

#include "engine/base/util.h"
#include "engine/tasks/detect.h"
#include "engine/tasks/inputs.h"

enum { CLASS, OBJECT, BOX, KEYPOINTS, KINDS };
enum { LEVELS = 3, FINEST_STRIDE = 8, KEYPOINT_COUNT = 5 };

static const struct {
    const char *name;
    size_t fields;
} kinds[KINDS] = {{"cls", 1}, {"obj", 1}, {"bbox", 4}, {"kps", 10}};

static const char *match(ulna_task *task)
{
    for (size_t i = 0; i < (size_t)LEVELS * KINDS; i++) {
        char name[16];
        snprintf(name, sizeof name, "%s_%d", kinds[i % KINDS].name, FINEST_STRIDE << i / KINDS);
        task->outputs[i] = ulna_find_output(task->model, name);
        if (task->outputs[i] == task->model->output_count ||
            task->model->outputs[task->outputs[i]].type == ULNA_COMPLEX64)
            return "the outputs cls_8, obj_8, bbox_8 and kps_8, and the same for 16 and 32";
    }
    return NULL;
}

static ulna_certainty recognize(const ulna_task *task)
{
    (void)task;
    return ULNA_SUSPECTED;
}

/* A candidate's row counts the cells of its level, times the number of levels, plus that level. */
typedef struct {
    const ulna_inference *inference;
    size_t level, index;
    float stride;
    ulna_point corner; /* in cells */
} cell;

static cell cell_at(const ulna_search *search, size_t row)
{
    const size_t level = row % LEVELS, index = row / LEVELS, stride = (size_t)FINEST_STRIDE << level;
    const size_t columns = ulna_divide_up((size_t)search->size.x, stride), x = index % columns,
                 y = index / columns;
    return (cell){search->inference, level, index, (float)stride, {(float)x, (float)y}};
}

static float value_of(const cell *at, size_t kind, size_t field)
{
    return ulna_real(ulna_task_output(at->inference, at->level * KINDS + kind),
                     at->index * kinds[kind].fields + field);
}

static ulna_point point_of(const cell *at, size_t kind, size_t first_field)
{
    return (ulna_point){(at->corner.x + value_of(at, kind, first_field)) * at->stride,
                        (at->corner.y + value_of(at, kind, first_field + 1)) * at->stride};
}

static ulna_status gather_level(ulna_search *search, size_t level, ulna_error *err)
{
    const size_t stride = (size_t)FINEST_STRIDE << level;
    const size_t cells =
        ulna_divide_up((size_t)search->size.x, stride) * ulna_divide_up((size_t)search->size.y, stride);
    const ulna_tensor *outputs[KINDS];
    for (size_t kind = 0; kind < KINDS; kind++) {
        outputs[kind] = ulna_task_output(search->inference, level * KINDS + kind);
        if (ulna_tensor_count(outputs[kind]) != cells * kinds[kind].fields)
            return ulna_refuse_shape(search->inference, outputs[kind], "a row for each cell of its grid",
                                     err);
    }
    for (size_t i = 0; i < cells; i++) {
        const float product = ulna_real(outputs[CLASS], i) * ulna_real(outputs[OBJECT], i);
        if (product < search->min_score * search->min_score)
            continue;
        ulna_candidate candidate = {.score = sqrtf(product), .row = i * LEVELS + level};
        const cell at = cell_at(search, candidate.row);
        const ulna_point center = point_of(&at, BOX, 0);
        ulna_set_center_and_size(&candidate, center.x, center.y, expf(value_of(&at, BOX, 2)) * at.stride,
                                 expf(value_of(&at, BOX, 3)) * at.stride);
        ULNA_TRY(ulna_add_candidate(search, candidate, err));
    }
    return ULNA_OK;
}

static ulna_status gather(ulna_search *search, ulna_error *err)
{
    for (size_t level = 0; level < LEVELS; level++)
        ULNA_TRY(gather_level(search, level, err));
    return ULNA_OK;
}

static ulna_status add_keypoints(ulna_search *search, const ulna_candidate *candidate, ulna_finding *finding,
                                 ulna_error *err)
{
    const cell at = cell_at(search, candidate->row);
    ULNA_TRY(ulna_begin_keypoints(search, finding, KEYPOINT_COUNT, err));
    for (size_t i = 0; i < KEYPOINT_COUNT; i++)
        ulna_set_keypoint(search, &finding->keypoints[i], point_of(&at, KEYPOINTS, 2 * i), 1);
    return ULNA_OK;
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    static const ulna_detector detector = {
        .gather = gather, .suppression = ULNA_SUPPRESS_ANY, .describe = add_keypoints};
    return ulna_detect(inference, &detector, NULL, err);
}

const ulna_task_family ulna_yunet_family = {
    .name = "yunet",
    .gives = ULNA_DETECTIONS,
    .label = "face",
    .finds_faces = true,
    .defaults = {.picture = {.free_size.multiple = 32,
                             .resize = ULNA_FIT_LETTERBOX,
                             .align = ULNA_ALIGN_CORNER,
                             .padding = ULNA_ALL_THREE(0),
                             .colors = ULNA_COLORS_BGR,
                             ULNA_SCALING(0, 1)},
                 ULNA_DETECTOR_LIMITS,
                 .iou = 0.3F},
    .match = match,
    .recognize = recognize,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
