/* YOLO heads: a row for each candidate, of centre x, centre y, width, height, in YOLOv5 its objectness, and
 * then its class scores. YOLOv8's rows are usually stored as columns. */
#include <math.h>

#include "engine/base/util.h"
#include "engine/graph/element.h"
#include "engine/tasks/detect.h"
#include "engine/tasks/inputs.h"

enum { BOX_FIELDS = 4, V5_ANCHORS = 3, FINEST_STRIDE = 8 };

extern const ulna_task_family ulna_yolov5_family, ulna_yolov8_family;

/* Whether grids at strides 8, 16 and 32, and maybe 64, make so many rows. */
static bool is_row_count(int64_t rows, const size_t size[2], size_t per_cell)
{
    uint64_t cells = 0;
    for (size_t stride = FINEST_STRIDE; stride <= 64; stride *= 2) {
        cells += (uint64_t)ulna_divide_up(size[ULNA_X], stride) * ulna_divide_up(size[ULNA_Y], stride);
        if (stride >= 32 && rows > 0 && (uint64_t)rows == cells * per_cell)
            return true;
    }
    return false;
}

/* By the count of candidates for an input of this size, or by the count of labels. NULL for neither. */
static const ulna_task_family *guess_version(const ulna_shape *output, const size_t size[2],
                                             size_t label_count)
{
    if (output->rank != 3 || (output->dims[0] != 1 && output->dims[0] != ULNA_FREE_AXIS))
        return NULL;
    for (int axis = 1; axis <= 2; axis++) {
        const int64_t rows = output->dims[axis], scores = output->dims[3 - axis] - BOX_FIELDS;
        if (scores >= 2 && is_row_count(rows, size, V5_ANCHORS))
            return &ulna_yolov5_family;
        if (scores >= 1 && is_row_count(rows, size, 1))
            return &ulna_yolov8_family;
    }
    const int64_t fields = (int64_t)label_count + BOX_FIELDS;
    return !label_count                    ? NULL
           : output->dims[1] == fields     ? &ulna_yolov8_family
           : output->dims[2] == fields + 1 ? &ulna_yolov5_family
           : output->dims[2] == fields     ? &ulna_yolov8_family
                                           : NULL;
}

static const char *find_outputs(ulna_task *task)
{
    const ulna_tensor *output = &task->model->outputs[0];
    const int rank = output->shape.rank;
    const bool fits = (rank == ULNA_UNKNOWN_RANK || rank == 2 || rank == 3) && output->type != ULNA_COMPLEX64;
    return fits ? NULL : "a first output of 2 or 3 axes";
}

static bool recognizes(const ulna_task *task, size_t label_count)
{
    const ulna_preprocess *picture = &task->preprocess[task->picture_input];
    return picture->table && task->model->output_count == 1 &&
           guess_version(&task->model->outputs[0].shape, picture->size, label_count) == task->family;
}

static ulna_label_hints label_hints(const ulna_task *task)
{
    (void)task;
    return (ulna_label_hints){.no_background = true};
}

typedef struct {
    const ulna_tensor *tensor;
    size_t rows, fields, row_step, field_step;
} table;

static float field(const table *head, size_t row, size_t index)
{
    const ulna_tensor *tensor = head->tensor;
    const size_t at = row * head->row_step + index * head->field_step;
    return tensor->type == ULNA_FLOAT32 ? ((const float *)tensor->data)[at]
                                        : ulna_get_real(tensor, tensor->data, at);
}

/* The labels or the grids tell which axis holds the fields; failing those, each version's custom does. */
static table lay_out(const ulna_task *task, const ulna_tensor *output, const size_t size[2],
                     size_t first_class)
{
    const int64_t *dims = output->shape.dims + output->shape.rank - 2;
    const int64_t fields = (int64_t)(task->labels.count + first_class);
    const bool is_v5 = task->family == &ulna_yolov5_family;
    const int usual = is_v5 ? 1 : 0;
    const bool is_usual = dims[usual] == fields || (dims[!usual] != fields &&
                                                    !is_row_count(dims[usual], size, is_v5 ? V5_ANCHORS : 1));
    const size_t outer = (size_t)dims[0], inner = (size_t)dims[1];
    return is_usual == is_v5 ? (table){output, outer, inner, inner, 1}
                             : (table){output, inner, outer, 1, inner};
}

/* Centres spread over the whole input, so in pixels some must lie past 2. */
static bool is_in_pixels(const table *head)
{
    for (size_t row = 0; row < head->rows; row++)
        if (field(head, row, 0) > 2 || field(head, row, 1) > 2)
            return true;
    return false;
}

static ulna_status gather(const ulna_inference *inference, float min_score, ulna_buffer *candidates,
                          ulna_error *err)
{
    const ulna_tensor *output = &inference->outputs[0];
    const ulna_placement *placement = &inference->result->placement;
    const bool has_objectness = inference->task->family == &ulna_yolov5_family;
    const size_t first_class = BOX_FIELDS + has_objectness;
    const size_t size[2] = {placement->axes[ULNA_X].input, placement->axes[ULNA_Y].input};
    const table head =
        output->shape.rank >= 2 ? lay_out(inference->task, output, size, first_class) : (table){0};
    if (head.fields <= first_class || head.rows * head.fields != ulna_tensor_count(output))
        return ulna_fail(err, ULNA_INVALID,
                         "output '%s' is %s, expected one picture's rows of a box and class scores",
                         output->name, ulna_shape_text(&output->shape).text);
    const bool in_pixels = is_in_pixels(&head);
    for (size_t row = 0; row < head.rows; row++) {
        const float objectness = has_objectness ? field(&head, row, BOX_FIELDS) : 1;
        ulna_detection detection = {.score = -INFINITY};
        for (size_t i = first_class; objectness >= min_score && i < head.fields; i++) {
            const float score = objectness * field(&head, row, i);
            if (score > detection.score)
                detection = (ulna_detection){(int64_t)(i - first_class), score};
        }
        if (detection.score < min_score)
            continue;
        for (size_t axis = ULNA_X; axis <= ULNA_Y; axis++) {
            const float unit = in_pixels ? (float)size[axis] : 1;
            detection.low[axis] = (field(&head, row, axis) - field(&head, row, 2 + axis) / 2) / unit;
            detection.high[axis] = (field(&head, row, axis) + field(&head, row, 2 + axis) / 2) / unit;
        }
        ulna_buffer_add(candidates, &detection, sizeof detection);
    }
    return ulna_buffer_status(candidates, err);
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    return ulna_detect(inference, gather, true, err);
}

#define YOLO_FAMILY(version)                                                                \
    {                                                                                       \
        .name = (version), .gives = ULNA_DETECTIONS, .defaults = ULNA_DETECTOR_DEFAULTS,    \
        .find_outputs = find_outputs, .recognizes = recognizes, .label_hints = label_hints, \
        .prepare = ulna_prepare_inputs, .interpret = interpret                              \
    }

const ulna_task_family ulna_yolov5_family = YOLO_FAMILY("yolov5"), ulna_yolov8_family = YOLO_FAMILY("yolov8");
