/* Picture files become pixels. Opening reads only headers, so that the cost is known beforehand. */
#ifndef ULNA_MEDIA_PICTURE_H
#define ULNA_MEDIA_PICTURE_H

#include "engine/base/buffer.h"
#include "engine/runtime/threads.h"

/* For messages. */
#ifdef ULNA_HAS_TIFF
#define ULNA_PICTURE_FORMATS "JPEG, PNG, WebP, TIFF or BMP"
#else
#define ULNA_PICTURE_FORMATS "JPEG, PNG, WebP or BMP"
#endif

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
    bool has_16_bits;
    uint64_t working_bytes; /* what the decoder needs besides the pixels */
} ulna_picture;

/* The least that the caller needs. A JPEG is decoded at a half, a quarter or an eighth if that is enough. */
typedef struct {
    double scale;
    bool grey;
    bool keeps_16_bits;        /* without it, 16-bit samples are rounded to 8 bits */
    uint8_t background[3];     /* the red, green and blue that show through transparent pixels */
    ulna_thread_pool *threads; /* that the caller has borrowed, or NULL */
} ulna_picture_need;

typedef struct {
    uint8_t *data; /* rows of grey or RGB, as stored */
    bool is_borrowed;
    size_t stride; /* in bytes */
    size_t width, height, channels;
    size_t reduction; /* a pixel covers this many of the file's on each axis; those at the far edges, fewer */
    bool has_16_bits; /* then the samples are uint16_t, from 0 to 65535 */
} ulna_pixels;

enum { ULNA_16_BIT_SCALE = 257 }; /* from a sample of 8 bits to one of 16 */

bool ulna_is_picture(ulna_bytes file);
/* The same from a file's first bytes, and false if it ends too soon to be a whole picture: some signatures
 * are so short that other data may have them by chance. */
enum { ULNA_PICTURE_START_SIZE = 64 };
bool ulna_is_start_of_picture(ulna_bytes start);

ulna_status ulna_picture_open(ulna_bytes file, size_t max_pixels, ulna_picture *picture, ulna_error *err);
/* A picture that is decoded already. A region of one is its first pixel and the same stride. */
ulna_status ulna_picture_wrap(const ulna_pixels *pixels, ulna_picture *picture, ulna_error *err);
uint64_t ulna_picture_memory(const ulna_picture *picture, ulna_picture_need need);

/* On success the caller frees pixels->data, unless that is borrowed from the picture. */
ulna_status ulna_picture_decode(const ulna_picture *picture, ulna_picture_need need, ulna_pixels *pixels,
                                ulna_error *err);

#endif
