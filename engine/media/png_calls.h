/* Calls into libpng, whose failures arrive by longjmp, with a status for a result. Any thread may use it. */
#ifndef ULNA_MEDIA_PNG_CALLS_H
#define ULNA_MEDIA_PNG_CALLS_H

#include <png.h>

#include "engine/base/error.h"

typedef enum { ULNA_PNG_READ, ULNA_PNG_WRITE } ulna_png_direction;

/* Any call into libpng may leave it at once, so it must own nothing. png_error fails it with a message. */
typedef void ulna_png_calls(png_structp png, png_infop info, void *context);

/* Makes libpng's state, with no limit of its own on a picture's size, runs `calls`, and frees the state. */
ulna_status ulna_png_run(ulna_png_direction direction, ulna_png_calls *calls, void *context, ulna_error *err);

#endif
