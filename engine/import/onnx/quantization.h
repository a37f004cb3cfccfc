/* Between ONNX's integers, whose scale and zero point are inputs of the operator, and quantized tensors. */
#ifndef ULNA_IMPORT_ONNX_QUANTIZATION_H
#define ULNA_IMPORT_ONNX_QUANTIZATION_H

#include "engine/import/lower/stored.h"

/* With several values, they go along `axis`, each for `block` indices where that is not 0. */
typedef struct {
    ulna_tensor *scale, *zero_point; /* the second may be NULL */
    int32_t axis, block;
} onnx_scaling;

/* The same stored values with another quantization, or none. */
ulna_tensor *onnx_with_quant(ulna_emitter *e, ulna_tensor *x, ulna_quant quant);

/* False when a quantized tensor cannot express the scaling, as when it is known only at run time. A NULL
 * scale is 1. The arrays are in scratch memory. */
bool onnx_constant_quant(ulna_emitter *e, const ulna_tensor *x, onnx_scaling scaling, ulna_quant *quant);

/* Quantized layers for a constant scaling, float arithmetic for any other. */
ulna_tensor *onnx_dequantize(ulna_emitter *e, ulna_tensor *x, onnx_scaling scaling, ulna_type type);
ulna_tensor *onnx_quantize(ulna_emitter *e, ulna_tensor *x, onnx_scaling scaling, ulna_type type);

/* The same for a type of the file that is narrower than the one that holds it here. */
ulna_tensor *onnx_quantize_narrow(ulna_emitter *e, ulna_tensor *x, onnx_scaling scaling,
                                  const ulna_stored_type *stored);

#endif
