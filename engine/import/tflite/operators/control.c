/* Operators that run subgraphs, and resource variables. */
#include <string.h>

#include "engine/import/tflite/operator.h"
#include "engine/import/tflite/subgraph.h"
#include "engine/import/tflite/variables.h"
#include "engine/layers/control.h"
#include "engine/layers/shape.h"
#include "engine/layers/unary.h"

static ulna_status check_ports(const ulna_ports *ports, const char *word, ulna_tensor *const *tensors,
                               size_t count, ulna_error *err)
{
    if (ports->count != count)
        return ulna_fail(err, ULNA_INVALID, "its subgraph has %zu %ss, expected %zu", ports->count, word,
                         count);
    for (size_t i = 0; i < count; i++)
        if (ports->at[i].tensor->type != tensors[i]->type)
            return ulna_fail(err, ULNA_INVALID, "%s %zu of its subgraph is %s, expected %s", word, i,
                             ulna_types[ports->at[i].tensor->type].name, ulna_types[tensors[i]->type].name);
    return ULNA_OK;
}

/* The options name the two subgraphs. */
static ulna_status lower_with_subgraphs(tflite_operator *op)
{
    const bool is_loop = op->row->layer == &ulna_op_while;
    const size_t first_input = is_loop ? 0 : 1;
    ulna_graph *subgraphs[2] = {NULL};
    for (int i = 0; i < 2; i++) {
        ULNA_TRY(tflite_subgraph_graph(op->scope->model, flat_int(op->options, i, 0), &subgraphs[i]));
        ULNA_TRY(check_ports(&subgraphs[i]->inputs, "input", op->in + first_input,
                             op->input_count - first_input, op->err));
        if (is_loop && i == 0)
            ULNA_TRY(check_ports(&subgraphs[i]->outputs, "output",
                                 ULNA_TENSORS(&(ulna_tensor){.type = ULNA_BOOL}), op->err));
        else
            ULNA_TRY(check_ports(&subgraphs[i]->outputs, "output", op->out, op->output_count, op->err));
    }
    if (is_loop)
        ULNA_TRY(check_ports(&subgraphs[1]->outputs, "output", op->in, op->input_count, op->err));
    ulna_layer *layer = ulna_graph_layer(op->graph, NULL, op->row->layer, NULL, op->in, op->input_count,
                                         op->out, op->output_count);
    for (int i = 0; layer && i < 2; i++)
        layer->subgraphs[i] = ulna_graph_retain(subgraphs[i]);
    return ULNA_OK;
}

/* A named operation, with a subgraph that spells it out. */
static ulna_status lower_composite(tflite_operator *op)
{
    enum { DECOMPOSITION = 1 };
    return tflite_inline_subgraph(op->scope, flat_int(op->options, DECOMPOSITION, 0), op->in, op->input_count,
                                  op->out, op->output_count);
}

static const char is_nested[] = "within a branch or loop";

/* Its subgraph gives the variables their initial values, which the optimizer works out at load. */
static ulna_status lower_call_once(tflite_operator *op)
{
    tflite_model *model = op->scope->model;
    const bool was_initializing = model->is_initializing;
    if (!op->scope->holds_state)
        return tflite_lack(op, is_nested);
    model->is_initializing = true;
    ULNA_TRY(tflite_inline_subgraph(op->scope, flat_int(op->options, 0, 0), NULL, 0, NULL, 0));
    model->is_initializing = was_initializing;
    return ULNA_OK;
}

static ulna_status lower_handle(tflite_operator *op)
{
    tflite_model *model = op->scope->model;
    const char *container = flat_text(op->options, 0), *shared_name = flat_text(op->options, 1);
    const char *name =
        ulna_region_print(&model->scratch, "%zu:%s%s", strlen(container), container, shared_name);
    if (!op->to[0]->is_resource)
        return ulna_fail(op->err, ULNA_INVALID, "its output is not a RESOURCE");
    op->to[0]->variable = name ? tflite_named_variable(model, name) : NULL;
    op->out[0] = NULL;
    return op->to[0]->variable ? ULNA_OK : ulna_no_memory(op->err);
}

/* NULL, having noted the lack, when the first input leads to no variable that the graph can keep. */
static tflite_variable *variable_of(tflite_operator *op)
{
    if (!op->scope->holds_state)
        op->lacks = is_nested;
    else if (!op->from[0]->is_resource || !op->from[0]->variable)
        op->lacks = "with a handle that is not from VAR_HANDLE";
    return op->lacks ? NULL : op->from[0]->variable;
}

static ulna_status lower_read_variable(tflite_operator *op)
{
    tflite_variable *variable = variable_of(op);
    ulna_tensor *value = NULL;
    if (!variable)
        return ULNA_OK;
    ULNA_TRY(tflite_read_variable(op->scope, variable, op->to[0], &value));
    if (value->type != op->out[0]->type)
        return ulna_fail(op->err, ULNA_INVALID, "it reads %s from a variable that holds %s",
                         ulna_types[op->out[0]->type].name, ulna_types[value->type].name);
    return tflite_finish(op, ulna_same_encoding(value, op->out[0]) ? &ulna_op_identity : &ulna_op_cast, NULL,
                         &value, 1);
}

static ulna_status lower_assign_variable(tflite_operator *op)
{
    tflite_variable *variable = variable_of(op);
    if (variable)
        tflite_assign_variable(op->scope->model, variable, op->in[1]);
    return ULNA_OK;
}

const tflite_row tflite_control_rows[] = {
    {"IF", lower_with_subgraphs, 1, ULNA_ANY_COUNT, ULNA_ANY_COUNT, 92, &ulna_op_if},
    {"WHILE", lower_with_subgraphs, 1, ULNA_ANY_COUNT, ULNA_ANY_COUNT, 93, &ulna_op_while},
    {"STABLEHLO_COMPOSITE", lower_composite, 0, ULNA_ANY_COUNT, ULNA_ANY_COUNT, TFLITE_LATER_OPTIONS + 21},
    {"CALL_ONCE", lower_call_once, 0, 0, 0, 103},
    {"VAR_HANDLE", lower_handle, 0, 0, 1, 111, .takes_handle = true},
    {"READ_VARIABLE", lower_read_variable, 1, 1, 1, .takes_handle = true},
    {"ASSIGN_VARIABLE", lower_assign_variable, 2, 2, 0, .takes_handle = true},
    {NULL},
};
