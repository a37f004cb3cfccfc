/* Detection transformers. Each of their queries gives one box, and nothing is suppressed. They come in three
 * forms. */
#include <string.h>

#include "engine/base/util.h"
#include "engine/tasks/detect.h"
#include "engine/tasks/inputs.h"

enum { SCORES, BOXES, CLASSES };
enum {
    LOGITS, /* logits [1, N, classes] and boxes [1, N, 4] as centre and size from 0 to 1: DETR, YOLOS, RF-DETR
             */
    LISTS,  /* labels [1, N], boxes [1, N, 4] as corners in pixels, and scores [1, N]: RT-DETR and D-FINE */
    TABLE,  /* [1, N, 4 + classes], or with a score and a class after the box: Ultralytics' RT-DETR */
};
enum { BOX_FIELDS = 4, SCORE_AND_CLASS = 2 };

static bool ends_in(const ulna_tensor *output, int64_t length)
{
    const ulna_shape *shape = &output->shape;
    return shape->rank == 3 && (shape->dims[2] == length ||
                                (shape->dims[2] == ULNA_FREE_AXIS && strcasestr(output->name, "box")));
}

static size_t find_output(const ulna_model_info *model, const char *word)
{
    size_t place = 0;
    while (place < model->output_count && !strcasestr(model->outputs[place].name, word))
        place++;
    return place;
}

static bool match_lists(ulna_task *task)
{
    const ulna_model_info *model = task->model;
    const char *words[] = {[SCORES] = "score", [BOXES] = "box", [CLASSES] = "label"};
    for (size_t i = 0; i < ULNA_COUNT(words); i++) {
        task->outputs[i] = find_output(model, words[i]);
        if (task->outputs[i] == model->output_count ||
            model->outputs[task->outputs[i]].shape.rank > (i == BOXES ? 3 : 2))
            return false;
    }
    task->variant = LISTS;
    task->picture = (ulna_picture_settings){.width = 640,
                                            .height = 640,
                                            .resize = ULNA_FIT_STRETCH,
                                            .filter = ULNA_FILTER_ANTIALIAS,
                                            ULNA_SCALING(0, 255)};
    return true;
}

static bool match_logits(ulna_task *task)
{
    const ulna_tensor *outputs = task->model->outputs;
    if (task->model->output_count < 2)
        return false;
    task->outputs[BOXES] = ends_in(&outputs[1], BOX_FIELDS) && !strcasestr(outputs[0].name, "box") ? 1 : 0;
    task->outputs[SCORES] = !task->outputs[BOXES];
    const ulna_shape *logits = &outputs[task->outputs[SCORES]].shape,
                     *boxes = &outputs[task->outputs[BOXES]].shape;
    if (!ends_in(&outputs[task->outputs[BOXES]], BOX_FIELDS) || logits->rank != 3 ||
        logits->dims[1] != boxes->dims[1])
        return false;
    /* The labels may or may not count the class that means no object. */
    const size_t columns = (size_t)ULNA_MAX(logits->dims[2], 0);
    task->label_hints.count = columns && task->label_count + 1 == columns ? columns - 1 : columns;
    task->variant = LOGITS;
    return true;
}

static bool match_table(ulna_task *task)
{
    const ulna_shape *shape = &task->model->outputs[0].shape;
    const int64_t classes = (int64_t)task->declared.class_count;
    if (task->model->output_count != 1 || shape->rank != 3)
        return false;
    const int64_t scores = shape->dims[2] - BOX_FIELDS;
    task->outputs[SCORES] = task->outputs[BOXES] = 0;
    task->variant = TABLE;
    task->picture = (ulna_picture_settings){
        .width = 640, .height = 640, .resize = ULNA_FIT_STRETCH, ULNA_SCALING(0, 255)};
    task->label_hints = (ulna_label_hints){
        .count = scores > SCORE_AND_CLASS ? (size_t)scores : (size_t)classes, .no_background = true};
    return shape->dims[2] == ULNA_FREE_AXIS ||
           (scores > 0 && (!classes || scores == classes || scores == SCORE_AND_CLASS));
}

static const char *match(ulna_task *task)
{
    for (size_t i = 0; i < task->model->output_count; i++)
        if (task->model->outputs[i].type == ULNA_COMPLEX64)
            return "real numbers";
    return match_lists(task) || match_logits(task) || match_table(task)
               ? NULL
               : "logits and boxes, or labels, boxes and scores";
}

