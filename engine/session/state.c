#include "engine/session/state.h"

#include <string.h>

#include "engine/graph/element.h"

/* Moves the port of this name, if it is not state already, to the end. NULL when there is none. */
static ulna_port *move_last(const ulna_ports *ports, size_t state_count, const char *name)
{
    for (size_t i = 0; i + state_count < ports->count; i++) {
        const ulna_port port = ports->at[i];
        if (strcmp(port.name, name) != 0)
            continue;
        memmove(&ports->at[i], &ports->at[i + 1], (ports->count - i - 1) * sizeof port);
        ports->at[ports->count - 1] = port;
        return &ports->at[ports->count - 1];
    }
    return NULL;
}

ulna_status ulna_tie_state(ulna_graph *graph, const char *input, const char *output, ulna_error *err)
{
    ulna_port *in = move_last(&graph->inputs, graph->state_count, input);
    const ulna_port *out = move_last(&graph->outputs, graph->state_count, output);
    if (!in || !out)
        return ulna_fail(err, ULNA_INVALID,
                         "the setting 'state' names '%s', which is not among the model's %s",
                         in ? output : input, in ? "outputs" : "inputs");
    if (!ulna_same_encoding(in->tensor, out->tensor) || in->tensor->type == ULNA_COMPLEX64)
        return ulna_fail(err, ULNA_INVALID,
                         "the setting 'state' pairs '%s' with '%s', of another type or scale", input, output);
    if (graph->outputs.count == ++graph->state_count)
        return ulna_fail(err, ULNA_INVALID, "the setting 'state' leaves the model no outputs");

    ulna_shape shape = ulna_shape_is_fixed(&in->usual) ? in->usual : in->declared;
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = shape.dims[i] == ULNA_FREE_AXIS ? 1 : shape.dims[i];
    const ulna_status status = ulna_shape_check(&shape, in->tensor->type, err);
    if (status != ULNA_OK)
        return ulna_fail_in(err, status, "state '%s'", input);
    in->initial = ulna_graph_constant(graph, input, in->tensor->type, &shape, NULL);
    if (!in->initial)
        return ulna_no_memory(err);
    in->initial->quant = in->tensor->quant;
    for (size_t i = 0, count = ulna_tensor_count(in->initial); i < count; i++)
        ulna_set_real(in->initial, in->initial->data, i, 0);
    return ULNA_OK;
}
