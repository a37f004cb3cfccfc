/* Classifiers: one output is a list with a score for each class. */
#include <string.h>

#include "engine/base/util.h"
#include "engine/tasks/inputs.h"
#include "engine/tasks/rank.h"
#include "engine/tasks/scores.h"

enum { DEFAULT_TOP = 5 };
enum { SCORE_FOR_EACH, ONE_SCORE_FOR_TWO };

static bool holds_scores(const ulna_tensor *tensor)
{
    return tensor->type != ULNA_COMPLEX64 && (ulna_types[tensor->type].is_float ||
                                              ulna_is_quantized(tensor) || ulna_is_byte_type(tensor->type));
}

static bool has_probabilities(const ulna_model_info *model, size_t output)
{
    const ulna_role role = model->output_evidence[output].role;
    return role == ULNA_ROLE_SOFTMAX || role == ULNA_ROLE_SIGMOID;
}

/* Some exports leave even the count of classes free. */
static bool is_list(const ulna_task *task, const ulna_tensor *output)
{
    return holds_scores(output) &&
           (ulna_list_length(task, output) || (output->shape.rank == 2 && task->declared.labels));
}

/* The first list of probabilities, or else the first list of scores. */
static const char *match(ulna_task *task)
{
    const ulna_model_info *model = task->model;
    size_t found = SIZE_MAX;
    for (size_t i = 0; i < model->output_count; i++)
        if (is_list(task, &model->outputs[i]) &&
            (found == SIZE_MAX || (has_probabilities(model, i) && !has_probabilities(model, found))))
            found = i;
    if (found == SIZE_MAX)
        return "a list of scores";
    const size_t length = ulna_list_length(task, &model->outputs[found]);
    task->outputs[0] = found;
    task->variant = length == 1 && task->label_count == 2 ? ONE_SCORE_FOR_TWO : SCORE_FOR_EACH;
    task->label_hints.count = task->variant == ONE_SCORE_FOR_TWO ? 2 : length;
    return NULL;
}

static ulna_certainty recognize(const ulna_task *task)
{
    const size_t declared = task->declared.class_count, length = task->label_hints.count;
    if (!task->declared.task)
        return ULNA_CERTAIN;
    return strcmp(task->declared.task, "classify") == 0 && (!length || length == declared) ? ULNA_CERTAIN
                                                                                           : ULNA_UNLIKELY;
}

/* Whether its quantization leaves no room for anything but probabilities. */
static bool is_stored_as_fractions(const ulna_tensor *output)
{
    const ulna_type_info *type = &ulna_types[output->type];
    return ulna_is_quantized(output) && !output->quant.channels && output->quant.zero_point == type->min &&
           output->quant.scale * (float)(type->max - type->min) <= 1.001F;
}

/* Applies the softmax or the sigmoid that the graph leaves out. */
static void make_probabilities(const ulna_task *task, const ulna_tensor *output, float *scores, size_t count)
{
    const bool is_told = task->softmax == ULNA_SWITCH_ON || task->sigmoid == ULNA_SWITCH_ON;
    const bool has_plain_bytes = ulna_is_byte_type(output->type) && !ulna_is_quantized(output);
    if (!is_told && has_plain_bytes) {
        for (size_t i = 0; i < count; i++)
            scores[i] = (scores[i] - (float)ulna_types[output->type].min) / UINT8_MAX;
        return;
    }
    if (!is_told && (has_probabilities(task->model, task->outputs[0]) || is_stored_as_fractions(output) ||
                     task->calibration.curves || (count > 1 && ulna_is_distribution(scores, count, output))))
        return;
    const bool is_independent =
        task->sigmoid ? task->sigmoid == ULNA_SWITCH_ON : task->declared.has_independent_classes && !is_told;
    if (count > 1 && !is_independent)
        ulna_softmax(scores, count);
    else
        for (size_t i = 0; i < count; i++)
            scores[i] = ulna_sigmoid(scores[i]);
}

/* `scores` has room for one more than the output has. */
static ulna_status read_scores(const ulna_inference *inference, float *scores, size_t *count, ulna_error *err)
{
    const ulna_task *task = inference->task;
    const ulna_tensor *output = ulna_task_output(inference, 0);
    const bool keeps_own_scores = task->softmax == ULNA_SWITCH_OFF && task->sigmoid != ULNA_SWITCH_ON;
    for (size_t i = 0; i < *count; i++)
        scores[i] = ulna_real(output, i);
    if (!keeps_own_scores)
        make_probabilities(task, output, scores, *count);
    for (size_t i = 0; !keeps_own_scores && i < *count; i++) {
        scores[i] = ulna_calibrate(&task->calibration, (int64_t)i, scores[i]);
        ULNA_TRY(ulna_check_score(inference, &scores[i], err));
    }
    if (task->variant == ONE_SCORE_FOR_TWO &&
        *count == 1) { /* it is the second label's, and the first has the rest */
        scores[(*count)++] = scores[0];
        scores[0] = 1 - scores[0];
    }
    return ULNA_OK;
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    const ulna_request *request = inference->request;
    if (!inference->task->gives && !request->top)
        return ULNA_OK;
    size_t count = ulna_tensor_count(ulna_task_output(inference, 0));
    float *scores = ulna_region_new(&inference->region, float, count + 1);
    ulna_class_filter filter;
    ULNA_TRY(scores ? read_scores(inference, scores, &count, err) : ulna_no_memory(err));
    ULNA_TRY(ulna_read_class_filter(inference, &filter, err));

    const size_t top = (size_t)ULNA_MIN(request->top ? request->top : DEFAULT_TOP, count),
                 ranked = filter.is_wanted ? count : top;
    ulna_ranked *best = ulna_region_new(&inference->region, ulna_ranked, 2 * ranked + 1);
    ULNA_TRY(best ? ulna_result_begin_findings(inference->result, ULNA_CLASSES, top, err)
                  : ulna_no_memory(err));
    ulna_rank_best(&(ulna_tensor){.type = ULNA_FLOAT32, .data = scores}, 0, count, ranked, best);
    for (size_t i = 0; i < ranked && inference->result->finding_count < top; i++) {
        const int64_t index = (int64_t)best[i].index;
        const ulna_finding finding = {
            .label = ulna_task_label(inference->task, index), .index = index, .score = best[i].score};
        if (ulna_is_wanted(&filter, index) &&
            !(request->min_score.is_set && finding.score < request->min_score.value))
            ULNA_TRY(ulna_result_add_finding(inference->result, finding, err));
    }
    return ULNA_OK;
}

const ulna_task_family ulna_classify_family = {
    .name = "classify",
    .gives = ULNA_CLASSES,
    .needs_labels = true,
    .match = match,
    .recognize = recognize,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
