/* Draws a picture into a model's input: decodes, resizes, pads and scales it. */
#ifndef ULNA_TASKS_DRAW_H
#define ULNA_TASKS_DRAW_H

#include "engine/tasks/preprocess.h"

/* The bytes that drawing will take, besides the tensor's. */
uint64_t ulna_draw_memory(const ulna_preprocess *preprocess, const ulna_picture *picture,
                          const ulna_placement *placement);

/* `data` is one picture's part of the tensor. `preview` is NULL, or gets the input's pixels as upright RGB
 * before they are scaled. The caller has borrowed `threads`, which may be NULL. */
ulna_status ulna_draw(const ulna_preprocess *preprocess, const ulna_picture *picture,
                      const ulna_placement *placement, ulna_thread_pool *threads, void *data,
                      uint8_t *preview, ulna_error *err);

#endif
