/* YOLOX: one row for each cell, with an objectness. Boxes are usually left as offsets from their cell. */
#include "engine/base/util.h"
#include "engine/tasks/families/yolo_head.h"
#include "engine/tasks/inputs.h"

static const ulna_yolo_form form = {.has_objectness = true};

static const char *match(ulna_task *task)
{
    return ulna_yolo_match(task, form);
}

/* A YOLOv8 head with one more class has the same shape, if it is stored row by row. */
static ulna_certainty recognize(const ulna_task *task)
{
    enum { COCO_CLASSES = 80 };
    ulna_yolo_head head;
    if (!ulna_yolo_fits_grids(task, form, &head) || head.is_transposed ||
        head.classes + 1 == task->label_count || head.classes + 1 == COCO_CLASSES)
        return ULNA_UNLIKELY;
    return head.rows && (head.classes == task->label_count || head.classes == COCO_CLASSES) ? ULNA_CERTAIN
                                                                                            : ULNA_SUSPECTED;
}

static size_t count_cells(ulna_point size, size_t stride)
{
    return ulna_divide_up((size_t)size.x, stride) * ulna_divide_up((size_t)size.y, stride);
}

/* The grids follow each other from the finest on, each row by row. */
static void place_in_grid(const ulna_search *search, size_t row, float box[ULNA_YOLO_BOX_FIELDS])
{
    size_t stride = ULNA_YOLO_FINEST_STRIDE;
    for (; row >= count_cells(search->size, stride); stride *= 2)
        row -= count_cells(search->size, stride);
    const size_t columns = ulna_divide_up((size_t)search->size.x, stride),
                 cell[2] = {row % columns, row / columns};
    for (int axis = ULNA_X; axis <= ULNA_Y; axis++) {
        box[axis] = (box[axis] + (float)cell[axis]) * (float)stride;
        box[2 + axis] = expf(box[2 + axis]) * (float)stride;
    }
}

/* Some exports place the boxes themselves. Offsets and logarithms of sizes stay far below the pixels of
 * those. */
static bool has_offsets(const ulna_yolo_head *head)
{
    const float largest_offset = 16;
    for (size_t row = head->rows; row-- > 0;)
        if (ulna_yolo_field(head, row, ULNA_X) > largest_offset ||
            ulna_yolo_field(head, row, ULNA_Y) > largest_offset)
            return false;
    return true;
}

static ulna_status gather(ulna_search *search, ulna_error *err)
{
    ulna_yolo_head *head = search->context;
    size_t cells = 0;
    for (size_t stride = ULNA_YOLO_FINEST_STRIDE; stride <= 64 && cells < head->rows; stride *= 2)
        cells += count_cells(search->size, stride);
    if (cells != head->rows)
        return ulna_refuse_shape(search->inference, head->tensor,
                                 "a row for each cell of the grids at strides 8, 16 and 32", err);
    head->place = has_offsets(head) ? place_in_grid : NULL;
    return ulna_yolo_gather(search, err);
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    static const ulna_detector detector = {.gather = gather, .suppression = ULNA_SUPPRESS_ANY};
    ulna_yolo_head head;
    ULNA_TRY(ulna_yolo_read_head(inference, form, &head, err));
    return ulna_detect(inference, &detector, &head, err);
}

const ulna_task_family ulna_yolox_family = {
    .name = "yolox",
    .gives = ULNA_DETECTIONS,
    .defaults = {.picture = {.width = 640,
                             .height = 640,
                             .resize = ULNA_FIT_LETTERBOX,
                             .align = ULNA_ALIGN_CORNER,
                             .padding = ULNA_ALL_THREE(114),
                             .filter = ULNA_FILTER_BILINEAR,
                             .colors = ULNA_COLORS_BGR,
                             ULNA_SCALING(0, 1)},
                 ULNA_DETECTOR_LIMITS,
                 .iou = 0.45F},
    .match = match,
    .recognize = recognize,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
