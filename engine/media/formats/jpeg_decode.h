/* A JPEG's pixels, through libjpeg. Any thread may call it. */
#ifndef ULNA_MEDIA_FORMATS_JPEG_DECODE_H
#define ULNA_MEDIA_FORMATS_JPEG_DECODE_H

#include "engine/media/picture.h"

/* Fills pixels->data with grey, RGB or CMYK, as pixels->channels asks. Fails on any sign of damage. */
ulna_status ulna_jpeg_decode(ulna_bytes file, const ulna_pixels *pixels, ulna_thread_pool *threads,
                             ulna_error *err);

#endif
