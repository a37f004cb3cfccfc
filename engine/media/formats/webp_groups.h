/* A lossless WebP stream may declare 65,536 groups of prefix codes at three bytes each. libwebp would
 * allocate over a gigabyte of tables for them, and has neither a limit nor a way to ask. So they are counted
 * first. */
#ifndef ULNA_MEDIA_FORMATS_WEBP_GROUPS_H
#define ULNA_MEDIA_FORMATS_WEBP_GROUPS_H

#include "engine/base/buffer.h"

/* `stream` starts at its transforms. 0 if it is damaged. Allocates nothing; any thread. */
size_t ulna_webp_count_groups(ulna_bytes stream, size_t width, size_t height);

#endif
