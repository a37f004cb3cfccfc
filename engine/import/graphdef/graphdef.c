/* Frozen TensorFlow graphs. The inputs are the Placeholders and the outputs are the nodes that nothing
 * consumes, both in the file's order. Chosen outputs are named "node" or "node:port". */
#include "engine/import/formats.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/import/graphdef/node.h"
#include "engine/import/lower/order.h"
#include "engine/layers/control.h"

/* The side of a Switch that must be taken for a tensor to be live. */
typedef struct {
    ulna_tensor *condition; /* NULL for a tensor that is always live */
    size_t side;
} guard;

typedef struct {
    const char *type;
    bool is_consumed, is_unsupported;
    ulna_tensor **outputs;
    size_t output_count;
    guard guard; /* of all its outputs; for a Switch only the condition is set */
} node_state;

typedef struct {
    ulna_emitter *e;
    ulna_names names; /* each a vertex */
    ulna_vertex *vertices;
    node_state *states; /* one for each vertex */
    size_t count;
    int64_t producer;
} importer;

/* What "node", "node:port" or "^node" names. */
typedef struct {
    ulna_vertex *vertex;
    node_state *state;
    size_t port;
    bool is_control;
} reference;

const graphdef_operator *const graphdef_families[] = {graphdef_flow,  graphdef_image,  graphdef_arithmetic,
                                                      graphdef_array, graphdef_reduce, NULL};

static const graphdef_operator *find_operator(const char *name)
{
    for (size_t i = 0; graphdef_families[i]; i++)
        for (const graphdef_operator *row = graphdef_families[i]; row->name; row++)
            if (strcmp(row->name, name) == 0)
                return row;
    return NULL;
}

static bool has_type(const node_state *state, const char *type)
{
    return strcmp(state->type, type) == 0;
}

static bool resolve(const importer *in, const char *text, reference *out)
{
    const bool is_control = *text == '^';
    const char *colon = strrchr(text, ':');
    const bool has_port = colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")];
    const char *start = is_control ? text + 1 : text;
    const size_t length = has_port ? (size_t)(colon - start) : strlen(start);
    char *name = ulna_reader_new(in->e->reader, char, length + 1);
    if (!name || !in->states)
        return false;
    ulna_vertex *vertex = ulna_names_find(&in->names, strncat(name, start, length));
    if (!vertex) {
        emit_invalid(in->e, "no node is named '%.200s'", name);
        return false;
    }
    *out = (reference){vertex, &in->states[vertex - in->vertices],
                       has_port ? strtoul(colon + 1, NULL, 10) : 0, is_control};
    return true;
}

static bool next_input(const importer *in, ulna_proto *rest, reference *out)
{
    ulna_proto name;
    return ulna_proto_next(rest, NODE_INPUT, &name) && resolve(in, ulna_proto_as_text(name), out);
}

/* A control input only matters where it may tie a node to one side of a Switch. Leaving out the edge that
 * closes a loop lets its operators be reported as missing, rather than as a cycle. */
static bool is_dependency(const node_state *consumer, const reference *input)
{
    return !has_type(consumer, "NextIteration") && (!input->is_control || has_type(input->state, "Identity"));
}

static void read_nodes(importer *in, ulna_proto graph)
{
    in->vertices = ulna_vertices_of(graph, GRAPH_NODE, &in->count);
    in->states = ulna_reader_new(in->e->reader, node_state, in->count);
    in->count = in->states ? in->count : 0;
    for (size_t i = 0; i < in->count; i++) {
        in->vertices[i].name = ulna_proto_text(in->vertices[i].proto, NODE_NAME);
        in->states[i].type = ulna_proto_text(in->vertices[i].proto, NODE_OPERATOR);
        ulna_reader_define(in->e->reader, &in->names, in->vertices[i].name, &in->vertices[i]);
    }
    for (size_t i = 0; i < in->count && !emit_failed(in->e); i++) {
        reference input;
        for (ulna_proto rest = in->vertices[i].proto; next_input(in, &rest, &input);) {
            input.state->is_consumed = true;
            if (is_dependency(&in->states[i], &input))
                ulna_vertex_add_dependency(&in->vertices[i], input.vertex);
        }
        if (emit_failed(in->e))
            ulna_error_prefix(in->e->reader->err, "node '%.200s'", in->vertices[i].name);
    }
}

/* Apart from what has no value, a graph that was not pruned has loose ends at each Switch. */
static bool is_default_output(const importer *in, size_t index)
{
    const node_state *state = &in->states[index];
    if (state->is_consumed || has_type(state, "NoOp") || has_type(state, "Assert") ||
        has_type(state, "Switch") || has_type(state, "Placeholder"))
        return false;
    reference input;
    ulna_proto rest = in->vertices[index].proto;
    return !(has_type(state, "Identity") && next_input(in, &rest, &input) && has_type(input.state, "Switch"));
}

static void add_input(const importer *in, size_t index)
{
    const graphdef_node node = {in->e, in->vertices[index].proto};
    const ulna_proto declared = ulna_proto_get(graphdef_attribute(&node, "shape"), VALUE_SHAPE);
    ulna_shape shape = declared.present ? graphdef_shape(in->e, declared) : ULNA_UNKNOWN_SHAPE;
    /* Up to version 21 of the format an unknown shape was written like a scalar's. */
    if (shape.rank == 0 && in->producer <= 21)
        shape = ULNA_UNKNOWN_SHAPE;
    node_state *state = &in->states[index];
    state->outputs = ulna_reader_new(in->e->reader, ulna_tensor *, 1);
    if (state->outputs)
        state->outputs[state->output_count++] = emit_input(
            in->e, in->vertices[index].name, graphdef_type(&node, "dtype", GRAPHDEF_FLOAT), &shape);
}

