/* MoveNet gives 17 keypoints of a person as y, x and a score, from 0 to 1 of the input. The form for several
 * people adds a box and a score to each. That for one has neither, so they are the keypoints' extent and
 * their mean score. */
#include "engine/tasks/detect.h"
#include "engine/tasks/inputs.h"

enum {
    KEYPOINT_COUNT = 17,
    KEYPOINT_FIELDS = 3,
    POSE_FIELDS = KEYPOINT_COUNT * KEYPOINT_FIELDS,
    WITH_BOX = POSE_FIELDS + 5
};

static const char *match(ulna_task *task)
{
    const ulna_tensor *output = &task->model->outputs[0];
    const bool is_single = ulna_ends_in_shape(output, KEYPOINT_COUNT, KEYPOINT_FIELDS);
    task->variant = is_single ? POSE_FIELDS : WITH_BOX;
    task->label_hints = (ulna_label_hints){.count = 1, .no_background = true};
    return is_single || ulna_ends_in_shape(output, output->shape.dims[1], WITH_BOX)
               ? NULL
               : "[1, 1, 17, 3] or [1, N, 56]";
}

static ulna_certainty recognize(const ulna_task *task)
{
    enum { MULTIPOSE_PEOPLE = 6 };
    const bool is_usual =
        task->variant == POSE_FIELDS || task->model->outputs[0].shape.dims[1] == MULTIPOSE_PEOPLE;
    return ulna_takes_pictures(task) && is_usual ? ULNA_SUSPECTED : ULNA_UNLIKELY;
}

static float field(const ulna_search *search, size_t row, size_t index)
{
    return ulna_real(ulna_task_output(search->inference, 0),
                     row * (size_t)search->inference->task->variant + index);
}

static ulna_point point_of(const ulna_search *search, size_t row, size_t first_field)
{
    return (ulna_point){field(search, row, first_field + 1) * search->size.x,
                        field(search, row, first_field) * search->size.y};
}

static ulna_candidate around_keypoints(const ulna_search *search, size_t row)
{
    ulna_candidate person = {.low = {INFINITY, INFINITY}, .high = {-INFINITY, -INFINITY}, .row = row};
    for (size_t i = 0; i < POSE_FIELDS; i += KEYPOINT_FIELDS) {
        const ulna_point point = point_of(search, row, i);
        person.low = (ulna_point){fminf(person.low.x, point.x), fminf(person.low.y, point.y)};
        person.high = (ulna_point){fmaxf(person.high.x, point.x), fmaxf(person.high.y, point.y)};
        person.score += field(search, row, i + 2) / KEYPOINT_COUNT;
    }
    return person;
}

static ulna_status gather(ulna_search *search, ulna_error *err)
{
    const size_t fields = (size_t)search->inference->task->variant,
                 rows = ulna_tensor_count(ulna_task_output(search->inference, 0)) / fields;
    for (size_t row = 0; row < rows; row++) {
        const ulna_candidate person = fields == POSE_FIELDS
                                          ? around_keypoints(search, row)
                                          : (ulna_candidate){.score = field(search, row, WITH_BOX - 1),
                                                             .low = point_of(search, row, POSE_FIELDS),
                                                             .high = point_of(search, row, POSE_FIELDS + 2),
                                                             .row = row};
        ULNA_TRY(ulna_add_candidate(search, person, err));
    }
    return ULNA_OK;
}

static ulna_status add_keypoints(ulna_search *search, const ulna_candidate *person, ulna_finding *finding,
                                 ulna_error *err)
{
    ULNA_TRY(ulna_begin_keypoints(search, finding, KEYPOINT_COUNT, err));
    for (size_t i = 0; i < KEYPOINT_COUNT; i++) {
        float score = field(search, person->row, i * KEYPOINT_FIELDS + 2);
        ULNA_TRY(ulna_check_score(search->inference, &score, err));
        ulna_set_keypoint(search, &finding->keypoints[i], point_of(search, person->row, i * KEYPOINT_FIELDS),
                          score);
    }
    return ULNA_OK;
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    return ulna_detect(inference, &(ulna_detector){.gather = gather, .describe = add_keypoints}, NULL, err);
}

const ulna_task_family ulna_movenet_family = {
    .name = "movenet",
    .gives = ULNA_DETECTIONS,
    .label = "person",
    .defaults =
        {.picture = {.free_size = {.least_shorter_side = 256, .most_longer_side = 256, .multiple = 32},
                     .resize = ULNA_FIT_LETTERBOX,
                     .padding = ULNA_ALL_THREE(0),
                     ULNA_SCALING(0, 1)},
         .min_score = 0.2F,
         .max_detections = 100},
    .match = match,
    .recognize = recognize,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
