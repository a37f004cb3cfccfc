/* Layers that pick the best of overlapping boxes. Among equal scores the lower index comes first. */
#ifndef ULNA_LAYERS_DETECTION_H
#define ULNA_LAYERS_DETECTION_H

#include "engine/graph/graph.h"

/* The end of an SSD. Inputs, float or quantized: offsets [1, boxes, 4 or more] as (y, x, height, width);
 * scores [1, boxes, classes], or one more with a background class first; anchors [boxes, 4] as centre and
 * size. Outputs, FP32 and padded with zeros, for rows = max_detections * max_classes_per_detection: boxes [1,
 * rows, 4] as (y_min, x_min, y_max, x_max); classes [1, rows]; scores [1, rows]; their count [1]. Fast
 * suppression ranks each box by its best class; `regular` suppresses within each class. */
typedef struct {
    int32_t classes, max_detections, max_classes_per_detection, detections_per_class;
    float score_threshold, iou_threshold;
    float scales[4]; /* divide the offsets */
    bool regular;
} ulna_detection_postprocess_params;

extern const ulna_op ulna_op_detection_postprocess;

enum {
    ULNA_SUPPRESSION_BOXES, /* [batch, boxes, 4]: opposite corners (y, x, y, x), or `centered` (x, y, w, h) */
    ULNA_SUPPRESSION_SCORES, /* [batch, classes, boxes] */
    /* The rest are optional, and have one element each. */
    ULNA_SUPPRESSION_LIMIT,     /* the most to keep for each class; 0 without it */
    ULNA_SUPPRESSION_IOU,       /* a box that overlaps a kept one by more goes; 0 without it */
    ULNA_SUPPRESSION_MIN_SCORE, /* a score must be above it */
    ULNA_SUPPRESSION_SIGMA,     /* above 0, a smaller overlap scales the score by exp(-iou^2 / (2 sigma)) */
    ULNA_SUPPRESSION_INPUT_COUNT
};

/* Outputs: INT32 or INT64 triples (batch, class, box) [batch * classes * min(limit, boxes), 3], padded with
 * zeros; their number, INT32 or INT64 [1]; optionally their scores. A slice by that number follows, as for
 * `nonzero`. For boxes [boxes, 4] and scores [boxes] the outputs are box indices [limit], a scalar and
 * scores [limit]. */
typedef struct {
    bool centered;
    bool inclusive; /* an overlap equal to the threshold goes too */
} ulna_non_max_suppression_params;

extern const ulna_op ulna_op_non_max_suppression;

typedef struct {
    size_t batch, classes, boxes, limit; /* the last is the output's room for each class */
} ulna_suppression_sizes;

ulna_suppression_sizes ulna_suppression_sizes_of(const ulna_layer *layer);

#endif
