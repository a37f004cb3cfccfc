/* Reads the file's subgraphs, as graphs of their own or into their caller's. */
#ifndef ULNA_IMPORT_TFLITE_SUBGRAPH_H
#define ULNA_IMPORT_TFLITE_SUBGRAPH_H

#include "engine/import/tflite/variables.h"

/* Reads the scope's inputs, operators and outputs into its empty graph. The ports have their tensors' names,
 * and no shapes. */
ulna_status tflite_read_graph(tflite_scope *scope);

/* For one side of a call. The model holds the reference. Calls share the graph, unless the model has handles:
 * then each gets its own, to which it may add the ports of variables. */
ulna_status tflite_subgraph_graph(tflite_model *model, int32_t subgraph, tflite_call *call,
                                  ulna_graph **graph);

/* Adds a subgraph's layers to the caller's graph, and sets the `outputs`. */
ulna_status tflite_inline_subgraph(tflite_scope *caller, int32_t subgraph, ulna_tensor *const *inputs,
                                   size_t input_count, ulna_tensor **outputs, size_t output_count);

/* The scope's inputs must have their values. */
ulna_status tflite_read_operators(tflite_scope *scope);

/* True when the model may have resource variables. */
bool tflite_has_handles(tflite_model *model);

#endif
