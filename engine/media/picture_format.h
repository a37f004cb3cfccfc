/* What picture.c asks of each file format. */
#ifndef ULNA_MEDIA_PICTURE_FORMAT_H
#define ULNA_MEDIA_PICTURE_FORMAT_H

#include "engine/media/picture.h"

typedef struct ulna_picture_format {
    const char *name;
    bool (*recognizes)(ulna_bytes start);
    size_t min_size;      /* no whole file is shorter; at most ULNA_PICTURE_START_SIZE */
    size_t max_reduction; /* 0 if it decodes only at full size */
    ulna_status (*open)(ulna_picture *picture, ulna_error *err);
    /* Fills pixels->data, which has room for `channels`, and leaves 1 or 3 of them. */
    ulna_status (*decode)(const ulna_picture *picture, ulna_picture_need need, ulna_pixels *pixels,
                          ulna_error *err);
    /* NULL when that is always picture->components. */
    size_t (*channels)(const ulna_picture *picture, bool grey_will_do);
} ulna_picture_format;

extern const ulna_picture_format ulna_jpeg_format, ulna_png_format, ulna_webp_format, ulna_tiff_format,
    ulna_bmp_format;

/* From the value of TIFF's and EXIF's tag. Upright for one that has no meaning. */
ulna_orientation ulna_orientation_of_tag(size_t tag);

/* From EXIF data, with or without "Exif" before its TIFF header. Upright when it says nothing that can be
 * read. */
ulna_status ulna_exif_orientation(ulna_bytes data, ulna_orientation *orientation, ulna_error *err);

/* An integer of up to 4 bytes. */
static inline uint32_t ulna_little_endian(const uint8_t *at, size_t size)
{
    uint32_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint32_t)at[i] << 8 * i;
    return value;
}

#endif
