/* PaddleOCR's text detector, DBNet, gives the probability of text at each pixel. It marks each line shrunken,
 * so that neighbours stay apart, and so the rectangle around each mark is grown again. */
#include <stdlib.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"
#include "engine/media/contours.h"
#include "engine/tasks/detect.h"
#include "engine/tasks/inputs.h"

static const float text_threshold = 0.3F, least_thickness = 3, growth = 1.6F;

/* Its width and height, if the output is one map. */
static bool find_map(const ulna_tensor *output, int64_t size[2])
{
    const int64_t *dims = output->shape.dims;
    const int rank = output->shape.rank, last = rank == 4 && dims[1] != 1 ? 2 : rank - 1;
    if (output->type == ULNA_COMPLEX64 || (rank != 3 && (rank != 4 || (dims[1] != 1 && dims[3] != 1))))
        return false;
    size[ULNA_X] = dims[last];
    size[ULNA_Y] = dims[last - 1];
    return true;
}

static const char *match(ulna_task *task)
{
    const ulna_tensor *output = &task->model->outputs[0];
    return output->shape.rank == ULNA_UNKNOWN_RANK || find_map(output, (int64_t[2]){0})
               ? NULL
               : "one map [1, 1, H, W]";
}

static ulna_certainty recognize(const ulna_task *task)
{
    const bool is_map =
        task->model->outputs[0].shape.rank == 4 && task->model->output_evidence[0].role == ULNA_ROLE_SIGMOID;
    return ulna_takes_pictures(task) && task->model->output_count == 1 && is_map ? ULNA_SUSPECTED
                                                                                 : ULNA_UNLIKELY;
}

/* A pixel counts if it, or its neighbour to the left, above or between those, is text. */
static ulna_status mark_text(const ulna_search *search, const ulna_bitmap *bitmap, ulna_error *err)
{
    const ulna_tensor *map = ulna_task_output(search->inference, 0);
    for (size_t y = 0; y < bitmap->height; y++) {
        uint8_t *row = ulna_bitmap_row(bitmap, y),
                *below = ulna_bitmap_row(bitmap, ULNA_MIN(y + 1, bitmap->height - 1));
        for (size_t x = 0; x < bitmap->width; x++) {
            float probability = ulna_real(map, y * bitmap->width + x);
            if (probability >= 0 && probability <= text_threshold)
                continue;
            ULNA_TRY(ulna_check_score(search->inference, &probability, err));
            const size_t right = ULNA_MIN(x + 1, bitmap->width - 1);
            if (probability > text_threshold)
                row[x] = row[right] = below[x] = below[right] = 1;
        }
    }
    return ULNA_OK;
}

/* Over points a pixel apart within the rectangle, its edges included. */
static float mean_within(const ulna_tensor *map, const ulna_bitmap *bitmap, ulna_rectangle rectangle)
{
    const ulna_quad quad = ulna_corners_of(rectangle);
    const size_t columns = (size_t)lrintf(ulna_distance(quad.corners[0], quad.corners[1])),
                 rows = (size_t)lrintf(ulna_distance(quad.corners[0], quad.corners[3]));
    double sum = 0;
    for (size_t row = 0; row <= rows; row++) {
        for (size_t column = 0; column <= columns; column++) {
            const ulna_point at =
                ulna_point_in(&quad, (float)column / (float)columns, (float)row / (float)rows);
            const size_t x = ULNA_MIN((size_t)ULNA_MAX(at.x + 0.5F, 0), bitmap->width - 1),
                         y = ULNA_MIN((size_t)ULNA_MAX(at.y + 0.5F, 0), bitmap->height - 1);
            sum += ulna_real(map, y * bitmap->width + x);
        }
    }
    return (float)(sum / (double)((rows + 1) * (columns + 1)));
}

/* PaddleOCR does this in whole pixels, and what a line is read as may turn on one of them. */
static ulna_rectangle grow(ulna_rectangle mark, float margin)
{
    ulna_quad quad = ulna_corners_of(mark);
    ulna_point hull[2 * ULNA_COUNT(quad.corners)];
    for (ulna_point *corner = quad.corners; corner < quad.corners + ULNA_COUNT(quad.corners); corner++)
        *corner = (ulna_point){floorf(corner->x + 1e-3F), floorf(corner->y + 1e-3F)};
    ulna_rectangle line = ulna_enclose(quad.corners, ULNA_COUNT(quad.corners), hull);
    line.width += 2 * rintf(margin);
    line.height += 2 * rintf(margin);
    return line;
}

