/* The operator tables, one for each family. Each ends with a row without a name. */
#ifndef ULNA_IMPORT_ONNX_OPERATORS_H
#define ULNA_IMPORT_ONNX_OPERATORS_H

#include "engine/import/onnx/node.h"

extern const onnx_operator onnx_attention[], onnx_control[], onnx_convolution[], onnx_elementwise[],
    onnx_generator[], onnx_indexing[], onnx_integer[], onnx_matmul[], onnx_movement[], onnx_normalize[],
    onnx_pooling[], onnx_quantized[], onnx_recurrent[], onnx_reduce[], onnx_resize[], onnx_signal[];

const onnx_operator *onnx_operator_at(size_t index);       /* NULL past the last */
const onnx_operator *onnx_find_operator(const char *name); /* NULL when there is none */

/* Lowers the node as the operator of this name, with its own attributes but these inputs. */
ulna_tensor *onnx_lower_as(const onnx_node *n, const char *name, ulna_tensor *const *inputs, size_t count);

#endif
