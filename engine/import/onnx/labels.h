#ifndef ULNA_IMPORT_ONNX_LABELS_H
#define ULNA_IMPORT_ONNX_LABELS_H

#include "engine/import/protobuf/protobuf.h"

/* The class names in a model's metadata, one a line, in scratch memory; NULL when it has none. They are a
 * list, or a table from the numbers 0, 1, ..., written as JSON or as Python prints it. */
const char *onnx_labels(ulna_proto model);

#endif
