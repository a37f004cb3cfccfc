/* How a picture becomes one of a model's inputs. It is immutable once made. */
#ifndef ULNA_TASKS_PREPROCESS_H
#define ULNA_TASKS_PREPROCESS_H

#include "engine/runtime/model.h"
#include "engine/tasks/recipe.h"

typedef struct {
    const ulna_tensor *port;
    size_t channels; /* 0 when it takes no picture, and then the rest is not set */
    bool planar;
    int axes[2];       /* the port's, for width and height */
    size_t size[2];    /* 0 to follow the picture */
    size_t max_pixels; /* of the input, where a size follows the picture */
    uint8_t background[3];
    ulna_picture_settings sources[ULNA_ORIGIN_COUNT];
    ulna_recipe recipe;
    const uint8_t *table; /* the stored value for each channel and pixel value; NULL when nothing tells */
} ulna_preprocess;

/* The first half of making one: finds the input's axes. `layout` is what the metadata says of them. */
ulna_preprocess ulna_preprocess_begin(const ulna_model_info *model, size_t input,
                                      const ulna_model_settings *settings, ulna_picture_layout layout);

/* The second, once the caller has set the sources of the settings, the metadata and the decoder. It asks the
 * graph, and settles the recipe. The result lives as long as `model` and `region`. */
ulna_status ulna_preprocess_finish(ulna_preprocess *preprocess, ulna_model *model, size_t input,
                                   ulna_region *region, ulna_error *err);

/* Changes a copy to follow what a request says. Its table is then in `region`, or NULL if that is NULL. */
ulna_status ulna_preprocess_override(ulna_preprocess *preprocess, const ulna_model_settings *request,
                                     ulna_region *region, ulna_error *err);

/* Whether an integer input takes the pixels as they are. */
bool ulna_takes_plain_pixels(const ulna_preprocess *preprocess);

/* Stores a pixel's value, from 0 to 255, as an element of the input's type. */
void ulna_store_pixel(const ulna_preprocess *preprocess, size_t channel, float pixel, void *data,
                      size_t index);

#endif
