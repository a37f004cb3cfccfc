/* What makes a graph safe to rewrite and to run. */
#ifndef ULNA_GRAPH_CHECK_H
#define ULNA_GRAPH_CHECK_H

#include "engine/graph/graph.h"

/* Checks the wiring of an imported graph and its subgraphs: each layer has the inputs, outputs and
 * subgraphs that its kind demands, each tensor is written once and before it is read, scales make sense. */
ulna_status ulna_graph_check(const ulna_graph *graph, ulna_error *err);

/* A subgraph's ports match a layer's tensors in number and type. The words are for the message. */
ulna_status ulna_ports_check(const ulna_ports *ports, const char *direction, const char *owner,
                             ulna_tensor *const *tensors, size_t count, ulna_error *err);

/* True when all that the layer's shape rule needs is known. */
bool ulna_layer_is_ready(const ulna_layer *layer);

/* Runs the shape rule of a ready layer and checks its result. The message names the layer. */
ulna_status ulna_layer_infer(ulna_layer *layer, ulna_error *err);

/* Puts the layer's name and kind before the message in `err`, and returns `status`. */
ulna_status ulna_layer_blame(const ulna_layer *layer, ulna_status status, ulna_error *err);

/* True when one of the tensors, which may be NULL, is FP64 and this kind of layer does not take that. */
bool ulna_op_lacks_fp64(const ulna_op *op, ulna_tensor *const *tensors, size_t count);

#endif
