/* YOLO heads: a row for each candidate, of centre x, centre y, width, height, in YOLOv5 its objectness, and
 * then its class scores. YOLOv8's rows are usually stored as columns. */
#ifndef ULNA_VISION_YOLO_H
#define ULNA_VISION_YOLO_H

#include "server/vision/detect.h"

/* By the count of candidates for an input of this width and height, or by the count of labels. NONE for
 * neither. */
ulna_decoder ulna_yolo_guess(const ulna_shape *output, const size_t size[2], size_t label_count);

/* Adds a ulna_detection for each row whose best class scores enough. */
ulna_status ulna_yolo_gather(const ulna_vision *vision, const ulna_tensor *output,
                             const ulna_placement *placement, float min_score, ulna_buffer *candidates,
                             ulna_error *err);

#endif