/* The candidate is in pixels of the map. */
static ulna_status add_line(ulna_search *search, const ulna_bitmap *bitmap, const ulna_contour *contour,
                            ulna_error *err)
{
    ulna_point *hull = ulna_calloc(2 * contour->outline_count, sizeof *hull);
    if (!hull)
        return ulna_no_memory(err);
    const ulna_rectangle mark = ulna_enclose(contour->outline, contour->outline_count, hull);
    ulna_free(hull);
    if (fminf(mark.width, mark.height) < least_thickness)
        return ULNA_OK;
    const float margin = growth * mark.width * mark.height / (2 * (mark.width + mark.height));
    const ulna_rectangle line = grow(mark, margin);
    ulna_candidate candidate = {.score = mean_within(ulna_task_output(search->inference, 0), bitmap, mark),
                                .angle = line.angle};
    ulna_set_center_and_size(&candidate, line.center.x, line.center.y, line.width, line.height);
    return ulna_add_candidate(search, candidate, err);
}

static ulna_status gather(ulna_search *search, ulna_error *err)
{
    const int64_t *size = search->context;
    ulna_bitmap bitmap;
    ulna_status status = ulna_bitmap_create((size_t)size[ULNA_X], (size_t)size[ULNA_Y], &bitmap, err);
    if (status == ULNA_OK)
        status = mark_text(search, &bitmap, err);
    ulna_contour contour;
    while (status == ULNA_OK && (status = ulna_next_contour(&bitmap, &contour, err)) == ULNA_OK &&
           contour.area)
        status = add_line(search, &bitmap, &contour, err);
    ulna_bitmap_free(&bitmap);
    return status;
}

static ulna_status add_corners(ulna_search *search, const ulna_candidate *candidate, ulna_finding *finding,
                               ulna_error *err)
{
    const int64_t *size = search->context;
    ulna_result *result = search->inference->result;
    ulna_quad quad = ulna_corners_of(ulna_rectangle_of(candidate));
    for (ulna_point *corner = quad.corners; corner < quad.corners + ULNA_COUNT(quad.corners); corner++) {
        const ulna_point in_input = {corner->x * search->size.x / (float)size[ULNA_X],
                                     corner->y * search->size.y / (float)size[ULNA_Y]};
        *corner = ulna_clip_to_picture(&result->placement, ulna_to_picture(&result->placement, in_input));
        *corner = (ulna_point){rintf(corner->x), rintf(corner->y)};
    }
    finding->box = ulna_box_around(&result->placement, quad.corners, ULNA_COUNT(quad.corners));
    return ulna_set_polygon(result, finding, quad.corners, ULNA_COUNT(quad.corners), err);
}

static int by_top(const void *first, const void *second)
{
    const ulna_point *a = ((const ulna_finding *)first)->polygon,
                     *b = ((const ulna_finding *)second)->polygon;
    return a->y != b->y ? (a->y > b->y) - (a->y < b->y) : (a->x > b->x) - (a->x < b->x);
}

/* From the top down, and from left to right among those that start at about the same height. */
static void put_in_reading_order(ulna_finding *lines, size_t count)
{
    const float same_height = 10;
    qsort(lines, count, sizeof *lines, by_top);
    for (size_t i = 1; i < count; i++) {
        const ulna_finding line = lines[i];
        size_t place = i;
        for (; place && line.polygon->y - lines[place - 1].polygon->y < same_height &&
               line.polygon->x < lines[place - 1].polygon->x;
             place--)
            lines[place] = lines[place - 1];
        lines[place] = line;
    }
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    const ulna_tensor *map = ulna_task_output(inference, 0);
    int64_t size[2];
    if (!find_map(map, size) || map->shape.dims[0] != 1)
        return ulna_refuse_shape(inference, map, "one picture's map", err);
    ULNA_TRY(ulna_detect(inference, &(ulna_detector){.gather = gather, .describe = add_corners}, size, err));
    put_in_reading_order(inference->result->findings, inference->result->finding_count);
    return ULNA_OK;
}

const ulna_task_family ulna_text_boxes_family = {
    .name = "text_boxes",
    .gives = ULNA_DETECTIONS,
    .label = "text",
    .finds_text = true,
    .defaults =
        {.picture = {.free_size = {.least_shorter_side = 736, .most_longer_side = 2000, .multiple = 32},
                     .resize = ULNA_FIT_STRETCH,
                     .colors = ULNA_COLORS_BGR,
                     ULNA_SCALING(127.5F, 127.5F)},
         .min_score = 0.5F,
         .max_detections = 1000},
    .match = match,
    .recognize = recognize,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
