/* Bilinear resizing with half-pixel centres and no antialiasing, rounded half to even. It turns a picture
 * upright on the way, and gives a row at a time. */
#ifndef ULNA_MEDIA_RESIZE_H
#define ULNA_MEDIA_RESIZE_H

#include "engine/media/placement.h"

/* Two neighbours along an axis, as byte offsets, and the second's share. */
typedef struct {
    uint32_t first, second;
    int32_t weight;
} ulna_tap;

typedef struct {
    const ulna_pixels *pixels;
    ulna_tap *taps[2];       /* for each pixel of the input */
    size_t first[2], end[2]; /* the part of the input that the picture covers */
} ulna_resizer;

/* `pixels` must outlive the resizer, which the caller frees after a success. */
ulna_status ulna_resizer_create(const ulna_pixels *pixels, const ulna_placement *placement,
                                ulna_resizer *resizer, ulna_error *err);
void ulna_resizer_free(ulna_resizer *resizer);

/* Writes the covered part of row `y` of the input, with as many channels as the pixels have. */
void ulna_resize_row(const ulna_resizer *resizer, size_t y, uint8_t *row);

#endif
