#include "engine/import/lower/order.h"

struct ulna_edge {
    ulna_vertex *dependency;
    struct ulna_edge *next;
};

ulna_vertex *ulna_vertices_of(ulna_proto graph, uint32_t number, size_t *count)
{
    const size_t total = ulna_proto_count(graph, number);
    if (total > ULNA_MAX_NODES)
        ulna_reader_fail(graph.reader, ULNA_TOO_LARGE, "it has %zu nodes, past the limit of %d", total,
                         ULNA_MAX_NODES);
    ulna_vertex *vertices = ulna_reader_new(graph.reader, ulna_vertex, total);
    *count = 0;
    while (vertices && *count < total && ulna_proto_next(&graph, number, &vertices[*count].proto))
        vertices[(*count)++].name = "";
    return vertices;
}

void ulna_vertex_add_dependency(ulna_vertex *vertex, ulna_vertex *dependency)
{
    struct ulna_edge *edge = ulna_reader_new(vertex->proto.reader, struct ulna_edge, 1);
    if (edge) {
        *edge = (struct ulna_edge){dependency, vertex->dependencies};
        vertex->dependencies = edge;
    }
}

/* Both searches keep a stack of their own, as a chain of nodes may be deeper than the thread's. */
static void mark_dependencies(ulna_vertex *top)
{
    top->below = NULL;
    while (top) {
        const struct ulna_edge *edge = top->dependencies;
        for (top = top->below; edge; edge = edge->next) {
            if (!edge->dependency->wanted) {
                edge->dependency->wanted = true;
                edge->dependency->below = top;
                top = edge->dependency;
            }
        }
    }
}

/* Appends the vertex, after what it needs, at `end`. Returns the new end, or NULL at a cycle. */
static ulna_vertex **append(ulna_vertex *top, ulna_vertex **end)
{
    top->below = NULL;
    while (top) {
        top->state = ULNA_VERTEX_OPEN;
        if (!top->dependencies) {
            top->state = ULNA_VERTEX_DONE;
            *end = top;
            end = &top->next;
            top = top->below;
            continue;
        }
        ulna_vertex *dependency = top->dependencies->dependency;
        top->dependencies = top->dependencies->next;
        if (dependency->state == ULNA_VERTEX_OPEN) {
            ulna_reader_fail(top->proto.reader, ULNA_INVALID, "the graph has a cycle through node '%s'",
                             dependency->name);
            return NULL;
        }
        if (dependency->state == ULNA_VERTEX_NEW) {
            dependency->below = top;
            top = dependency;
        }
    }
    return end;
}

ulna_vertex *ulna_topological_sort(ulna_vertex *vertices, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (vertices[i].wanted)
            mark_dependencies(&vertices[i]);
    ulna_vertex *first = NULL, **end = &first;
    for (size_t i = 0; i < count && end; i++)
        if (vertices[i].wanted && vertices[i].state == ULNA_VERTEX_NEW)
            end = append(&vertices[i], end);
    return end ? first : NULL;
}
