/* A segmentation output becomes a PNG of class indices, the size of the upright picture. The output holds a
 * score for each class at each place, or one probability, or the class itself. */
#ifndef ULNA_VISION_MASK_H
#define ULNA_VISION_MASK_H

#include "server/vision/intake.h"

enum { ULNA_MASK_CLASSES = 256 };

/* Whether an output is a mask beyond doubt: a map of depths or a new picture has much the same shape. */
bool ulna_looks_like_mask(const ulna_tensor *output, const ulna_intake *intake, size_t label_count);

/* Adds the file to `png`, and the pixels of each class to `areas`. */
ulna_status ulna_mask_write(const ulna_tensor *output, const ulna_intake *intake,
                            const ulna_placement *placement, ulna_buffer *png,
                            uint64_t areas[ULNA_MASK_CLASSES], ulna_error *err);

#endif
