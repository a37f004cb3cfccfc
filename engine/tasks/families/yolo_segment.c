/* Instance masks from Ultralytics and YOLOv5. Each row ends in coefficients, and a second output holds as
 * many prototypes. An instance is where their weighted sum is above 0, within its box. */
#include "engine/base/memory.h"
#include "engine/base/util.h"
#include "engine/media/contours.h"
#include "engine/tasks/families/yolo_head.h"
#include "engine/tasks/inputs.h"

enum { HEAD, PROTOTYPES };
enum { ULTRALYTICS, YOLOV5 };

typedef struct {
    int64_t count, size[2];
    bool planar;
} prototypes;

/* They cover the input at a quarter of its size, and are laid out as it is, unless their shape plainly says
 * otherwise. */
static prototypes find_prototypes(const ulna_task *task, const ulna_shape *shape, const size_t input[2])
{
    const int64_t *dims = shape->dims;
    const prototypes planar = {dims[1], {dims[3], dims[2]}, true},
                     packed = {dims[3], {dims[2], dims[1]}, false};
    const int64_t width = (int64_t)input[ULNA_X], height = (int64_t)input[ULNA_Y];
    const bool planar_fits = planar.size[ULNA_X] * height == planar.size[ULNA_Y] * width,
               packed_fits = packed.size[ULNA_X] * height == packed.size[ULNA_Y] * width;
    return (planar_fits != packed_fits ? planar_fits : task->preprocess[task->picture_input].planar) ? planar
                                                                                                     : packed;
}

static ulna_yolo_form form_of(int variant, int64_t coefficients)
{
    enum { USUAL_COEFFICIENTS = 32 }; /* for a length that is free until the run */
    const size_t extras = coefficients > 0 ? (size_t)coefficients : USUAL_COEFFICIENTS;
    return variant == YOLOV5
               ? (ulna_yolo_form){.has_objectness = true, .anchors = ULNA_YOLOV5_ANCHORS, .extras = extras}
               : (ulna_yolo_form){.extras = extras, .kind = ULNA_YOLO_EITHER};
}

static int64_t declared_coefficients(const ulna_task *task)
{
    const ulna_shape *shape = &task->model->outputs[task->outputs[PROTOTYPES]].shape;
    return find_prototypes(task, shape, task->preprocess[task->picture_input].size).count;
}

static const char *match(ulna_task *task)
{
    const ulna_model_info *model = task->model;
    task->outputs[PROTOTYPES] = model->outputs[0].shape.rank == 4 ? 0 : 1;
    task->outputs[HEAD] = !task->outputs[PROTOTYPES];
    const ulna_tensor *planes = &model->outputs[task->outputs[PROTOTYPES]];
    if (model->output_count != 2 || planes->shape.rank != 4 || planes->type == ULNA_COMPLEX64)
        return "a head, and a mask's prototypes with 4 axes";
    ulna_yolo_head head;
    if (ulna_yolo_fits_grids(task, form_of(YOLOV5, declared_coefficients(task)), &head) &&
        !head.is_transposed)
        task->variant = YOLOV5;
    return ulna_yolo_match(task, form_of(task->variant, declared_coefficients(task)));
}

static ulna_certainty recognize(const ulna_task *task)
{
    ulna_yolo_head head;
    if (ulna_declares_task(task, "segment"))
        return ULNA_CERTAIN;
    if (!ulna_yolo_fits_grids(task, form_of(task->variant, declared_coefficients(task)), &head))
        return ULNA_UNLIKELY;
    return head.rows ? ULNA_CERTAIN : ULNA_SUSPECTED;
}

typedef struct {
    ulna_yolo_head head;
    prototypes planes;
} mask_head;

/* Along one axis: the input's pixels that lie in a box and on the picture, and the prototypes' cells under
 * them. */
typedef struct {
    size_t first, count;
    size_t first_cell, cell_count;
    float scale; /* from pixels to cells */
} span;

static span span_of(const ulna_extent *extent, float low, float high, int64_t cells)
{
    const float start = (float)ULNA_MAX(extent->start, 0),
                end = (float)ULNA_MIN(extent->start + extent->length, (int64_t)extent->input);
    const size_t first = (size_t)rintf(fminf(fmaxf(low, start), end)),
                 last = (size_t)rintf(fminf(fmaxf(high, start), end));
    const float scale = (float)cells / (float)extent->input;
    const size_t first_cell = ULNA_MIN((size_t)fmaxf((float)first * scale - 0.5F, 0), (size_t)cells - 1),
                 end_cell = ULNA_MIN((size_t)((float)ULNA_MAX(last, first) * scale) + 2, (size_t)cells);
    return (span){first, last > first ? last - first : 0, first_cell, end_cell - first_cell, scale};
}

static void sum_prototypes(const ulna_search *search, size_t row, const span spans[2], float *sums)
{
    const mask_head *mask = search->context;
    const ulna_tensor *tensor = ulna_task_output(search->inference, PROTOTYPES);
    const size_t count = (size_t)mask->planes.count, width = (size_t)mask->planes.size[ULNA_X],
                 area = width * (size_t)mask->planes.size[ULNA_Y];
    const size_t plane_step = mask->planes.planar ? area : 1, cell_step = mask->planes.planar ? 1 : count;
    for (size_t y = 0; y < spans[ULNA_Y].cell_count; y++, sums += spans[ULNA_X].cell_count) {
        const size_t first = (spans[ULNA_Y].first_cell + y) * width + spans[ULNA_X].first_cell;
        for (size_t plane = 0; plane < count; plane++) {
            const float coefficient = ulna_yolo_extra(&mask->head, row, plane);
            for (size_t x = 0; x < spans[ULNA_X].cell_count; x++)
                sums[x] += coefficient * ulna_real(tensor, plane * plane_step + (first + x) * cell_step);
        }
    }
}

