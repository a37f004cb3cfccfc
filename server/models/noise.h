/* Stand-in inputs, for warming a model up and for timing it. */
#ifndef ULNA_MODELS_NOISE_H
#define ULNA_MODELS_NOISE_H

#include "engine/runtime/model.h"

/* A model's input in its usual shape, with the same noise each time: floats from -1 to 1, 8-bit and 16-bit
 * integers over their range, wider ones 0 or 1 as they are mostly indices. The caller frees tensor->data. */
ulna_status ulna_noise(const ulna_model_info *info, size_t input, ulna_tensor *tensor, ulna_error *err);

#endif
