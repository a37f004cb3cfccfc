/* What the attention operators share. */
#ifndef ULNA_IMPORT_ONNX_HEADS_H
#define ULNA_IMPORT_ONNX_HEADS_H

#include "engine/import/lower/formulas.h"

/* A reshape in which a length of 0 keeps the input's. */
ulna_tensor *onnx_reshape_keeping(ulna_emitter *e, ulna_tensor *x, ulna_tensor *shape);

/* From [batch, steps, heads * width] to [batch, heads, steps, width], and back. */
ulna_tensor *onnx_split_heads(ulna_emitter *e, ulna_tensor *x, int32_t heads);
ulna_tensor *onnx_merge_heads(ulna_emitter *e, ulna_tensor *x);

#endif
