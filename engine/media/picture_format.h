/* What picture.c asks of each file format. */
#ifndef ULNA_MEDIA_PICTURE_FORMAT_H
#define ULNA_MEDIA_PICTURE_FORMAT_H

#include "engine/media/picture.h"

typedef struct ulna_picture_format {
    const char *name, *signature;
    size_t max_reduction;
    ulna_status (*open)(ulna_picture *picture, ulna_error *err);
    /* Fills pixels->data, which has room for `channels`, and leaves 1 or 3 of them. */
    ulna_status (*decode)(const ulna_picture *picture, ulna_picture_need need, ulna_pixels *pixels,
                          ulna_error *err);
    size_t (*channels)(const ulna_picture *picture, bool grey_will_do);
} ulna_picture_format;

extern const ulna_picture_format ulna_jpeg_format, ulna_png_format;

/* From EXIF data, with or without "Exif" before its TIFF header. Upright when it says nothing that can be
 * read. */
ulna_status ulna_exif_orientation(ulna_bytes data, ulna_orientation *orientation, ulna_error *err);

#endif
