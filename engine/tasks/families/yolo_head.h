/* What the YOLO families share. Their head is a table with a row for each candidate:
 *
 *     plain:       centre x, centre y, width, height, [objectness], a score for each class, [extras]
 *     end to end:  x_min, y_min, x_max, y_max, score, class, [extras]
 *
 * The extras are keypoints, an angle or a mask's coefficients. Rows may be stored as columns, and places may
 * be in pixels or run from 0 to 1. */
#ifndef ULNA_TASKS_FAMILIES_YOLO_HEAD_H
#define ULNA_TASKS_FAMILIES_YOLO_HEAD_H

#include "engine/tasks/detect.h"

enum { ULNA_YOLO_BOX_FIELDS = 4, ULNA_YOLO_FINEST_STRIDE = 8, ULNA_YOLOV5_ANCHORS = 3 };

#define ULNA_YOLO_PICTURE                                                                         \
    {                                                                                             \
        .free_size = {.least_shorter_side = 640, .most_longer_side = 640, .multiple = 32},        \
        .resize = ULNA_FIT_LETTERBOX, .align = ULNA_ALIGN_CENTER, .padding = ULNA_ALL_THREE(114), \
        .filter = ULNA_FILTER_BILINEAR, .colors = ULNA_COLORS_RGB, ULNA_SCALING(0, 255)           \
    }
#define ULNA_ULTRALYTICS_DEFAULTS                                       \
    {                                                                   \
        .picture = ULNA_YOLO_PICTURE, ULNA_DETECTOR_LIMITS, .iou = 0.7F \
    }

/* What a family knows of its head beforehand. */
typedef struct {
    bool has_objectness;
    size_t anchors; /* rows for each cell of the grids; 0 for 1 */
    size_t extras;
    enum { ULNA_YOLO_PLAIN, ULNA_YOLO_END_TO_END, ULNA_YOLO_EITHER } kind;
    bool gives_centers; /* even when it is end to end */
} ulna_yolo_form;

typedef struct {
    ulna_yolo_form form; /* of a settled kind */
    const ulna_tensor *tensor;
    bool is_transposed; /* its rows are stored as columns */
    size_t rows, fields, classes;
    /* Corrects a row's box, for a head that does not give the input's pixels or shares of them. May be NULL.
     */
    void (*place)(const ulna_search *search, size_t row, float box[ULNA_YOLO_BOX_FIELDS]);
} ulna_yolo_head;

/* For a family's `match`. With a head of known shape it also sets the count of classes. */
const char *ulna_yolo_match(ulna_task *task, ulna_yolo_form form);

/* The head as far as the model's own shapes tell, with 0 for a free length. False if they cannot have this
 * form. */
bool ulna_yolo_declared_head(const ulna_task *task, ulna_yolo_form form, ulna_yolo_head *head);

/* Whether a model that declares no task has only this head, with the rows that grids over its input make; or
 * with any number, if its size is free. */
bool ulna_yolo_fits_grids(const ulna_task *task, ulna_yolo_form form, ulna_yolo_head *head);

/* Whether such a model's head, whatever its rows, has a score for each of the labels that came. */
bool ulna_yolo_fits_labels(const ulna_task *task, const ulna_yolo_head *head);

bool ulna_declares_task(const ulna_task *task, const char *name);

/* Finds the head of a run. */
ulna_status ulna_yolo_read_head(const ulna_inference *inference, ulna_yolo_form form, ulna_yolo_head *head,
                                ulna_error *err);

static inline float ulna_yolo_field(const ulna_yolo_head *head, size_t row, size_t field)
{
    return ulna_real(head->tensor,
                     head->is_transposed ? field * head->rows + row : row * head->fields + field);
}

static inline float ulna_yolo_extra(const ulna_yolo_head *head, size_t row, size_t index)
{
    return ulna_yolo_field(head, row, head->fields - head->form.extras + index);
}

/* What the x and y at this field and the next are multiplied by to give the input's pixels. */
ulna_point ulna_yolo_unit(const ulna_search *search, const ulna_yolo_head *head, size_t field);

/* A detector's `gather`, for a search whose context is a head, or starts with one. */
ulna_status ulna_yolo_gather(ulna_search *search, ulna_error *err);

/* All of `interpret` for a head that has only boxes. */
ulna_status ulna_yolo_detect(ulna_inference *inference, ulna_yolo_form form, ulna_error *err);

/* An end-to-end head has done that itself. */
static inline ulna_suppression ulna_yolo_suppression(const ulna_yolo_head *head, ulna_suppression usual)
{
    return head->form.kind == ULNA_YOLO_END_TO_END ? ULNA_KEEP_ALL : usual;
}

#endif
