/* A depthwise convolution with one output for each channel, a band of output rows at a time. */
#ifndef ULNA_CPU_DEPTHWISE_H
#define ULNA_CPU_DEPTHWISE_H

#include "backends/cpu/filter.h"
#include "engine/layers/window.h"

typedef struct {
    ulna_window_axis y, x;
    const ulna_depthwise_family *family;
    ulna_depthwise_kernel *kernel;
    size_t rows_at_once, pixel_bytes;
    size_t band_step; /* a band of a multiple of this many rows leaves no row unpaired */
    int32_t phases;   /* a dilated row is computed as this many undilated ones, interleaved */
    ulna_depthwise_args args;
    ulna_epilogue epilogue;
    const uint8_t *padding_row;
} ulna_depthwise;

/* False for other layers, and for those better done by GEMM. */
bool ulna_is_plain_depthwise(const ulna_layer *layer);

const ulna_depthwise_family *ulna_depthwise_family_of(const ulna_cpu_kernels *kernels,
                                                      const ulna_tensor *input);

/* The input is stored with `input_flip`. */
ulna_status ulna_depthwise_prepare(const ulna_compiler *compiler, const ulna_layer *layer, uint8_t input_flip,
                                   ulna_epilogue epilogue, ulna_depthwise *depthwise);

/* Output rows `first` to `end`, written from `output` on. Input row y is row y % `ring_rows` of `input`. */
void ulna_depthwise_rows(const ulna_depthwise *depthwise, const uint8_t *input, size_t ring_rows,
                         size_t first, size_t end, uint8_t *output);

#endif
