/* Stand-in inputs, for warming a model up and for timing it. */
#ifndef ULNA_TASKS_NOISE_H
#define ULNA_TASKS_NOISE_H

#include "engine/runtime/runner.h"

/* A model's input in its usual shape, with the same noise each time: floats from -1 to 1, 8-bit and 16-bit
 * integers over their range, wider ones 0 or 1 as they are mostly indices. The caller frees tensor->data. */
ulna_status ulna_noise(const ulna_model_info *info, size_t input, ulna_tensor *tensor, ulna_error *err);

/* Runs the model on those inputs `runs` times, and gives the shortest time. `options` may be NULL. */
ulna_status ulna_run_on_noise(ulna_model *model, const ulna_run_options *options, int runs,
                              uint64_t *least_ns, ulna_error *err);

#endif
