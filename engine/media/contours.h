/* Finds the connected parts of a bitmap one by one, with their outlines. One thread at a time. */
#ifndef ULNA_MEDIA_CONTOURS_H
#define ULNA_MEDIA_CONTOURS_H

#include "engine/base/buffer.h"
#include "engine/media/geometry.h"

typedef struct {
    uint8_t *cells; /* 0 or 1, in rows, with a border of zeros; each part is erased once it is found */
    size_t width, height;
    size_t searched;
    ulna_buffer outline, pending;
} ulna_bitmap;

/* All cells start at 0. The caller frees the bitmap, after a failure too. */
ulna_status ulna_bitmap_create(size_t width, size_t height, ulna_bitmap *bitmap, ulna_error *err);
void ulna_bitmap_free(ulna_bitmap *bitmap);

static inline uint8_t *ulna_bitmap_row(const ulna_bitmap *bitmap, size_t y)
{
    return bitmap->cells + (y + 1) * (bitmap->width + 2) + 1;
}

/* Cells that touch at a corner are connected. */
typedef struct {
    size_t area;         /* in cells; 0 when there are no more parts */
    ulna_point *outline; /* the columns and rows of its outer cells, clockwise; valid until the next call */
    size_t outline_count;
} ulna_contour;

ulna_status ulna_next_contour(ulna_bitmap *bitmap, ulna_contour *contour, ulna_error *err);

#endif
