/* Reading an output's numbers as scores. */
#ifndef ULNA_TASKS_SCORES_H
#define ULNA_TASKS_SCORES_H

#include <math.h>

#include "engine/graph/element.h"
#include "engine/tasks/outputs.h"

/* An element's real value. */
static inline float ulna_real(const ulna_tensor *tensor, size_t index)
{
    return tensor->type == ULNA_FLOAT32 ? ((const float *)tensor->data)[index]
                                        : ulna_get_real(tensor, tensor->data, index);
}

static inline float ulna_sigmoid(float logit)
{
    return 1 / (1 + expf(-logit));
}

void ulna_softmax(float *values, size_t count);

/* Whether they are probabilities that add up to 1, within what rounding to the tensor's type explains. */
bool ulna_is_distribution(const float *values, size_t count, const ulna_tensor *tensor);

/* Refuses what is no probability. One that rounding has pushed just past 0 or 1 is brought back. */
ulna_status ulna_check_score(const ulna_inference *inference, float *score, ulna_error *err);

/* For each class, whether the request's `classes` has it; NULL when that has none. It lives as long as the
 * step. */
typedef struct {
    bool *is_wanted;
    size_t count;
} ulna_class_filter;
ulna_status ulna_read_class_filter(ulna_inference *inference, ulna_class_filter *filter, ulna_error *err);

static inline bool ulna_is_wanted(const ulna_class_filter *filter, int64_t index)
{
    return !filter->is_wanted || ((uint64_t)index < filter->count && filter->is_wanted[index]);
}

/* From the labels, or else from the family; NULL when neither has one. */
const char *ulna_task_label(const ulna_task *task, int64_t index);

#endif
