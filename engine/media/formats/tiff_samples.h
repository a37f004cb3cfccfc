/* What the samples of a TIFF page mean, and how they become grey, RGB or RGBA. */
#ifndef ULNA_MEDIA_FORMATS_TIFF_SAMPLES_H
#define ULNA_MEDIA_FORMATS_TIFF_SAMPLES_H

#include "engine/media/formats/tiff_file.h"
#include "engine/media/picture.h"

enum { ULNA_TIFF_MAX_SAMPLES = 8 };

typedef struct {
    uint16_t photometric, bits, count;
    size_t colours; /* the samples before the extra ones */
    size_t alpha;   /* which sample that is, or 0 for none */
    bool is_premultiplied;
    size_t planes;        /* 1, or one for each sample */
    uint16_t *palette[3]; /* libtiff's, valid while it is on this page */
    size_t channels;      /* of the pixels that they become */
} ulna_tiff_samples;

/* Refuses by name the samples that have no one meaning as a picture. */
ulna_status ulna_tiff_samples_read(const ulna_tiff_file *file, ulna_tiff_samples *samples, ulna_error *err);

/* Converts `count` pixels of a row, to those of `pixels` from index `first` on. The row's planes are
 * `plane_size` bytes apart. YCbCr must have become RGB already. */
void ulna_tiff_samples_convert(const ulna_tiff_samples *samples, const uint8_t *row, size_t plane_size,
                               size_t count, const ulna_pixels *pixels, size_t first);

#endif
