/* Frozen TensorFlow graphs. The inputs are the Placeholders and the outputs are the nodes that nothing
 * consumes, both in the file's order. Chosen outputs are named "node" or "node:port". */
#ifndef ULNA_IMPORT_GRAPHDEF_GRAPHDEF_H
#define ULNA_IMPORT_GRAPHDEF_GRAPHDEF_H

#include "engine/import/import.h"

/* These fill a row of ulna_formats. */
ulna_status ulna_import_graphdef(const ulna_source *source, ulna_graph *graph, ulna_metadata *metadata,
                                 ulna_error *err);
const char *ulna_graphdef_operator_name(size_t index);

#endif
