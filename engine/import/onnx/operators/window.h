/* The attributes that convolutions and pooling share. */
#ifndef ULNA_IMPORT_ONNX_OPERATORS_WINDOW_H
#define ULNA_IMPORT_ONNX_OPERATORS_WINDOW_H

#include "engine/import/onnx/node.h"
#include "engine/layers/window.h"

#define ONNX_WINDOW_ATTRIBUTES "auto_pad dilations kernel_shape pads strides"

/* The arrays are as a layer takes them: a single axis is the width, so its entries start at `first`. */
typedef struct {
    int axes, first;
    int32_t size[3];
    ulna_window window;
} onnx_window;

/* `axes` is 1 to 3 even after a failure. `weights` may be NULL. */
onnx_window onnx_read_window(const onnx_node *n, const ulna_tensor *weights);

/* Reads an attribute with an entry for each axis into such an array, unless it is absent. */
void onnx_window_list(const onnx_node *n, const onnx_window *w, const char *name, int32_t values[3]);

/* Pads an input that is still channels first, with a stored value or else zeros, so that the window needs no
 * padding any more. `size` is the window's, an INT64 vector. */
ulna_tensor *onnx_pad_first(ulna_emitter *e, ulna_tensor *x, onnx_window *w, ulna_tensor *size,
                            ulna_tensor *value);

/* A convolution between tensors that are channels first. The weights get `quant`, whose channels are the
 * outputs, and the result is of this type. */
ulna_tensor *onnx_convolve(const onnx_node *n, const onnx_window *w, ulna_tensor *x, ulna_tensor *weights,
                           ulna_quant quant, ulna_tensor *bias, ulna_type type);

#endif
