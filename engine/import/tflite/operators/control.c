/* Operators that run subgraphs, and resource variables. */
#include <string.h>

#include "engine/graph/check.h"
#include "engine/import/tflite/operator.h"
#include "engine/import/tflite/subgraph.h"
#include "engine/import/tflite/variables.h"
#include "engine/layers/control.h"
#include "engine/layers/shape.h"
#include "engine/layers/unary.h"

/* The operands of a branch or loop: its own that are no handles, then the variables that it has captured. */
typedef struct {
    bool is_loop;
    ulna_graph *subgraphs[2];
    ulna_tensor **in, **out;
    size_t input_count, output_count;
} control_layer;

static ulna_status take_operands(tflite_operator *op, size_t captures, control_layer *layer)
{
    tflite_model *model = op->scope->model;
    ULNA_TRY(tflite_count_parts(model, 2 * captures));
    layer->in = ulna_region_new(&model->scratch, ulna_tensor *, op->input_count + captures);
    layer->out = ulna_region_new(&model->scratch, ulna_tensor *, op->output_count + captures);
    if (!layer->in || !layer->out)
        return ulna_no_memory(op->err);
    for (size_t i = 0; i < op->input_count; i++)
        if (!op->file_in[i]->is_resource)
            layer->in[layer->input_count++] = op->in[i];
    for (size_t i = 0; i < op->output_count; i++) {
        if (op->file_out[i]->is_resource) {
            op->file_out[i]->variable =
                layer->is_loop && i < op->input_count ? op->file_in[i]->variable : NULL;
            op->out[i] = NULL;
        } else {
            layer->out[layer->output_count++] = op->out[i];
        }
    }
    return ULNA_OK;
}

static ulna_status pass_variable(tflite_operator *op, const tflite_capture *capture, control_layer *layer)
{
    const bool assigns[2] = {capture->now[0] != capture->at_start[0],
                             capture->now[1] != capture->at_start[1]};
    const bool is_output = layer->is_loop || assigns[0] || assigns[1];
    ulna_tensor *before = NULL, *after = NULL;
    if (layer->is_loop && assigns[0])
        return ulna_fail(op->err, ULNA_UNSUPPORTED, "its condition assigns to a variable");
    ULNA_TRY(tflite_read_variable(op->scope, capture->variable, capture->as, &before));
    layer->in[layer->input_count++] = before;
    if (is_output) {
        after = tflite_temporary(op, before);
        layer->out[layer->output_count++] = after;
    }
    for (int side = 0; side < 2; side++) {
        ulna_graph *graph = layer->subgraphs[side];
        ulna_tensor *at_start =
            capture->at_start[side] ? capture->at_start[side] : ulna_graph_tensor_like(graph, "", before);
        ulna_graph_add_input(graph, "", at_start, &ULNA_UNKNOWN_SHAPE);
        if (is_output && !(layer->is_loop && side == 0))
            ulna_graph_add_output(graph, "", assigns[side] ? capture->now[side] : at_start);
        ULNA_TRY(ulna_graph_status(graph, op->err));
    }
    ULNA_TRY(ulna_graph_status(op->graph, op->err));
    return assigns[0] || assigns[1] ? tflite_assign_variable(op->scope, capture->variable, capture->as, after)
                                    : ULNA_OK;
}

static ulna_status check_subgraphs(const control_layer *layer, ulna_error *err)
{
    const size_t first = layer->is_loop ? 0 : 1;
    for (int side = 0; side < 2; side++)
        ULNA_TRY(ulna_ports_check(&layer->subgraphs[side]->inputs, "input", "subgraph", layer->in + first,
                                  layer->input_count - first, err));
    const ulna_ports *results[] = {&layer->subgraphs[0]->outputs, &layer->subgraphs[1]->outputs};
    ULNA_TRY(ulna_ports_check(results[1], "output", "subgraph", layer->out, layer->output_count, err));
    if (!layer->is_loop)
        return ulna_ports_check(results[0], "output", "subgraph", layer->out, layer->output_count, err);
    ulna_tensor condition = {.type = ULNA_BOOL};
    ULNA_TRY(ulna_ports_check(results[0], "output", "subgraph", ULNA_TENSORS(&condition), err));
    return ulna_ports_check(results[1], "output", "subgraph", layer->in, layer->input_count, err);
}

