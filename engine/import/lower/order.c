#include "engine/import/lower/order.h"

struct ulna_edge {
    ulna_vertex *needed;
    struct ulna_edge *next;
};

ulna_vertex *ulna_vertices_of(ulna_proto graph, uint32_t number, size_t *count)
{
    const size_t total = ulna_proto_count(graph, number);
    if (total > ULNA_MAX_NODES)
        ulna_reading_fail(graph.reading, ULNA_TOO_LARGE, "it has %zu nodes, past the limit of %d", total,
                          ULNA_MAX_NODES);
    ulna_vertex *vertices = ulna_reading_new(graph.reading, ulna_vertex, total);
    *count = 0;
    while (vertices && *count < total && ulna_proto_next(&graph, number, &vertices[*count].proto))
        vertices[(*count)++].name = "";
    return vertices;
}

void ulna_vertex_needs(ulna_vertex *vertex, ulna_vertex *needed)
{
    struct ulna_edge *edge = ulna_reading_new(vertex->proto.reading, struct ulna_edge, 1);
    if (edge) {
        *edge = (struct ulna_edge){needed, vertex->needs};
        vertex->needs = edge;
    }
}

/* Here and below, `caller` links a stack, as a chain of nodes may be deeper than the thread's own. */
static void want_all_needs(ulna_vertex *top)
{
    top->caller = NULL;
    while (top) {
        const struct ulna_edge *edge = top->needs;
        for (top = top->caller; edge; edge = edge->next) {
            if (!edge->needed->wanted) {
                edge->needed->wanted = true;
                edge->needed->caller = top;
                top = edge->needed;
            }
        }
    }
}

/* Appends the vertex, after what it needs, at `end`. Returns the new end, or NULL at a cycle. */
static ulna_vertex **append(ulna_vertex *top, ulna_vertex **end)
{
    top->caller = NULL;
    while (top) {
        top->state = ULNA_VERTEX_OPEN;
        if (!top->needs) {
            top->state = ULNA_VERTEX_DONE;
            *end = top;
            end = &top->next;
            top = top->caller;
            continue;
        }
        ulna_vertex *needed = top->needs->needed;
        top->needs = top->needs->next;
        if (needed->state == ULNA_VERTEX_OPEN) {
            ulna_reading_fail(top->proto.reading, ULNA_INVALID, "the graph has a cycle through node '%s'",
                              needed->name);
            return NULL;
        }
        if (needed->state == ULNA_VERTEX_NEW) {
            needed->caller = top;
            top = needed;
        }
    }
    return end;
}

ulna_vertex *ulna_vertices_order(ulna_vertex *vertices, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (vertices[i].wanted)
            want_all_needs(&vertices[i]);
    ulna_vertex *first = NULL, **end = &first;
    for (size_t i = 0; i < count && end; i++)
        if (vertices[i].wanted && vertices[i].state == ULNA_VERTEX_NEW)
            end = append(&vertices[i], end);
    return end ? first : NULL;
}
