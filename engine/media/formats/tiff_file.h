/* libtiff on a file in memory. It prints nothing, and its complaints become a status. One thread at a time.
 */
#ifndef ULNA_MEDIA_FORMATS_TIFF_FILE_H
#define ULNA_MEDIA_FORMATS_TIFF_FILE_H

#include <tiffio.h>

#include "engine/base/buffer.h"

/* The most that libtiff allocates for the tags of a page, apart from its table of strips or tiles. */
enum { ULNA_TIFF_TAG_MEMORY = 1 << 20 };

typedef struct {
    TIFF *tiff;
    bool reads_pixels;        /* the caller sets it after the tags: then most warnings are failures */
    bool lacks_extra_samples; /* the page has more samples than colours, and no tag that says what they are */
    ulna_status status;       /* the first failure, whose message is in `err` */
    ulna_error *err;

    ulna_bytes bytes;
    uint64_t position;
    size_t tag_bytes, complaints;
    ulna_error last_error;
} ulna_tiff_file;

/* Reads the first page's tags. libtiff gets no block larger than `max_allocation`. `file` must not move, and
 * is closed even after a failure. */
ulna_status ulna_tiff_file_open(ulna_bytes bytes, size_t max_allocation, ulna_tiff_file *file,
                                ulna_error *err);
ulna_status ulna_tiff_file_next_page(ulna_tiff_file *file);

/* The status after a call into libtiff, which may return success although it has complained. */
ulna_status ulna_tiff_file_check(ulna_tiff_file *file, bool has_succeeded);

void ulna_tiff_file_close(ulna_tiff_file *file);

#endif
