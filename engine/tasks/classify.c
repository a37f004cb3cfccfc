/* Classifiers: one output is a list with a score for each class. */
#include "engine/base/util.h"
#include "engine/tasks/inputs.h"
#include "engine/tasks/rank.h"

enum { DEFAULT_TOP = 5 };

/* The length of the last axis that is not 1, if the others all are or the first is a free batch. Otherwise 0.
 */
static size_t list_length(const ulna_tensor *tensor)
{
    const ulna_shape *shape = &tensor->shape;
    int64_t length = 1;
    for (int i = shape->rank > 1 && shape->dims[0] == ULNA_FREE_AXIS; i < shape->rank; i++) {
        if (shape->dims[i] == 1)
            continue;
        if (length != 1)
            return 0;
        length = shape->dims[i];
    }
    return shape->rank > 0 && length > 0 ? (size_t)length : 0;
}

static bool holds_scores(const ulna_tensor *tensor)
{
    return tensor->type != ULNA_COMPLEX64 && (ulna_types[tensor->type].is_float ||
                                              ulna_is_quantized(tensor) || ulna_is_byte_type(tensor->type));
}

/* The only list of probabilities, or else the first list of scores. */
static const char *find_outputs(ulna_task *task)
{
    const ulna_model_info *model = task->model;
    size_t found = SIZE_MAX;
    for (size_t i = 0; i < model->output_count; i++) {
        const bool is_better = found == SIZE_MAX || (model->roles[i] == ULNA_ROLE_PROBABILITIES &&
                                                     model->roles[found] != ULNA_ROLE_PROBABILITIES);
        if (is_better && list_length(&model->outputs[i]) && holds_scores(&model->outputs[i]))
            found = i;
    }
    task->outputs[0] = found;
    return found == SIZE_MAX ? "a list of scores" : NULL;
}

static ulna_label_hints label_hints(const ulna_task *task)
{
    return (ulna_label_hints){.count = list_length(&task->model->outputs[task->outputs[0]])};
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    const ulna_task *task = inference->task;
    const ulna_request *request = inference->request;
    const ulna_tensor *scores = &inference->outputs[task->outputs[0]];
    const size_t count = ulna_tensor_count(scores),
                 top = (size_t)ULNA_MIN(request->top ? request->top : DEFAULT_TOP, count);
    if (!task->gives && !request->top)
        return ULNA_OK;
    ulna_ranked *best = ulna_region_new(&inference->region, ulna_ranked, 2 * top + 1);
    ULNA_TRY(best ? ulna_result_begin_findings(inference->result, ULNA_CLASSES, top, err)
                  : ulna_no_memory(err));
    ulna_rank_best(scores, 0, count, top, best);
    if (task->softmax)
        ulna_rank_softmax(scores, best, top);
    for (size_t i = 0; i < top && !(request->min_score.is_set && best[i].score < request->min_score.value);
         i++)
        ULNA_TRY(ulna_result_add_finding(
            inference->result, &task->labels,
            (ulna_finding){.index = (int64_t)best[i].index, .score = best[i].score}, err));
    return ULNA_OK;
}

const ulna_task_family ulna_classify_family = {
    .name = "classify",
    .gives = ULNA_CLASSES,
    .needs_labels = true,
    .find_outputs = find_outputs,
    .label_hints = label_hints,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
