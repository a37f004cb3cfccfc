/* How a picture becomes one of a model's inputs. An intake is immutable once made. */
#ifndef ULNA_VISION_INTAKE_H
#define ULNA_VISION_INTAKE_H

#include "config/settings.h"
#include "engine/import/import.h"
#include "server/vision/placement.h"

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
} ulna_intake;

/* `port` must outlive the intake, whose table lives in `region`. `metadata` counts for the first input only.
 */
ulna_status ulna_intake_create(const ulna_tensor *port, const ulna_metadata *metadata, bool is_first,
                               const ulna_model_settings *settings, ulna_region *region, ulna_intake *intake,
                               ulna_error *err);

/* The bytes that ulna_intake_fill will take. */
uint64_t ulna_intake_memory(const ulna_intake *intake, const ulna_picture *picture);

/* Gives `tensor` its shape and data, which the caller frees, after a failure too. */
ulna_status ulna_intake_fill(const ulna_intake *intake, const ulna_picture *picture, ulna_tensor *tensor,
                             ulna_placement *placement, ulna_error *err);

/* For an input that came as a tensor: the picture is the input itself. */
ulna_placement ulna_intake_identity(const ulna_intake *intake, const ulna_tensor *tensor);

#endif