static ulna_certainty recognize(const ulna_task *task)
{
    enum { MOST_QUERIES = 1000 };
    const ulna_model_info *model = task->model;
    if (task->variant == TABLE && task->declared.task)
        return task->declared.is_transformer ? ULNA_CERTAIN : ULNA_UNLIKELY;
    const int64_t queries = model->outputs[task->outputs[BOXES]].shape.dims[1];
    const bool has_queries =
        queries <= MOST_QUERIES && (queries == ULNA_FREE_AXIS ? task->variant == LOGITS : queries % 100 == 0);
    const bool takes_size = task->variant == LISTS && model->input_count == 2;
    return ulna_takes_pictures(task) && (takes_size || has_queries) ? ULNA_SUSPECTED : ULNA_UNLIKELY;
}

/* Given the input's own size, the graph gives its boxes in the input's pixels. A mask says which pixels
 * count. */
static ulna_status make_input(const ulna_inference *inference, ulna_tensor *input, ulna_error *err)
{
    const ulna_preprocess *preprocess = &inference->task->preprocess[inference->task->picture_input];
    const ulna_shape *picture = &inference->inputs[inference->task->picture_input].shape;
    const int64_t size[2] = {picture->dims[preprocess->axes[ULNA_X]],
                             picture->dims[preprocess->axes[ULNA_Y]]};
    const bool is_size = input->shape.rank == 2 && input->shape.dims[1] == 2,
               is_mask = input->shape.rank == 3 && strcasestr(input->name, "mask");
    if (!is_size && !is_mask)
        return ulna_fail(err, ULNA_INVALID, "it is missing, and is neither the picture's size nor its mask");
    const int64_t wanted[] = {(int64_t)inference->picture_rows, size[ULNA_Y], size[ULNA_X]};
    for (int axis = 0; axis < input->shape.rank; axis++)
        if (input->shape.dims[axis] == ULNA_FREE_AXIS)
            input->shape.dims[axis] = wanted[axis];
    ULNA_TRY(ulna_tensor_allocate(input, err));
    for (size_t i = 0, count = ulna_tensor_count(input); i < count; i++)
        ulna_set_real(input, input->data, i, is_size ? (float)size[i % 2] : 1);
    return ULNA_OK;
}

static ulna_status prepare(ulna_inference *inference, ulna_error *err)
{
    return ulna_prepare_inputs_with(inference, make_input, err);
}

static size_t best_of(const ulna_tensor *tensor, size_t first, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        if (ulna_real(tensor, first + i) > ulna_real(tensor, first + best))
            best = i;
    return best;
}

static ulna_status add_centered(ulna_search *search, ulna_candidate candidate, size_t first, ulna_error *err)
{
    const ulna_tensor *boxes = ulna_task_output(search->inference, BOXES);
    ulna_set_center_and_size(&candidate, ulna_real(boxes, first), ulna_real(boxes, first + 1),
                             ulna_real(boxes, first + 2), ulna_real(boxes, first + 3));
    if (candidate.score >= search->min_score && candidate.low.x + candidate.high.x > 4)
        return ulna_refuse_shape(search->inference, boxes, "boxes from 0 to 1", err);
    ulna_scale_candidate(&candidate, search->size);
    return ulna_add_candidate(search, candidate, err);
}

/* The first DETR takes a softmax whose last class means no object; later ones take a sigmoid for each class.
 * Most queries find nothing, so where neither the settings nor the labels tell, that last class shows itself
 * by winning. */
static bool has_no_object_class(const ulna_task *task, const ulna_tensor *logits, size_t rows, size_t columns)
{
    if (task->softmax || task->sigmoid)
        return task->softmax == ULNA_SWITCH_ON || task->sigmoid == ULNA_SWITCH_OFF;
    size_t wins = 0;
    for (size_t row = 0; row < rows; row++)
        wins += best_of(logits, row * columns, columns) == columns - 1 &&
                ulna_real(logits, (row + 1) * columns - 1) > 0;
    return columns > 1 && (2 * wins > rows || (wins && task->labels.count + 1 == columns));
}

