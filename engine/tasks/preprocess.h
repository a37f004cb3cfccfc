/* How a picture becomes one of a model's inputs. It is immutable once made. */
#ifndef ULNA_TASKS_PREPROCESS_H
#define ULNA_TASKS_PREPROCESS_H

#include "engine/import/import.h"
#include "engine/media/placement.h"
#include "engine/tasks/settings.h"

typedef struct {
    const ulna_tensor *port;
    const uint8_t
        *table; /* the stored value for each channel and pixel value; NULL when it takes no picture */
    size_t channels;
    bool planar, bgr;
    int axes[2];       /* the port's, for width and height */
    size_t size[2];    /* 0 to follow the picture */
    size_t max_pixels; /* of the input, where a size follows the picture */
    ulna_picture_fit resize;
    uint8_t background[3];
} ulna_preprocess;

/* `port` must outlive the result, whose table lives in `region`. `metadata` counts for the first input only.
 */
ulna_status ulna_preprocess_create(const ulna_tensor *port, const ulna_metadata *metadata, bool is_first,
                                   const ulna_model_settings *settings, ulna_region *region,
                                   ulna_preprocess *preprocess, ulna_error *err);

/* The bytes that ulna_preprocess_fill will take. */
uint64_t ulna_preprocess_memory(const ulna_preprocess *preprocess, const ulna_picture *picture);

/* Gives `tensor` its shape and data, which the caller frees, after a failure too. */
ulna_status ulna_preprocess_fill(const ulna_preprocess *preprocess, const ulna_picture *picture,
                                 ulna_tensor *tensor, ulna_placement *placement, ulna_error *err);

/* For an input that came as a tensor: the picture is the input itself. */
ulna_placement ulna_preprocess_identity(const ulna_preprocess *preprocess, const ulna_tensor *tensor);

#endif
