/* What all detectors share: candidates become boxes on the picture. */
#ifndef ULNA_TASKS_DETECT_H
#define ULNA_TASKS_DETECT_H

#include "engine/tasks/family.h"

typedef struct {
    int64_t index; /* of the class */
    float score;
    float low[2], high[2]; /* corners, by axis, as fractions of the model's input */
} ulna_detection;

#define ULNA_DETECTOR_DEFAULTS                                 \
    {                                                          \
        .min_score = 0.4F, .iou = 0.45F, .max_detections = 100 \
    }

/* Adds a ulna_detection for each of the model's candidates that scores enough. */
typedef ulna_status ulna_gather(const ulna_inference *inference, float min_score, ulna_buffer *candidates,
                                ulna_error *err);

/* Gives the result the best of them. With `suppresses`, a box goes if it overlaps a better one of its class.
 */
ulna_status ulna_detect(ulna_inference *inference, ulna_gather *gather, bool suppresses, ulna_error *err);

#endif
