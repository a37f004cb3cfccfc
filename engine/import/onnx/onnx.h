/* ONNX models of any opset: what an operator means follows from its inputs, its attributes and the opset. */
#ifndef ULNA_IMPORT_ONNX_ONNX_H
#define ULNA_IMPORT_ONNX_ONNX_H

#include "engine/import/import.h"

/* These fill a row of ulna_formats. */
ulna_status ulna_import_onnx(const ulna_source *source, ulna_graph *graph, ulna_metadata *metadata,
                             ulna_error *err);
const char *ulna_onnx_operator_name(size_t index);

#endif