static ulna_status gather_logits(ulna_search *search, size_t rows, ulna_error *err)
{
    const ulna_tensor *logits = ulna_task_output(search->inference, SCORES);
    const size_t columns = ulna_tensor_count(logits) / rows;
    if (logits->shape.rank != 3 || (size_t)logits->shape.dims[1] != rows || !columns)
        return ulna_refuse_shape(search->inference, logits, "a row of logits for each box", err);
    const bool takes_softmax =
        has_no_object_class(search->inference->task, logits, rows, columns) && columns > 1;
    float *scores = ulna_region_new(&search->inference->region, float, columns);
    if (!scores)
        return ulna_no_memory(err);
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < columns; i++)
            scores[i] = takes_softmax ? ulna_real(logits, row * columns + i)
                                      : ulna_sigmoid(ulna_real(logits, row * columns + i));
        if (takes_softmax)
            ulna_softmax(scores, columns);
        /* With a sigmoid, one box may be of several classes. */
        const size_t best = takes_softmax ? best_of(logits, row * columns, columns - 1) : 0;
        for (size_t i = best; i < (takes_softmax ? best + 1 : columns); i++)
            ULNA_TRY(add_centered(search, (ulna_candidate){.index = (int64_t)i, .score = scores[i]},
                                  row * BOX_FIELDS, err));
    }
    return ULNA_OK;
}

static ulna_status gather_lists(ulna_search *search, size_t rows, ulna_error *err)
{
    const ulna_tensor *scores = ulna_task_output(search->inference, SCORES),
                      *boxes = ulna_task_output(search->inference, BOXES),
                      *classes = ulna_task_output(search->inference, CLASSES);
    if (ulna_tensor_count(scores) != rows || ulna_tensor_count(classes) != rows)
        return ulna_refuse_shape(search->inference, boxes, "a box for each label and score", err);
    for (size_t row = 0; row < rows; row++) {
        ulna_candidate candidate = {.score = ulna_real(scores, row),
                                    .low = {ulna_real(boxes, 4 * row), ulna_real(boxes, 4 * row + 1)},
                                    .high = {ulna_real(boxes, 4 * row + 2), ulna_real(boxes, 4 * row + 3)}};
        if (candidate.score < search->min_score)
            continue;
        ULNA_TRY(ulna_read_class(search, ulna_real(classes, row), &candidate.index, err));
        ULNA_TRY(ulna_add_candidate(search, candidate, err));
    }
    return ULNA_OK;
}

/* Two classes make as many columns as a score and a class do, but their scores are not all whole numbers. */
static ulna_status gather_table(ulna_search *search, size_t rows, size_t fields, ulna_error *err)
{
    const ulna_tensor *table = ulna_task_output(search->inference, SCORES);
    bool names_class = fields == BOX_FIELDS + SCORE_AND_CLASS;
    for (size_t row = 0; names_class && row < rows; row++)
        names_class = fmodf(ulna_real(table, (row + 1) * fields - 1), 1) == 0;
    for (size_t row = 0; row < rows; row++) {
        const size_t first_score = row * fields + BOX_FIELDS,
                     best = names_class ? 0 : best_of(table, first_score, fields - BOX_FIELDS);
        ulna_candidate candidate = {.index = (int64_t)best, .score = ulna_real(table, first_score + best)};
        if (names_class)
            ULNA_TRY(ulna_read_class(search, ulna_real(table, first_score + 1), &candidate.index, err));
        ULNA_TRY(add_centered(search, candidate, row * fields, err));
    }
    return ULNA_OK;
}

static ulna_status gather(ulna_search *search, ulna_error *err)
{
    const int variant = search->inference->task->variant;
    const ulna_tensor *boxes = ulna_task_output(search->inference, BOXES);
    const size_t fields = boxes->shape.rank >= 2 ? (size_t)boxes->shape.dims[boxes->shape.rank - 1] : 0;
    if (variant == TABLE ? fields <= BOX_FIELDS : fields != BOX_FIELDS)
        return ulna_refuse_shape(search->inference, boxes, "a row for each box", err);
    const size_t rows = ulna_tensor_count(boxes) / fields;
    if (!rows)
        return ULNA_OK;
    return variant == TABLE   ? gather_table(search, rows, fields, err)
           : variant == LISTS ? gather_lists(search, rows, err)
                              : gather_logits(search, rows, err);
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    return ulna_detect(inference, &(ulna_detector){.gather = gather}, NULL, err);
}

const ulna_task_family ulna_detr_family = {
    .name = "detr",
    .gives = ULNA_DETECTIONS,
    .defaults = {.picture = {.free_size = {.least_shorter_side = 800,
                                           .most_shorter_side = 800,
                                           .most_longer_side = 1333},
                             .resize = ULNA_FIT_STRETCH,
                             .filter = ULNA_FILTER_ANTIALIAS,
                             ULNA_IMAGENET_SCALING},
                 ULNA_DETECTOR_LIMITS},
    .match = match,
    .recognize = recognize,
    .prepare = prepare,
    .interpret = interpret,
};
