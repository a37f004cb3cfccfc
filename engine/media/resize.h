/* Resizes pixels to their place in a model's input, a line at a time, and turns them upright on the way. A
 * line follows the stored rows, so it is a column of the input when the orientation swaps the axes. */
#ifndef ULNA_MEDIA_RESIZE_H
#define ULNA_MEDIA_RESIZE_H

#include "engine/media/placement.h"

/* All have half-pixel centres. */
typedef enum {
    ULNA_FILTER_AUTO,
    ULNA_FILTER_BILINEAR,  /* of two neighbours at any scale, as in OpenCV and TensorFlow */
    ULNA_FILTER_ANTIALIAS, /* bilinear, and wider when it shrinks, as in Pillow and torchvision */
    ULNA_FILTER_BICUBIC,   /* likewise wider */
} ulna_filter;

/* Along one axis: each of the input's pixels from `first` to `end` is a weighted sum of `taps` stored ones.
 */
typedef struct {
    size_t first, end, taps;
    size_t *starts;
    float *weights;
} ulna_resize_axis;

typedef struct {
    const ulna_pixels *pixels;
    ulna_resize_axis along, across; /* a line */
    size_t first_column, columns;   /* the stored ones that are read */
    size_t scratch_floats;          /* that a line takes on the way */
} ulna_resizer;

/* `pixels` must outlive the resizer, which the caller frees, after a failure too. */
ulna_status ulna_resizer_create(const ulna_pixels *pixels, const ulna_placement *placement,
                                ulna_filter filter, ulna_resizer *resizer, ulna_error *err);
void ulna_resizer_free(ulna_resizer *resizer);

/* Writes the part of a line that the picture covers, with as many channels as the pixels have. The values are
 * not rounded, and are on the scale of 0 to 255 at any depth. Threads may share a resizer. */
void ulna_resize_line(const ulna_resizer *resizer, size_t index, float *scratch, float *line);

/* The weight of a pixel at this distance, for bilinear or for bicubic interpolation. */
float ulna_filter_weight(ulna_filter filter, double distance);

#endif
