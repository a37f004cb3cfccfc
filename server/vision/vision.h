/* How pictures go into a model and what its outputs mean: from its settings, or else from what it tells of
 * itself. Immutable once made. */
#ifndef ULNA_VISION_VISION_H
#define ULNA_VISION_VISION_H

#include "engine/runtime/model.h"
#include "server/vision/intake.h"
#include "server/vision/labels.h"

typedef struct ulna_vision {

    ulna_intake *intakes; /* for each input */
    size_t picture_input; /* the first that takes a picture, or 0 */
    ulna_labels labels;
    ulna_decoder decoder;         /* never AUTO */
    size_t scores;                /* the output that the decoder reads */
    size_t boxes, classes, count; /* an SSD's other outputs; `count` is SIZE_MAX when it has none */
    bool softmax;
    float min_score, iou;
    size_t max_detections;
    const char *task;    /* "classify", "detect", "segment" or NULL */
    const char *warning; /* why the labels are not used, or NULL */
} ulna_vision;

/* `info` must outlive the result, which lives in `region`. `labels` is a labels file's text, or empty. */
ulna_status ulna_vision_create(const ulna_model_info *info, const ulna_model_settings *settings,
                               ulna_bytes labels, ulna_region *region, ulna_vision *vision, ulna_error *err);

#endif
