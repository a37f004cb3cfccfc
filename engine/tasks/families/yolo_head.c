#include "engine/tasks/families/yolo_head.h"

#include <string.h>

#include "engine/base/util.h"

enum { SCORE_FIELD = ULNA_YOLO_BOX_FIELDS, CLASS_FIELD, END_TO_END_FIELDS };

bool ulna_declares_task(const ulna_task *task, const char *name)
{
    return task->declared.task && strcmp(task->declared.task, name) == 0;
}

/* Whether grids at three or more strides in a row, from 4 or 8 up to 32 or 64, make so many rows. */
static bool is_row_count(int64_t rows, const size_t size[2], size_t anchors)
{
    for (size_t finest = ULNA_YOLO_FINEST_STRIDE / 2; rows > 0 && finest <= ULNA_YOLO_FINEST_STRIDE;
         finest *= 2) {
        uint64_t cells = 0;
        for (size_t stride = finest; stride <= 64; stride *= 2) {
            cells += (uint64_t)ulna_divide_up(size[ULNA_X], stride) * ulna_divide_up(size[ULNA_Y], stride);
            if (stride >= 32 && (uint64_t)rows == cells * ULNA_MAX(anchors, 1))
                return true;
        }
    }
    return false;
}

static bool is_end_to_end(const ulna_task *task, ulna_yolo_form form, const int64_t dims[2],
                          const size_t size[2])
{
    if (form.kind != ULNA_YOLO_EITHER)
        return form.kind == ULNA_YOLO_END_TO_END;
    /* Some exports of such a head do not say so. */
    const size_t classes = task->declared.class_count;
    return task->declared.is_end_to_end ||
           (dims[1] == (int64_t)(END_TO_END_FIELDS + form.extras) && !is_row_count(dims[0], size, 1) &&
            dims[0] != (int64_t)(ULNA_YOLO_BOX_FIELDS + classes + form.extras));
}

/* The classes, a free axis or the grids tell which axis holds the fields; failing those, each version's
 * custom does. */
static bool is_transposed(const ulna_task *task, ulna_yolo_form form, const int64_t dims[2],
                          const size_t size[2])
{
    const size_t classes = task->declared.class_count ? task->declared.class_count : task->label_count;
    const int64_t fields = (int64_t)(ULNA_YOLO_BOX_FIELDS + form.has_objectness + classes + form.extras);
    const int usual = form.has_objectness ? 1 : 0, other = !usual;
    const bool is_usual =
        (classes && dims[usual] == fields) ||
        (!(classes && dims[other] == fields) && !is_row_count(dims[usual], size, form.anchors) &&
         (dims[usual] != ULNA_FREE_AXIS || dims[other] == ULNA_FREE_AXIS));
    return (is_usual ? usual : other) == 0;
}

static bool lay_out(const ulna_task *task, ulna_yolo_form form, const ulna_tensor *output,
                    const size_t size[2], ulna_yolo_head *head)
{
    const int rank = output->shape.rank;
    *head = (ulna_yolo_head){.form = form, .tensor = output};
    if (output->type == ULNA_COMPLEX64 || (rank != 2 && rank != 3))
        return rank == ULNA_UNKNOWN_RANK && output->type != ULNA_COMPLEX64;
    const int64_t *dims = output->shape.dims + rank - 2;
    head->form.kind = is_end_to_end(task, form, dims, size) ? ULNA_YOLO_END_TO_END : ULNA_YOLO_PLAIN;
    head->is_transposed = head->form.kind == ULNA_YOLO_PLAIN && is_transposed(task, form, dims, size);
    head->rows = (size_t)ULNA_MAX(dims[head->is_transposed ? 1 : 0], 0);
    head->fields = (size_t)ULNA_MAX(dims[head->is_transposed ? 0 : 1], 0);
    head->classes = task->declared.class_count;
    if (dims[head->is_transposed ? 0 : 1] == ULNA_FREE_AXIS)
        return true;
    if (head->form.kind == ULNA_YOLO_END_TO_END)
        return head->fields == END_TO_END_FIELDS + form.extras;
    const size_t other_fields = ULNA_YOLO_BOX_FIELDS + form.has_objectness + form.extras;
    head->classes = head->fields - ULNA_MIN(other_fields, head->fields);
    return head->classes && (!task->declared.class_count || task->declared.class_count == head->classes);
}

