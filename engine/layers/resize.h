/* Resampling of images. */
#ifndef ULNA_LAYERS_RESIZE_H
#define ULNA_LAYERS_RESIZE_H

#include "engine/graph/graph.h"

typedef enum { ULNA_RESIZE_NEAREST, ULNA_RESIZE_LINEAR, ULNA_RESIZE_CUBIC } ulna_resize_method;

/* Where output i lies in the input, for a ratio r of output to input. */
typedef enum {
    ULNA_COORDINATES_ASYMMETRIC,           /* i / r */
    ULNA_COORDINATES_ALIGN_CORNERS,        /* the first and last cells coincide */
    ULNA_COORDINATES_HALF_PIXEL,           /* (i + 0.5) / r - 0.5 */
    ULNA_COORDINATES_PYTORCH_HALF_PIXEL,   /* the same, but 0 for an output of one cell */
    ULNA_COORDINATES_HALF_PIXEL_SYMMETRIC, /* the same, centred when the size was rounded */
    ULNA_COORDINATES_HALF_PIXEL_FORWARD,   /* (i + 0.5) / r */
} ulna_coordinates;

typedef enum {
    ULNA_NEAREST_FLOOR,
    ULNA_NEAREST_CEIL,
    ULNA_NEAREST_HALF_DOWN,
    ULNA_NEAREST_HALF_UP,
    ULNA_NEAREST_BY_RATIO, /* ceil along an axis that shrinks, else floor */
} ulna_nearest;

/* Inputs: x in NHWC; the height and width, as integer sizes or as float ratios; or all four axes,
 * of which the batch and channels must stay; optionally the two ratios that the sizes were rounded from.
 * Linear is p + (q - p) * weight, along the width and then along the height. Quantized, it works on values
 * less their zero point, in fp32 without fused operations, then ulna_round_steps of the result times
 * ulna_sum_multiplier for a divisor of 1. */
typedef struct {
    ulna_resize_method method;
    ulna_coordinates coordinates;
    ulna_nearest nearest;
    float cubic_a;
    bool exclude_outside, antialias;
} ulna_resize_params;

extern const ulna_op ulna_op_resize;

/* For nearest, `first` is the cell. For linear without antialias, `weight` is the share of `second`. */
typedef struct {
    int32_t first, second;
    float weight;
} ulna_resize_tap;

/* False when the sizes alone place the cells. */
bool ulna_resize_goes_by_ratios(const ulna_layer *layer);

/* Axis 0 is the height, 1 the width. The position is in input cells, and may lie outside the input. */
float ulna_resize_ratio(const ulna_layer *layer, int axis);
float ulna_resize_position(const ulna_layer *layer, int axis, int32_t index);
ulna_resize_tap ulna_resize_tap_of(const ulna_layer *layer, int axis, int32_t index);

typedef enum { ULNA_OUTSIDE_ZEROS, ULNA_OUTSIDE_BORDER, ULNA_OUTSIDE_REFLECT } ulna_outside;

/* Inputs: x in NHWC; a grid [N, height, width, 2] of (x, y) in -1..1. */
typedef struct {
    ulna_resize_method method;
    ulna_outside outside;
    bool align_corners;
} ulna_grid_sample_params;

extern const ulna_op ulna_op_grid_sample;

#endif