/* The options name the two subgraphs. A branch's first input is its condition. */
static ulna_status lower_with_subgraphs(tflite_operator *op)
{
    control_layer made = {.is_loop = op->row->layer == &ulna_op_while};
    const size_t first = made.is_loop ? 0 : 1;
    tflite_call call = {op->file_in + first, op->input_count - first};
    if (!made.is_loop && op->file_in[0]->is_resource)
        return ulna_fail(op->err, ULNA_INVALID, "its condition is a handle");
    for (; call.side < 2; call.side++)
        ULNA_TRY(tflite_subgraph_graph(op->scope->model, flat_int(op->options, call.side, 0), &call,
                                       &made.subgraphs[call.side]));
    tflite_end_call(&call);
    ULNA_TRY(take_operands(op, call.capture_count, &made));
    for (const tflite_capture *capture = call.captures; capture; capture = capture->next)
        ULNA_TRY(pass_variable(op, capture, &made));
    ULNA_TRY(check_subgraphs(&made, op->err));
    ulna_layer *layer = ulna_graph_layer(op->graph, NULL, op->row->layer, NULL, made.in, made.input_count,
                                         made.out, made.output_count);
    for (int side = 0; layer && side < 2; side++)
        layer->subgraphs[side] = ulna_graph_retain(made.subgraphs[side]);
    return ULNA_OK;
}

/* A named operation, with a subgraph that spells it out. */
static ulna_status lower_composite(tflite_operator *op)
{
    enum { DECOMPOSITION = 1 };
    return tflite_inline_subgraph(op->scope, flat_int(op->options, DECOMPOSITION, 0), op->in, op->input_count,
                                  op->out, op->output_count);
}

/* Its subgraph gives the variables their initial values, which the optimizer works out at load. */
static ulna_status lower_call_once(tflite_operator *op)
{
    tflite_model *model = op->scope->model;
    const bool was_initializing = model->is_initializing;
    if (op->scope->call)
        return tflite_unsupported(op, "within a branch or loop");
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
    if (!op->file_out[0]->is_resource)
        return ulna_fail(op->err, ULNA_INVALID, "its output is not a RESOURCE");
    op->file_out[0]->variable = name ? tflite_named_variable(model, name) : NULL;
    op->out[0] = NULL;
    return op->file_out[0]->variable ? ULNA_OK : ulna_no_memory(op->err);
}

static ulna_status expect_handle(tflite_operator *op)
{
    if (!op->file_in[0]->is_resource || !op->file_in[0]->variable)
        return tflite_unsupported(op, "with a handle that is not from VAR_HANDLE");
    return ULNA_OK;
}

static ulna_status lower_read_variable(tflite_operator *op)
{
    ulna_tensor *value = NULL;
    ULNA_TRY(expect_handle(op));
    ULNA_TRY(tflite_read_variable(op->scope, op->file_in[0]->variable, op->file_out[0], &value));
    if (value->type != op->out[0]->type)
        return ulna_fail(op->err, ULNA_INVALID, "it reads %s from a variable that holds %s",
                         ulna_types[op->out[0]->type].name, ulna_types[value->type].name);
    return tflite_finish(op, ulna_same_encoding(value, op->out[0]) ? &ulna_op_identity : &ulna_op_cast, NULL,
                         &value, 1);
}

static ulna_status lower_assign_variable(tflite_operator *op)
{
    ULNA_TRY(expect_handle(op));
    return tflite_assign_variable(op->scope, op->file_in[0]->variable, op->file_in[1], op->in[1]);
}

const tflite_row tflite_control_rows[] = {
    {"IF", lower_with_subgraphs, .inputs = {1, ULNA_ANY_COUNT}, .outputs = ULNA_ANY_COUNT, .options = "If",
     .layer = &ulna_op_if, .takes_handle = true},
    {"WHILE", lower_with_subgraphs, .inputs = {1, ULNA_ANY_COUNT}, .outputs = ULNA_ANY_COUNT,
     .options = "While", .layer = &ulna_op_while, .takes_handle = true},
    {"STABLEHLO_COMPOSITE", lower_composite, .inputs = {0, ULNA_ANY_COUNT}, .outputs = ULNA_ANY_COUNT,
     .options = "StableHLOComposite"},
    {"CALL_ONCE", lower_call_once, .inputs = {0, 0}, .outputs = TFLITE_NO_OUTPUTS, .options = "CallOnce"},
    {"VAR_HANDLE", lower_handle, .inputs = {0, 0}, .options = "VarHandle", .takes_handle = true},
    {"READ_VARIABLE", lower_read_variable, .inputs = {1, 1}, .takes_handle = true},
    {"ASSIGN_VARIABLE", lower_assign_variable, .inputs = {2, 2}, .outputs = TFLITE_NO_OUTPUTS,
     .takes_handle = true},
    {NULL},
};
