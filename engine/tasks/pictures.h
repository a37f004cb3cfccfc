/* A request's pictures become an input: one of them, or a batch with a row for each. */
#ifndef ULNA_TASKS_PICTURES_H
#define ULNA_TASKS_PICTURES_H

#include "engine/tasks/family.h"

/* `values` are `count` pictures. It gives the input its shape and data, which the caller frees, after a
 * failure too. The first input that gets pictures is the one that the findings refer to. */
ulna_status ulna_prepare_pictures(ulna_inference *inference, size_t input, const ulna_value *values,
                                  size_t count, ulna_error *err);

/* The bytes that this will take, judged from their headers. What will be refused takes nothing. */
uint64_t ulna_pictures_memory(const ulna_task *task, const ulna_request *request, size_t input,
                              const ulna_value *values, size_t count);

/* For an input that came as a tensor: the picture is the input itself. */
ulna_placement ulna_placement_of_tensor(const ulna_preprocess *preprocess, const ulna_tensor *tensor);

#endif