bool ulna_yolo_declared_head(const ulna_task *task, ulna_yolo_form form, ulna_yolo_head *head)
{
    return lay_out(task, form, &task->model->outputs[task->outputs[0]],
                   task->preprocess[task->picture_input].size, head);
}

const char *ulna_yolo_match(ulna_task *task, ulna_yolo_form form)
{
    /* Any other outputs are a mask's prototypes, or the grids that the head was made from. */
    while (task->outputs[0] + 1 < task->model->output_count &&
           task->model->outputs[task->outputs[0]].shape.rank > 3)
        task->outputs[0]++;
    ulna_yolo_head head;
    if (!ulna_yolo_declared_head(task, form, &head))
        return form.kind == ULNA_YOLO_END_TO_END ? "rows of a box, a score and a class"
               : form.extras ? "rows of a box, a score for each class, and this task's further values"
                             : "rows of a box and a score for each class";
    task->label_hints = (ulna_label_hints){.count = head.classes, .no_background = true};
    return NULL;
}

static bool is_lone_head(const ulna_task *task, const ulna_yolo_head *head)
{
    const ulna_model_info *model = task->model;
    size_t heads = 0;
    for (size_t i = 0; i < model->output_count; i++)
        heads +=
            model->outputs[i].shape.rank != 5 && (model->outputs[i].shape.rank != 4 || !head->form.extras);
    return !task->declared.task && ulna_takes_pictures(task) && heads == 1 && head->tensor->shape.rank == 3 &&
           head->fields;
}

bool ulna_yolo_fits_grids(const ulna_task *task, ulna_yolo_form form, ulna_yolo_head *head)
{
    const size_t *size = task->preprocess[task->picture_input].size;
    return ulna_yolo_declared_head(task, form, head) && is_lone_head(task, head) &&
           (head->rows ? is_row_count((int64_t)head->rows, size, form.anchors)
                       : !size[ULNA_X] || !size[ULNA_Y]);
}

bool ulna_yolo_fits_labels(const ulna_task *task, const ulna_yolo_head *head)
{
    return task->label_count && head->classes == task->label_count && is_lone_head(task, head);
}

ulna_status ulna_yolo_read_head(const ulna_inference *inference, ulna_yolo_form form, ulna_yolo_head *head,
                                ulna_error *err)
{
    const ulna_tensor *output = ulna_task_output(inference, 0);
    const ulna_extent *axes = inference->result->placement.axes;
    const size_t size[2] = {axes[ULNA_X].input, axes[ULNA_Y].input};
    if (!lay_out(inference->task, form, output, size, head) ||
        head->rows * head->fields != ulna_tensor_count(output))
        return ulna_refuse_shape(inference, output, "one picture's rows of a box and scores", err);
    return ULNA_OK;
}

/* The rows cover the whole input, so in pixels some must lie well past 1. The last ones are the likeliest to.
 */
ulna_point ulna_yolo_unit(const ulna_search *search, const ulna_yolo_head *head, size_t field)
{
    for (size_t row = head->rows; row-- > 0;)
        if (ulna_yolo_field(head, row, field) > 3 || ulna_yolo_field(head, row, field + 1) > 3)
            return (ulna_point){1, 1};
    return search->size;
}

static ulna_status add_row(ulna_search *search, const ulna_yolo_head *head, ulna_point unit,
                           ulna_candidate candidate, ulna_error *err)
{
    float box[ULNA_YOLO_BOX_FIELDS];
    for (size_t i = 0; i < ULNA_YOLO_BOX_FIELDS; i++)
        box[i] = ulna_yolo_field(head, candidate.row, i);
    if (head->place)
        head->place(search, candidate.row, box);
    candidate.low = (ulna_point){box[0], box[1]};
    candidate.high = (ulna_point){box[2], box[3]};
    if (head->form.kind == ULNA_YOLO_PLAIN || head->form.gives_centers)
        ulna_set_center_and_size(&candidate, box[0], box[1], box[2], box[3]);
    if (head->form.gives_centers)
        candidate.angle = ulna_yolo_extra(head, candidate.row, 0);
    ulna_scale_candidate(&candidate, unit);
    return ulna_add_candidate(search, candidate, err);
}

static ulna_status gather_end_to_end(ulna_search *search, const ulna_yolo_head *head, ulna_error *err)
{
    const ulna_point unit = ulna_yolo_unit(search, head, head->form.gives_centers ? 0 : 2);
    for (size_t row = 0; row < head->rows; row++) {
        ulna_candidate candidate = {.score = ulna_yolo_field(head, row, SCORE_FIELD), .row = row};
        if (candidate.score < search->min_score || candidate.score == 0) /* rows of zeros are padding */
            continue;
        ULNA_TRY(ulna_read_class(search, ulna_yolo_field(head, row, CLASS_FIELD), &candidate.index, err));
        ULNA_TRY(add_row(search, head, unit, candidate, err));
    }
    return ULNA_OK;
}

