/* Ultralytics' oriented boxes: each row ends in an angle, in radians. */
#include "engine/base/util.h"
#include "engine/tasks/families/yolo_head.h"
#include "engine/tasks/inputs.h"

static const ulna_yolo_form form = {.extras = 1, .kind = ULNA_YOLO_EITHER, .gives_centers = true};

static const char *match(ulna_task *task)
{
    return ulna_yolo_match(task, form);
}

static ulna_certainty recognize(const ulna_task *task)
{
    ulna_yolo_head head;
    if (ulna_declares_task(task, "obb"))
        return ULNA_CERTAIN;
    return ulna_yolo_fits_grids(task, form, &head) && head.is_transposed ? ULNA_SUSPECTED : ULNA_UNLIKELY;
}

typedef struct {
    double xx, yy, xy;
} covariance;

/* Of points spread evenly over the rectangle. */
static covariance covariance_of(ulna_rectangle box)
{
    const double along = (double)box.width * box.width / 12, across = (double)box.height * box.height / 12,
                 cosine = cosf(box.angle), sine = sinf(box.angle);
    return (covariance){along * cosine * cosine + across * sine * sine,
                        along * sine * sine + across * cosine * cosine, (along - across) * cosine * sine};
}

static double determinant(covariance matrix)
{
    return fmax(matrix.xx * matrix.yy - matrix.xy * matrix.xy, 1e-9);
}

/* The probabilistic IoU: 1 less the Hellinger distance between the boxes, each taken as a Gaussian. */
static float overlap(const ulna_candidate *first, const ulna_candidate *second)
{
    const ulna_rectangle a = ulna_rectangle_of(first), b = ulna_rectangle_of(second);
    const covariance of_a = covariance_of(a), of_b = covariance_of(b),
                     mean = {(of_a.xx + of_b.xx) / 2, (of_a.yy + of_b.yy) / 2, (of_a.xy + of_b.xy) / 2};
    const double x = a.center.x - b.center.x, y = a.center.y - b.center.y;
    const double bhattacharyya =
        (mean.yy * x * x - 2 * mean.xy * x * y + mean.xx * y * y) / determinant(mean) / 8 +
        log(determinant(mean) / sqrt(determinant(of_a) * determinant(of_b))) / 2;
    return (float)(1 - sqrt(fmax(1 - exp(-bhattacharyya), 0)));
}

static ulna_status add_corners(ulna_search *search, const ulna_candidate *candidate, ulna_finding *finding,
                               ulna_error *err)
{
    ulna_result *result = search->inference->result;
    ulna_quad quad = ulna_corners_of(ulna_rectangle_of(candidate));
    for (size_t i = 0; i < ULNA_COUNT(quad.corners); i++)
        quad.corners[i] = ulna_to_picture(&result->placement, quad.corners[i]);
    finding->box = ulna_box_around(&result->placement, quad.corners, ULNA_COUNT(quad.corners));
    return ulna_set_polygon(result, finding, quad.corners, ULNA_COUNT(quad.corners), err);
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    ulna_yolo_head head;
    ULNA_TRY(ulna_yolo_read_head(inference, form, &head, err));
    const ulna_detector detector = {.gather = ulna_yolo_gather,
                                    .suppression = ulna_yolo_suppression(&head, ULNA_SUPPRESS_FAST),
                                    .overlap = overlap,
                                    .describe = add_corners};
    return ulna_detect(inference, &detector, &head, err);
}

const ulna_task_family ulna_yolo_obb_family = {
    .name = "yolo_obb",
    .gives = ULNA_DETECTIONS,
    .defaults = ULNA_ULTRALYTICS_DEFAULTS,
    .match = match,
    .recognize = recognize,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
