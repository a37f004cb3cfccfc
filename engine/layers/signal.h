/* Spectra. */
#ifndef ULNA_LAYERS_SIGNAL_H
#define ULNA_LAYERS_SIGNAL_H

#include "engine/graph/graph.h"

/* Inputs: FP32 x; the height and width of the transform, powers of two, to which the last two axes are
 * cropped or padded with zeros. The output is COMPLEX64 [..., height, width / 2 + 1]. */
extern const ulna_op ulna_op_real_fft2d;

typedef enum { ULNA_COMPLEX_MAGNITUDE, ULNA_COMPLEX_REAL, ULNA_COMPLEX_IMAGINARY } ulna_complex_part;

/* From COMPLEX64 to FP32. */
typedef struct {
    ulna_complex_part part;
} ulna_complex_part_params;

extern const ulna_op ulna_op_complex_part;

#endif
