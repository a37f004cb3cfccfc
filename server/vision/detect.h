/* A detector's outputs become boxes on the picture. */
#ifndef ULNA_VISION_DETECT_H
#define ULNA_VISION_DETECT_H

#include "server/vision/vision.h"

typedef struct {
    int64_t index; /* of the class */
    float score;
    float low[2], high[2]; /* corners, by axis, as fractions of the model's input */
} ulna_detection;

typedef struct {
    float min_score;
    size_t limit;
    bool labelled_only;
} ulna_detection_filter;

/* Best first. The caller frees found->bytes, which holds ulna_detection items, after a failure too. */
ulna_status ulna_detect(const ulna_vision *vision, const ulna_tensor *outputs,
                        const ulna_placement *placement, const ulna_detection_filter *filter,
                        ulna_buffer *found, ulna_error *err);

/* Corners in whole pixels, within the picture. */
typedef struct {
    int64_t low[2], high[2];
} ulna_box;

/* On the upright picture, or on the picture as it is stored. */
ulna_box ulna_detection_box(const ulna_detection *detection, const ulna_placement *placement, bool as_stored);

#endif
