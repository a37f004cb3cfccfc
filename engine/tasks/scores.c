#include "engine/tasks/scores.h"

#include "engine/base/text.h"
#include "engine/base/util.h"

void ulna_softmax(float *values, size_t count)
{
    float highest = -INFINITY;
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        highest = ULNA_MAX(values[i], highest);
    for (size_t i = 0; i < count; i++) {
        values[i] = expf(values[i] - highest);
        sum += values[i];
    }
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(values[i] / sum);
}

bool ulna_is_distribution(const float *values, size_t count, const ulna_tensor *tensor)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        if (!(values[i] >= 0 && values[i] <= 1))
            return false;
        sum += values[i];
    }
    return fabs(sum - 1) <= 0.002 + tensor->quant.scale * (double)count / 2;
}

ulna_status ulna_check_score(const ulna_inference *inference, float *score, ulna_error *err)
{
    const float rounding = 0.02F;
    if (!(*score >= -rounding && *score <= 1 + rounding))
        return ulna_fail(err, ULNA_INVALID,
                         "output '%s' gives a score of %g, expected 0 to 1: the decoder '%s' does not fit "
                         "this model, or its inputs",
                         ulna_task_output(inference, 0)->name, (double)*score, inference->task->family->name);
    *score = fminf(fmaxf(*score, 0), 1);
    return ULNA_OK;
}

const char *ulna_task_label(const ulna_task *task, int64_t index)
{
    return task->labels.count ? ulna_label(&task->labels, index) : task->family->label;
}

/* A label may stand for several classes. A number counts only where no label reads so. */
static bool want_class(const ulna_task *task, const char *name, ulna_class_filter *filter)
{
    bool is_found = false;
    for (size_t i = 0; i < filter->count; i++) {
        const char *label = ulna_task_label(task, (int64_t)i);
        if (label && ulna_is_word(label, name))
            is_found = filter->is_wanted[i] = true;
    }
    uint64_t index;
    if (!is_found && ulna_text_to_count(name, &index) && index < filter->count)
        is_found = filter->is_wanted[index] = true;
    return is_found;
}

ulna_status ulna_read_class_filter(ulna_inference *inference, ulna_class_filter *filter, ulna_error *err)
{
    enum { UNCOUNTED_CLASSES = 4096 };
    const ulna_task *task = inference->task;
    const ulna_list *names = &inference->request->classes;
    *filter = (ulna_class_filter){0};
    if (!names->count)
        return ULNA_OK;
    filter->count =
        task->label_hints.count ? task->label_hints.count : ULNA_MAX(task->labels.count, UNCOUNTED_CLASSES);
    filter->is_wanted = ulna_region_new(&inference->region, bool, filter->count);
    if (!filter->is_wanted)
        return ulna_no_memory(err);
    for (size_t i = 0; i < names->count; i++)
        if (!want_class(task, names->at[i], filter))
            return ulna_fail(err, ULNA_INVALID, "classes has '%.80s', expected %s", names->at[i],
                             task->labels.count ? "the model's labels or their numbers"
                                                : "numbers of classes, as the model has no labels");
    return ULNA_OK;
}
