/* Cuts a region out of a picture, as a picture of its own. Coordinates are those of the upright picture. */
#ifndef ULNA_MEDIA_CUT_H
#define ULNA_MEDIA_CUT_H

#include "engine/base/region.h"
#include "engine/media/geometry.h"
#include "engine/media/resize.h"

/* Corners in whole pixels of the upright picture, by axis. */
typedef struct {
    int64_t low[2], high[2];
} ulna_box;

/* The same box in the stored pixels of a picture whose upright size is `size`. */
ulna_box ulna_box_as_stored(const ulna_box *upright, const size_t size[2], ulna_orientation orientation);

/* `pixels` are the whole picture at full size. The box lies within it and is not empty. `cut` borrows them.
 */
ulna_status ulna_cut_box(const ulna_pixels *pixels, ulna_orientation orientation, const ulna_box *box,
                         ulna_picture *cut, ulna_error *err);

/* Straightens the quad into `size` pixels, whose memory is the region's. Past the picture's edges it repeats
 * them. */
ulna_status ulna_cut_quad(const ulna_pixels *pixels, ulna_orientation orientation, const ulna_quad *quad,
                          const size_t size[2], ulna_filter filter, ulna_region *region, ulna_picture *cut,
                          ulna_error *err);

#endif
