/* TFLite Support metadata: a FlatBuffer within the model, and a zip archive appended to the file. */
#ifndef ULNA_IMPORT_TFLITE_METADATA_H
#define ULNA_IMPORT_TFLITE_METADATA_H

#include "engine/import/import.h"
#include "engine/import/tflite/model.h"

/* Sets the normalization and the labels, if the model has them for this subgraph. The labels belong to
 * `graph`. */
ulna_status tflite_read_metadata(tflite_model *model, size_t subgraph, ulna_graph *graph,
                                 ulna_metadata *metadata);

#endif
