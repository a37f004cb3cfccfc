/* Puts a file's nodes in an order that can be run. */
#ifndef ULNA_IMPORT_LOWER_ORDER_H
#define ULNA_IMPORT_LOWER_ORDER_H

#include "engine/import/protobuf/protobuf.h"

enum { ULNA_MAX_NODES = 250000 };

typedef struct ulna_vertex {
    ulna_proto proto;
    const char *name;
    bool wanted; /* it gives an output of the graph */

    struct ulna_edge *dependencies;
    enum { ULNA_VERTEX_NEW, ULNA_VERTEX_OPEN, ULNA_VERTEX_DONE } state;
    struct ulna_vertex *below, *next; /* on the stack of a search, and in the sorted list */
} ulna_vertex;

/* A nameless vertex for each field of this number, in scratch memory. *count is 0 after a failure. */
ulna_vertex *ulna_vertices_of(ulna_proto graph, uint32_t number, size_t *count);

void ulna_vertex_add_dependency(ulna_vertex *vertex, ulna_vertex *dependency);

/* The first of a list, linked by `next`, of the wanted vertices and all that they need. A file that is in
 * order keeps it. A cycle fails the import. */
ulna_vertex *ulna_topological_sort(ulna_vertex *vertices, size_t count);

#endif
