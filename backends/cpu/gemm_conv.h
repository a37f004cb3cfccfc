/* Convolution by indirect GEMM, for the drivers of convolutions, matrix products and recurrent layers.
 *
 * Each output pixel is a row of the GEMM, and each output channel a column. There is no im2col: the kernel
 * finds a pixel's window by `row_offsets`, and each filter tap within it by `tap_offsets`. The output is made
 * in bands: as many image rows as keep their input in cache while all the panels of weights pass over it.
 *
 * If the input needs padding, or conversion to the kernel's input type, a band's input rows are first staged:
 * copied to scratch in that form. Otherwise the kernel reads the tensor itself. Once prepared, a
 * ulna_gemm_conv is immutable, and any number of threads may run it, each with its own scratch. */
#ifndef ULNA_CPU_GEMM_CONV_H
#define ULNA_CPU_GEMM_CONV_H

#include "backends/cpu/feed.h"
#include "backends/cpu/panels.h"
#include "engine/layers/window.h"

typedef struct {
    /* Set by the driver. A pad may be negative. */
    ulna_window_axis y, x;
    size_t band_rows;                /* the most output rows in one call */
    size_t pixel_stride, row_stride; /* of the output */
    ulna_epilogue epilogue;
    uint8_t input_flip;
    ulna_feed feed;   /* with one, the input is always staged */
    size_t ring_rows; /* 0, or the input is a ring buffer that holds the rows of just one band */

    /* Set by ulna_gemm_conv_prepare. */
    const ulna_gemm_family *family;
    const ulna_panels *panels;
    ulna_filter_layout layout;
    void (*convert)(const uint8_t *x, uint8_t *y, size_t count, uint8_t flip);
    const int32_t *row_offsets, *tap_offsets;
    size_t channels, input_size, output_size, taps;
    size_t staged_width, scratch; /* both 0 when the kernel reads the input itself */
    /* From one filter row's input to the next, in rows. Staging skips the rows that no tap needs, so this may
     * be less than the dilation. */
    size_t tap_rows;
    int16_t padding;
    bool raw_sums;
} ulna_gemm_conv;

/* A 1 x 1 filter over `pixels` rows of one pixel each. */
ulna_window_axis ulna_pointwise_axis(size_t pixels);

/* True for a pointwise convolution: a 1 x 1 filter with no stride or padding. */
bool ulna_is_1x1(const ulna_layer *layer);

/* Sets the driver's fields for a contiguous output, and for the input as its tensor stores it. */
ulna_gemm_conv ulna_gemm_conv_init(const ulna_filter *filter, ulna_window_axis y, ulna_window_axis x,
                                   ulna_epilogue epilogue);

/* True when the offset tables or the staged rows would be far larger than the layer's real work. */
bool ulna_gemm_conv_is_too_large(ulna_window_axis y, ulna_window_axis x, size_t channels);

/* Fills in the rest. It packs the filter if that is constant. */
ulna_status ulna_gemm_conv_prepare(const ulna_compiler *compiler, const ulna_filter *filter,
                                   ulna_gemm_conv *conv);

/* How many output rows a band should have, so that its input stays in cache. */
size_t ulna_gemm_conv_band_rows(const ulna_cpu_kernels *kernels, const ulna_filter *filter,
                                const ulna_gemm_conv *conv);

/* About how many vector instructions a layer's products take. */
double ulna_gemm_conv_instructions(const ulna_cpu_kernels *kernels, const ulna_layer *layer);

/* The input for output rows `first` to `end` of an image: staged in `scratch`, or in the image itself. */
const uint8_t *ulna_gemm_conv_stage_input(const ulna_gemm_conv *conv, const uint8_t *image, size_t first,
                                          size_t end, uint8_t *scratch);

/* The same for an image of the convolution's own input, which its feed may have to make. */
const uint8_t *ulna_gemm_conv_stage_image(const ulna_gemm_conv *conv, const ulna_frame *frame,
                                          const ulna_tensor *input, size_t image, size_t first, size_t end,
                                          uint8_t *scratch);

typedef struct {
    const uint8_t *input; /* from ulna_gemm_conv_stage_input */
    size_t rows;
    uint8_t *output;       /* the band's first pixel */
    const uint8_t *addend; /* laid out as the output, or NULL */
} ulna_band;

/* Multiply a band by one panel while prefetching the next, or by the filter's panels `first` to `end`. */
void ulna_gemm_conv_run_panel(const ulna_gemm_conv *conv, const ulna_band *band, const ulna_panel *panel,
                              const void *next_weights, size_t group, size_t first_column);
void ulna_gemm_conv_run_panels(const ulna_gemm_conv *conv, const ulna_band *band, size_t first, size_t end);

#endif
