/* Chooses the size of a model's input for a picture, and the picture's place in it. */
#ifndef ULNA_TASKS_PLACE_H
#define ULNA_TASKS_PLACE_H

#include "engine/tasks/settings.h"

/* `fit` is a settled recipe's. `size` is the input's, with 0 where that is to follow the picture; it then has
 * `max_pixels` at most. */
ulna_placement ulna_place_picture(const ulna_picture *picture, const ulna_picture_settings *fit,
                                  const size_t size[2], size_t max_pixels);

#endif