static ulna_tensor *tensor_of(const importer *in, const reference *source)
{
    const size_t port = source->state->is_unsupported ? 0 : source->port;
    if (port < source->state->output_count)
        return source->state->outputs[port];
    return emit_unsupported(in->e, "output %zu of %.80s", port, source->state->type);
}

/* A constant inside a branch hangs on its Switch by a control input alone. So that a Merge can tell that
 * such a tensor is dead, whatever reaches one goes through a switch of its own. */
static ulna_tensor *guarded(ulna_emitter *e, ulna_tensor *x, guard by)
{
    ulna_tensor *sides[2] = {emit_tensor(e, x), emit_tensor(e, x)};
    emit_layer(e, &ulna_op_switch, NULL, ULNA_TENSORS(x, by.condition), sides, 2);
    return sides[by.side ? 1 : 0];
}

static void read_inputs(const importer *in, node_state *state, graphdef_node *node)
{
    const bool is_merge = has_type(state, "Merge");
    reference input;
    for (ulna_proto rest = node->proto; next_input(in, &rest, &input);) {
        if (!is_dependency(state, &input))
            continue;
        guard by = input.state->guard;
        by.side = has_type(input.state, "Switch") ? input.port : by.side;
        if (by.condition && !is_merge && (input.is_control || !state->guard.condition))
            state->guard = by;
        if (!input.is_control) {
            ulna_tensor *x = tensor_of(in, &input);
            node->in[node->input_count++] = is_merge && by.condition ? guarded(in->e, x, by) : x;
        }
    }
}

static void lower_node(const importer *in, const ulna_vertex *vertex)
{
    ulna_emitter *e = in->e;
    node_state *state = &in->states[vertex - in->vertices];
    graphdef_node node = {e, vertex->proto, find_operator(state->type)};
    node.in = ulna_reader_new(e->reader, ulna_tensor *, ulna_proto_count(vertex->proto, NODE_INPUT));
    ulna_tensor **result = ulna_reader_new(e->reader, ulna_tensor *, 1);
    if (!node.in || !result)
        return;

    emit_begin_node(e, vertex->name);
    read_inputs(in, state, &node);
    if (!node.row)
        emit_unsupported(e, "%s", strstr(state->type, "Var") ? "freeze the graph first" : "");
    else if (node.input_count < node.row->min_inputs)
        emit_invalid(e, "it has %zu inputs, expected %zu", node.input_count, node.row->min_inputs);
    else
        graphdef_check_known(&node);
    if (node.row && !emit_failed(e))
        *result = node.row->lower(&node);
    state->is_unsupported = emit_failed(e);
    if (!state->is_unsupported && has_type(state, "Switch"))
        state->guard = (guard){node.in[1]};

    char what[100];
    snprintf(what, sizeof what, "%s", state->type);
    emit_end_node(e, what, node.in, node.input_count, result, 1);
    const bool has_several = node.out && !state->is_unsupported;
    state->outputs = has_several ? node.out : result;
    state->output_count = has_several ? node.output_count : 1;
    if (*result)
        emit_name(e, *result, vertex->name);
}

static void add_output(const importer *in, const char *name, ulna_tensor *tensor)
{
    if (!emit_failed(in->e))
        ulna_graph_add_output(in->e->graph, name, tensor);
}

static void add_default_outputs(const importer *in, size_t index)
{
    const node_state *state = &in->states[index];
    const char *name = in->vertices[index].name;
    const size_t count = has_type(state, "Merge") ? ULNA_MIN(state->output_count, 1) : state->output_count;
    for (size_t port = 0; port < count; port++) {
        char with_port[256];
        snprintf(with_port, sizeof with_port, "%.200s:%zu", name, port);
        add_output(in, count > 1 ? with_port : name, state->outputs[port]);
    }
}

static void import_nodes(const importer *in, const ulna_source *source)
{
    reference chosen;
    for (size_t i = 0; i < source->output_count; i++)
        if (resolve(in, source->outputs[i], &chosen))
            chosen.vertex->wanted = true;
    for (size_t i = 0; !source->output_count && i < in->count; i++)
        in->vertices[i].wanted = is_default_output(in, i);
    const ulna_vertex *first = ulna_topological_sort(in->vertices, in->count);

    for (size_t i = 0; i < in->count; i++)
        if (has_type(&in->states[i], "Placeholder") && (in->vertices[i].wanted || !source->output_count))
            add_input(in, i);
    for (const ulna_vertex *vertex = first; vertex && !emit_failed(in->e); vertex = vertex->next)
        if (!in->states[vertex - in->vertices].outputs)
            lower_node(in, vertex);

    for (size_t i = 0; i < source->output_count; i++)
        if (resolve(in, source->outputs[i], &chosen))
            add_output(in, source->outputs[i], tensor_of(in, &chosen));
    for (size_t i = 0; !source->output_count && i < in->count; i++)
        if (is_default_output(in, i))
            add_default_outputs(in, i);
}

ulna_status ulna_import_graphdef(const ulna_source *source, ulna_graph *graph, ulna_metadata *metadata,
                                 ulna_error *err)
{
    (void)metadata;
    ulna_reader reader = {.err = err, .max_bytes = source->max_bytes};
    ulna_emitter e = {&reader, graph};
    const ulna_proto proto = ulna_proto_open(&reader, source->bytes, source->size);
    importer in = {&e, .producer =
                           ulna_proto_integer(ulna_proto_get(proto, GRAPH_VERSIONS), VERSIONS_PRODUCER, 0)};
    read_nodes(&in, proto);
    import_nodes(&in, source);
    return emit_finish(&e);
}
