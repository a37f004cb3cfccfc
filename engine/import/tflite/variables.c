#include "engine/import/tflite/variables.h"

#include "engine/graph/element.h"
#include "engine/graph/strided.h"
#include "engine/layers/binary.h"

struct tflite_variable {
    tflite_variable *next;
    ulna_tensor *initial;        /* its value before the first run */
    ulna_tensor *at_start, *now; /* its values in a run; the first is NULL unless it is read */
    ulna_port port;              /* through which `at_start` would come */
    ulna_tensor *has_run;        /* a BOOL that comes likewise, when the initial value is computed */
    tflite_capture *capture;     /* by the innermost call that has touched it */
};

static tflite_variable *new_variable(tflite_model *model)
{
    tflite_variable *variable = ulna_region_new(&model->scratch, tflite_variable, 1);
    if (variable) {
        variable->next = model->variables;
        model->variables = variable;
    }
    return variable;
}

tflite_variable *tflite_named_variable(tflite_model *model, const char *name)
{
    tflite_variable *variable = new_variable(model);
    return variable ? ulna_names_add(&model->variables_by_name, &model->scratch, name, variable) : NULL;
}

static ulna_status make_zeros(tflite_scope *scope, const tflite_tensor *as, ulna_tensor **zeros)
{
    *zeros = tflite_new_value(scope, as);
    ULNA_TRY(tflite_make_constant(scope->model, *zeros, &as->described.shape));
    ulna_tensor *constant = *zeros;
    int64_t element = 0; /* room for one of any type */
    if (ulna_is_quantized(constant))
        ulna_set_integer(constant->type, &element, 0, constant->quant.zero_point);
    ulna_fill(constant->data, &element, ulna_types[constant->type].size, ulna_tensor_count(constant));
    return ULNA_OK;
}

static ulna_status read_at_start(tflite_scope *scope, tflite_variable *variable, const tflite_tensor *as)
{
    ulna_graph *graph = scope->graph;
    ulna_port *port = &variable->port;
    *port =
        (ulna_port){as->described.name, .declared = tflite_declared_shape(as), .initial = variable->initial};
    if (!variable->initial->data)
        ULNA_TRY(make_zeros(scope, as, &port->initial));
    if (ulna_shape_is_fixed(&port->declared))
        port->declared = port->initial->shape;
    variable->at_start = port->tensor = ulna_graph_tensor_like(graph, port->name, port->initial);
    if (!variable->initial->data) {
        /* A port's initial value must be a constant already, so the first run chooses the computed one. */
        variable->has_run = ulna_graph_tensor(graph, "has_run", ULNA_BOOL);
        variable->at_start = ulna_graph_tensor_like(graph, port->name, port->initial);
        ulna_graph_layer(graph, NULL, &ulna_op_select, NULL,
                         ULNA_TENSORS(variable->has_run, port->tensor, variable->initial),
                         &variable->at_start, 1);
    }
    variable->now = variable->at_start;
    return ulna_graph_status(graph, scope->model->err);
}

/* NULL when memory runs out. */
static tflite_capture *capture_of(tflite_scope *scope, tflite_variable *variable, const tflite_tensor *as)
{
    tflite_call *call = scope->call;
    if (variable->capture && variable->capture->call == call)
        return variable->capture;
    tflite_capture *capture = ulna_region_new(&scope->model->scratch, tflite_capture, 1);
    if (capture) {
        *capture =
            (tflite_capture){variable, as, .call = call, .next = call->captures, .outer = variable->capture};
        variable->capture = call->captures = capture;
        call->capture_count++;
    }
    return capture;
}

void tflite_end_call(const tflite_call *call)
{
    for (const tflite_capture *capture = call->captures; capture; capture = capture->next)
        capture->variable->capture = capture->outer;
}

static ulna_status read_captured(tflite_scope *scope, tflite_capture *capture, ulna_tensor **value)
{
    const int side = scope->call->side;
    if (capture && !capture->now[side])
        capture->now[side] = capture->at_start[side] = tflite_new_value(scope, capture->as);
    *value = capture ? capture->now[side] : NULL;
    return *value ? ULNA_OK : ulna_no_memory(scope->model->err);
}

ulna_status tflite_read_variable(tflite_scope *scope, tflite_variable *variable, const tflite_tensor *as,
                                 ulna_tensor **value)
{
    if (scope->call)
        return read_captured(scope, capture_of(scope, variable, as), value);
    if (!variable->initial && !variable->now)
        ULNA_TRY(make_zeros(scope, as, &variable->initial));
    if (!variable->now && !scope->model->is_initializing)
        ULNA_TRY(read_at_start(scope, variable, as));
    *value = variable->now ? variable->now : variable->initial;
    return ULNA_OK;
}

ulna_status tflite_assign_variable(tflite_scope *scope, tflite_variable *variable, const tflite_tensor *as,
                                   ulna_tensor *value)
{
    tflite_capture *capture = scope->call ? capture_of(scope, variable, as) : NULL;
    if (capture)
        capture->now[scope->call->side] = value;
    else if (scope->call)
        return ulna_no_memory(scope->model->err);
    else if (scope->model->is_initializing && !variable->now)
        variable->initial = value;
    else
        variable->now = value;
    return ULNA_OK;
}

ulna_status tflite_read_tensor(tflite_scope *scope, tflite_tensor *tensor, ulna_tensor **value)
{
    const bool is_variable =
        !tensor->value && !tensor->unsupported_kind && flat_byte(tensor->table, TENSOR_IS_VARIABLE, 0);
    if (is_variable && !scope->call) {
        tensor->variable = tensor->variable ? tensor->variable : new_variable(scope->model);
        return tensor->variable ? tflite_read_variable(scope, tensor->variable, tensor, value)
                                : ulna_no_memory(scope->model->err);
    }
    if (is_variable)
        tensor->unsupported_kind = "a branch's or loop's own variable";
    ULNA_TRY(tflite_load(scope, tensor));
    *value = tensor->value;
    return ULNA_OK;
}

static void add_state(ulna_graph *graph, const ulna_port *input, ulna_tensor *next)
{
    ulna_port *port = ulna_graph_add_input(graph, input->name, input->tensor, &input->declared);
    if (port) {
        port->initial = input->initial;
        port->usual = input->initial->shape;
    }
    ulna_graph_add_output(graph, input->name, next);
    graph->state_count++;
}

ulna_status tflite_add_state_ports(tflite_model *model, ulna_graph *graph)
{
    for (const tflite_variable *variable = model->variables; variable; variable = variable->next) {
        if (!variable->at_start || variable->now == variable->at_start)
            continue;
        if (variable->now->type != variable->port.tensor->type)
            return ulna_fail(model->err, ULNA_INVALID, "variable '%s' is read as %s, but assigned %s",
                             variable->port.name, ulna_types[variable->port.tensor->type].name,
                             ulna_types[variable->now->type].name);
        add_state(graph, &variable->port, variable->now);
        if (variable->has_run)
            add_state(
                graph,
                &(ulna_port){"has_run", variable->has_run, .initial = ulna_graph_scalar(graph, ULNA_BOOL, 0)},
                ulna_graph_scalar(graph, ULNA_BOOL, 1));
    }
    for (const tflite_variable *variable = model->variables; variable; variable = variable->next) {
        if (variable->at_start && variable->now == variable->at_start) {
            ulna_graph_replace(graph, variable->at_start, variable->initial);
            ulna_graph_remove(graph, variable->at_start->producer);
        }
    }
    return ulna_graph_status(graph, model->err);
}
