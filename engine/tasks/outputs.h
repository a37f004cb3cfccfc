/* What the families ask about the shapes of outputs. */
#ifndef ULNA_TASKS_OUTPUTS_H
#define ULNA_TASKS_OUTPUTS_H

#include "engine/tasks/family.h"

/* Whether the first axis of one of the model's outputs is free, or as long as its batch of pictures. */
bool ulna_has_batch_axis(const ulna_task *task, const ulna_tensor *output);

/* The length of the one axis, apart from a batch, that is not 1. Otherwise 0. */
size_t ulna_list_length(const ulna_task *task, const ulna_tensor *tensor);

/* Whether it holds real numbers, with a batch axis, and these lengths in its last two. */
bool ulna_ends_in_shape(const ulna_tensor *tensor, int64_t rows, int64_t columns);

/* The failure for an output whose shape turns out not to be what the family reads. */
ulna_status ulna_refuse_shape(const ulna_inference *inference, const ulna_tensor *output,
                              const char *expected, ulna_error *err);

#endif
