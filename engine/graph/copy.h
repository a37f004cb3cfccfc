/* Copies between graphs. Constants and subgraphs are shared, not duplicated.
 * `map` has an entry for each tensor of the source, by id: its counterpart, or NULL when it has none yet. */
#ifndef ULNA_GRAPH_COPY_H
#define ULNA_GRAPH_COPY_H

#include "engine/graph/graph.h"

/* The counterpart of `tensor` in `graph`, made if need be. NULL for NULL. */
ulna_tensor *ulna_graph_copy_tensor(ulna_graph *graph, const ulna_tensor *tensor, ulna_tensor **map);
ulna_layer *ulna_graph_copy_layer(ulna_graph *graph, ulna_layer *before, const ulna_layer *layer,
                                  ulna_tensor **map);

/* The caller releases the copy. NULL when memory runs out. */
ulna_graph *ulna_graph_copy(const ulna_graph *source);

#endif
