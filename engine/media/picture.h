/* JPEG and PNG files become 8-bit pixels. Opening reads only headers, so that the cost is known beforehand.
 */
#ifndef ULNA_MEDIA_PICTURE_H
#define ULNA_MEDIA_PICTURE_H

#include "engine/base/buffer.h"

/* From stored to upright: mirror the stored axes as told, then swap them. */
typedef struct {
    bool mirror_x, mirror_y, swap;
} ulna_orientation;

typedef struct {
    ulna_bytes file;                          /* borrowed */
    const struct ulna_picture_format *format; /* NULL when `file` holds plain pixels */
    size_t stride;                            /* between their rows, in bytes */
    uint32_t width, height;                   /* as stored */
    ulna_orientation orientation;
    int components;
    uint64_t working_bytes; /* what the decoder needs besides the pixels */
} ulna_picture;

/* The least that the caller needs. A JPEG is decoded at a half, a quarter or an eighth if that is enough. */
typedef struct {
    double scale;
    bool grey;
    uint8_t background[3]; /* the red, green and blue that show through transparent pixels */
} ulna_picture_need;

typedef struct {
    uint8_t *data; /* rows of grey or RGB, as stored */
    bool is_borrowed;
    size_t stride; /* in bytes */
    size_t width, height, channels;
    size_t reduction; /* a pixel covers this many of the file's on each axis; those at the far edges, fewer */
} ulna_pixels;

bool ulna_is_picture(ulna_bytes file);
ulna_status ulna_picture_open(ulna_bytes file, size_t max_pixels, ulna_picture *picture, ulna_error *err);
/* A picture that is decoded already. A region of one is its first pixel and the same stride. */
ulna_status ulna_picture_wrap(const ulna_pixels *pixels, ulna_picture *picture, ulna_error *err);
uint64_t ulna_picture_memory(const ulna_picture *picture, ulna_picture_need need);

/* On success the caller frees pixels->data, unless that is borrowed from the picture. */
ulna_status ulna_picture_decode(const ulna_picture *picture, ulna_picture_need need, ulna_pixels *pixels,
                                ulna_error *err);

#endif