/* The two cells that a pixel lies between, and the second's share. */
typedef struct {
    size_t first, second;
    float share;
} neighbours;

static neighbours neighbours_of(const span *along, size_t pixel)
{
    const float place =
        ULNA_MAX(((float)(along->first + pixel) + 0.5F) * along->scale - 0.5F - (float)along->first_cell, 0);
    const size_t first = ULNA_MIN((size_t)place, along->cell_count - 1);
    return (neighbours){first, ULNA_MIN(first + 1, along->cell_count - 1), place - (float)first};
}

static void draw_mask(const float *sums, const span spans[2], const ulna_bitmap *bitmap)
{
    for (size_t y = 0; y < bitmap->height; y++) {
        const neighbours rows = neighbours_of(&spans[ULNA_Y], y);
        const float *upper = sums + rows.first * spans[ULNA_X].cell_count,
                    *lower = sums + rows.second * spans[ULNA_X].cell_count;
        uint8_t *cells = ulna_bitmap_row(bitmap, y);
        for (size_t x = 0; x < bitmap->width; x++) {
            const neighbours columns = neighbours_of(&spans[ULNA_X], x);
            const float left =
                            upper[columns.first] + (lower[columns.first] - upper[columns.first]) * rows.share,
                        right = upper[columns.second] +
                                (lower[columns.second] - upper[columns.second]) * rows.share;
            cells[x] = left + (right - left) * columns.share > 0;
        }
    }
}

/* The area is that of all the mask's parts, and the outline that of the largest. */
static ulna_status measure_mask(ulna_result *result, ulna_bitmap *bitmap, const span spans[2],
                                ulna_buffer *outline, ulna_finding *finding, ulna_error *err)
{
    size_t cells = 0, largest = 0;
    ulna_contour part;
    do {
        ULNA_TRY(ulna_next_contour(bitmap, &part, err));
        cells += part.area;
        if (part.area > largest) {
            largest = part.area;
            outline->size = 0;
            ulna_buffer_add(outline, part.outline,
                            ulna_simplify(part.outline, part.outline_count, 1) * sizeof(ulna_point));
        }
    } while (part.area);
    ULNA_TRY(ulna_buffer_status(outline, err));
    const ulna_extent *x = &result->placement.axes[ULNA_X], *y = &result->placement.axes[ULNA_Y];
    finding->area = (uint64_t)llrint((double)cells * (double)x->picture / (double)x->length *
                                     (double)y->picture / (double)y->length);
    ulna_point *points = (ulna_point *)outline->bytes;
    const size_t count = outline->size / sizeof *points;
    for (size_t i = 0; i < count; i++)
        points[i] = ulna_to_picture(&result->placement,
                                    (ulna_point){points[i].x + (float)spans[ULNA_X].first + 0.5F,
                                                 points[i].y + (float)spans[ULNA_Y].first + 0.5F});
    return count ? ulna_set_polygon(result, finding, points, count, err) : ULNA_OK;
}

/* The mask is drawn at the size of the input, so its cost does not grow with the picture. */
static ulna_status add_mask(ulna_search *search, const ulna_candidate *box, ulna_finding *finding,
                            ulna_error *err)
{
    const mask_head *mask = search->context;
    ulna_result *result = search->inference->result;
    const span spans[2] = {
        span_of(&result->placement.axes[ULNA_X], box->low.x, box->high.x, mask->planes.size[ULNA_X]),
        span_of(&result->placement.axes[ULNA_Y], box->low.y, box->high.y, mask->planes.size[ULNA_Y])};
    finding->has_mask = true;
    float *sums = ulna_calloc(spans[ULNA_X].cell_count * spans[ULNA_Y].cell_count, sizeof *sums);
    ulna_bitmap bitmap = {0};
    ulna_buffer outline = {0};
    ulna_status status = sums ? ulna_bitmap_create(spans[ULNA_X].count, spans[ULNA_Y].count, &bitmap, err)
                              : ulna_no_memory(err);
    if (status == ULNA_OK) {
        sum_prototypes(search, box->row, spans, sums);
        draw_mask(sums, spans, &bitmap);
        status = measure_mask(result, &bitmap, spans, &outline, finding, err);
    }
    ulna_free(outline.bytes);
    ulna_bitmap_free(&bitmap);
    ulna_free(sums);
    return status;
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    const ulna_tensor *planes = ulna_task_output(inference, PROTOTYPES);
    const ulna_extent *axes = inference->result->placement.axes;
    if (planes->shape.rank != 4 || planes->shape.dims[0] != 1 || !ulna_tensor_count(planes))
        return ulna_refuse_shape(inference, planes, "one picture's prototypes", err);
    mask_head mask = {.planes = find_prototypes(inference->task, &planes->shape,
                                                (size_t[]){axes[ULNA_X].input, axes[ULNA_Y].input})};
    ULNA_TRY(ulna_yolo_read_head(inference, form_of(inference->task->variant, mask.planes.count), &mask.head,
                                 err));
    const ulna_detector detector = {.gather = ulna_yolo_gather,
                                    .suppression = ulna_yolo_suppression(&mask.head, ULNA_SUPPRESS_IN_CLASS),
                                    .describe = add_mask};
    return ulna_detect(inference, &detector, &mask, err);
}

const ulna_task_family ulna_yolo_segment_family = {
    .name = "yolo_segment",
    .gives = ULNA_DETECTIONS,
    .defaults = ULNA_ULTRALYTICS_DEFAULTS,
    .match = match,
    .recognize = recognize,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
