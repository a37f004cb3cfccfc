/* The pooling of regions, as in two-stage detectors. */
#ifndef ULNA_LAYERS_REGIONS_H
#define ULNA_LAYERS_REGIONS_H

#include "engine/graph/graph.h"

/* Inputs: FP32 images, NHWC; FP32 boxes [regions, 4] as left, top, right, bottom; the index of each box's
 * image. A box is cut into `rows` by `columns` bins, and each is the mean of bilinear samples on a grid. */
typedef struct {
    int32_t rows, columns;
    int32_t samples; /* along each side of a bin; 0 is one for each pixel that it spans */
    float scale;     /* from the boxes' units to pixels */
    bool half_pixel; /* a pixel's centre is at 0.5. Without this a box is at least one pixel wide and high */
} ulna_roi_align_params;

extern const ulna_op ulna_op_roi_align;

#endif
