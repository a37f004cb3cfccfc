/* Writes PNG files. */
#ifndef ULNA_MEDIA_PNG_H
#define ULNA_MEDIA_PNG_H

#include "engine/base/buffer.h"

typedef void ulna_row_maker(const void *context, size_t y, uint8_t *row);

/* Rows are asked for in order. The palette is PASCAL VOC's, with index 0 transparent. */
ulna_status ulna_png_write_indexed(ulna_buffer *out, size_t width, size_t height, ulna_row_maker *make_row,
                                   const void *context, ulna_error *err);

ulna_status ulna_png_write_rgb(ulna_buffer *out, size_t width, size_t height, const uint8_t *pixels,
                               ulna_error *err);

#endif