/* These three go through a transposed head in the order that it is stored, which is many times as fast. */
static void raise_floats(const float *restrict scores, size_t count, float *restrict best)
{
    for (size_t i = 0; i < count; i++)
        best[i] = scores[i] > best[i] ? scores[i] : best[i];
}

static void raise_bytes(const uint8_t *restrict scores, size_t count, uint8_t sign_bit,
                        uint8_t *restrict best)
{
    for (size_t i = 0; i < count; i++)
        best[i] = ULNA_MAX((uint8_t)(scores[i] ^ sign_bit), best[i]);
}

/* Gives each row its best class score, or leaves *best NULL for a head that is as quickly read row by row. */
static ulna_status find_best_scores(ulna_search *search, const ulna_yolo_head *head, float **best,
                                    ulna_error *err)
{
    const ulna_tensor *tensor = head->tensor;
    const bool has_bytes = ulna_is_byte_type(tensor->type) && !tensor->quant.channels;
    if (!head->is_transposed || head->form.has_objectness || (tensor->type != ULNA_FLOAT32 && !has_bytes))
        return ULNA_OK;
    *best = ulna_region_new(&search->inference->region, float, head->rows);
    uint8_t *bytes = ulna_region_new(&search->inference->region, uint8_t, head->rows);
    if (!*best || !bytes)
        return ulna_no_memory(err);
    const uint8_t sign_bit = tensor->type == ULNA_INT8 ? 0x80 : 0;
    for (size_t i = 0; i < head->classes; i++) {
        const size_t first = (ULNA_YOLO_BOX_FIELDS + i) * head->rows;
        if (has_bytes)
            raise_bytes((const uint8_t *)tensor->data + first, head->rows, sign_bit, bytes);
        else
            raise_floats((const float *)tensor->data + first, head->rows, *best);
    }
    for (size_t row = 0; has_bytes && row < head->rows; row++)
        (*best)[row] = ulna_get_real(tensor, &(uint8_t){bytes[row] ^ sign_bit}, 0);
    return ULNA_OK;
}

static ulna_status gather_plain(ulna_search *search, const ulna_yolo_head *head, ulna_error *err)
{
    const size_t first_class = ULNA_YOLO_BOX_FIELDS + head->form.has_objectness;
    const ulna_point unit = head->place ? (ulna_point){1, 1} : ulna_yolo_unit(search, head, 0);
    float *best = NULL;
    ULNA_TRY(find_best_scores(search, head, &best, err));
    for (size_t row = 0; row < head->rows; row++) {
        const float objectness =
            head->form.has_objectness ? ulna_yolo_field(head, row, ULNA_YOLO_BOX_FIELDS) : 1;
        /* The first row is read in any case, so that a head full of NaN does not pass for an empty scene. */
        if (row && (objectness < search->min_score || (best && best[row] < search->min_score)))
            continue;
        ulna_candidate candidate = {.score = ulna_yolo_field(head, row, first_class), .row = row};
        for (size_t i = 1; i < head->classes; i++) {
            const float score = ulna_yolo_field(head, row, first_class + i);
            if (score > candidate.score)
                candidate = (ulna_candidate){.index = (int64_t)i, .score = score, .row = row};
        }
        candidate.score *= objectness;
        ULNA_TRY(add_row(search, head, unit, candidate, err));
    }
    return ULNA_OK;
}

ulna_status ulna_yolo_gather(ulna_search *search, ulna_error *err)
{
    const ulna_yolo_head *head = search->context;
    return head->form.kind == ULNA_YOLO_END_TO_END ? gather_end_to_end(search, head, err)
                                                   : gather_plain(search, head, err);
}

ulna_status ulna_yolo_detect(ulna_inference *inference, ulna_yolo_form form, ulna_error *err)
{
    ulna_yolo_head head;
    ULNA_TRY(ulna_yolo_read_head(inference, form, &head, err));
    const ulna_detector detector = {.gather = ulna_yolo_gather,
                                    .suppression = ulna_yolo_suppression(&head, ULNA_SUPPRESS_IN_CLASS)};
    return ulna_detect(inference, &detector, &head, err);
}
