/* Reads a subgraph's operators into layers. */
#ifndef ULNA_IMPORT_TFLITE_SUBGRAPH_H
#define ULNA_IMPORT_TFLITE_SUBGRAPH_H

#include "engine/import/tflite/model.h"

/* Reads the scope's inputs, operators and outputs into its empty graph. The ports have their tensors' names,
 * and no shapes. */
ulna_status tflite_read_graph(tflite_scope *scope);

/* A subgraph as a graph of its own, which is read only once. The model holds the reference. */
ulna_status tflite_subgraph_graph(tflite_model *model, int32_t subgraph, ulna_graph **graph);
void tflite_release_subgraphs(tflite_model *model);

/* Adds a subgraph's layers to the caller's graph, and sets the `outputs`. */
ulna_status tflite_inline_subgraph(tflite_scope *caller, int32_t subgraph, ulna_tensor *const *inputs,
                                   size_t input_count, ulna_tensor **outputs, size_t output_count);

#endif
