/* Ulna's own model format, which docs/json-graphs.md describes. */
#ifndef ULNA_IMPORT_JSON_JSON_H
#define ULNA_IMPORT_JSON_JSON_H

#include "engine/import/import.h"

bool ulna_is_json(const uint8_t *bytes, size_t size);

/* `source` has its bytes, and `graph` is empty. After a failure the graph can only be released. */
ulna_status ulna_import_json(const ulna_source *source, ulna_graph *graph, ulna_error *err);

#endif
