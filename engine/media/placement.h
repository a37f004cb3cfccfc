/* Where a picture lies in a model's input, so that boxes and masks can find their way back. */
#ifndef ULNA_MEDIA_PLACEMENT_H
#define ULNA_MEDIA_PLACEMENT_H

#include "engine/media/picture.h"

enum { ULNA_X, ULNA_Y };

/* Along one upright axis, the whole picture covers `length` of the input's pixels from `start`. When it is
 * cropped, that reaches past the input. */
typedef struct {
    size_t picture, input; /* their sizes in pixels */
    int64_t start, length;
} ulna_extent;

typedef struct {
    ulna_extent axes[2];
    ulna_orientation orientation;
} ulna_placement;

#endif
