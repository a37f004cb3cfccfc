#include "server/vision/yolo.h"

#include <math.h>

#include "engine/graph/element.h"
#include "engine/graph/util.h"

enum { BOX_FIELDS = 4, V5_ANCHORS = 3, FINEST_STRIDE = 8 };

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

ulna_decoder ulna_yolo_guess(const ulna_shape *output, const size_t size[2], size_t label_count)
{
    if (output->rank != 3 || (output->dims[0] != 1 && output->dims[0] != ULNA_FREE_AXIS))
        return ULNA_DECODER_NONE;
    for (int axis = 1; axis <= 2; axis++) {
        const int64_t rows = output->dims[axis], scores = output->dims[3 - axis] - BOX_FIELDS;
        if (scores >= 2 && is_row_count(rows, size, V5_ANCHORS))
            return ULNA_DECODER_YOLOV5;
        if (scores >= 1 && is_row_count(rows, size, 1))
            return ULNA_DECODER_YOLOV8;
    }
    const int64_t fields = (int64_t)label_count + BOX_FIELDS;
    return !label_count                    ? ULNA_DECODER_NONE
           : output->dims[1] == fields     ? ULNA_DECODER_YOLOV8
           : output->dims[2] == fields + 1 ? ULNA_DECODER_YOLOV5
           : output->dims[2] == fields     ? ULNA_DECODER_YOLOV8
                                           : ULNA_DECODER_NONE;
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
static table lay_out(const ulna_vision *vision, const ulna_tensor *output, const size_t size[2],
                     size_t first_class)
{
    const int64_t *dims = output->shape.dims + output->shape.rank - 2;
    const int64_t fields = (int64_t)(vision->labels.count + first_class);
    const bool is_v5 = vision->decoder == ULNA_DECODER_YOLOV5;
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

ulna_status ulna_yolo_gather(const ulna_vision *vision, const ulna_tensor *output,
                             const ulna_placement *placement, float min_score, ulna_buffer *candidates,
                             ulna_error *err)
{
    const bool has_objectness = vision->decoder == ULNA_DECODER_YOLOV5;
    const size_t first_class = BOX_FIELDS + has_objectness;
    const size_t size[2] = {placement->axes[ULNA_X].input, placement->axes[ULNA_Y].input};
    const table head = output->shape.rank >= 2 ? lay_out(vision, output, size, first_class) : (table){0};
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
    return ULNA_OK;
}
