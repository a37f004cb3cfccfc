/* TensorFlow Lite (LiteRT) models. */
#ifndef ULNA_IMPORT_TFLITE_TFLITE_H
#define ULNA_IMPORT_TFLITE_TFLITE_H

#include "engine/import/import.h"

/* These fill a row of ulna_formats. */
ulna_status ulna_import_tflite(const ulna_source *source, ulna_graph *graph, ulna_metadata *metadata,
                               ulna_error *err);
const char *ulna_tflite_operator_name(size_t index);

#endif
