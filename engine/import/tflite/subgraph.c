#include "engine/import/tflite/subgraph.h"

#include "engine/base/util.h"

enum { MAX_DEPTH = 16 };

struct tflite_subgraph {
    ulna_graph *graph;    /* NULL until it has been read */
    size_t parts, height; /* with those of the subgraphs that it holds */
};

/* Handles are no values, so they get no ports: they only tell which variable is meant. */
static bool is_passed_handle(const tflite_scope *scope, const tflite_tensor *tensor)
{
    return scope->call && tensor->is_resource;
}

static tflite_variable *passed_variable(const tflite_call *call, size_t index)
{
    return index < call->argument_count && call->arguments[index]->is_resource
               ? call->arguments[index]->variable
               : NULL;
}

static ulna_status add_input(tflite_scope *scope, flat_vector inputs, size_t index)
{
    tflite_tensor *tensor = NULL;
    ULNA_TRY(tflite_listed_tensor(scope, inputs, index, &tensor));
    if (tensor->value)
        return ulna_fail(scope->model->err, ULNA_INVALID, "tensor '%s' is listed twice as an input",
                         tensor->described.name);
    if (is_passed_handle(scope, tensor)) {
        tensor->variable = passed_variable(scope->call, index);
        return ULNA_OK;
    }
    tensor->value = tflite_new_value(scope, tensor);
    ulna_graph_add_input(scope->graph, tensor->described.name, tensor->value, &ULNA_UNKNOWN_SHAPE);
    return ulna_graph_status(scope->graph, scope->model->err);
}

static ulna_status add_output(tflite_scope *scope, flat_vector outputs, size_t index)
{
    tflite_tensor *tensor = NULL;
    ulna_tensor *value = NULL;
    ULNA_TRY(tflite_listed_tensor(scope, outputs, index, &tensor));
    if (is_passed_handle(scope, tensor))
        return tensor->variable == passed_variable(scope->call, index)
                   ? ULNA_OK
                   : ulna_fail(scope->model->err, ULNA_UNSUPPORTED,
                               "a subgraph chooses among variables at run time");
    ULNA_TRY(tflite_read_tensor(scope, tensor, &value));
    ulna_graph_add_output(scope->graph, tensor->described.name, value);
    return ulna_graph_status(scope->graph, scope->model->err);
}

ulna_status tflite_read_graph(tflite_scope *scope)
{
    const flat_vector inputs = flat_words(scope->table, SUBGRAPH_INPUTS);
    const flat_vector outputs = flat_words(scope->table, SUBGRAPH_OUTPUTS);
    ULNA_TRY(tflite_count_parts(scope->model, inputs.count + outputs.count));
    for (size_t i = 0; i < inputs.count; i++)
        ULNA_TRY(add_input(scope, inputs, i));
    ULNA_TRY(tflite_read_operators(scope));
    for (size_t i = 0; i < outputs.count; i++)
        ULNA_TRY(add_output(scope, outputs, i));
    return ULNA_OK;
}

/* Notes that subgraphs reach `height` below the one being read. */
static ulna_status check_depth(tflite_model *model, size_t height)
{
    if (model->depth + height > MAX_DEPTH)
        return ulna_fail(model->err, ULNA_TOO_LARGE, "subgraphs call themselves, or nest more than %d deep",
                         MAX_DEPTH);
    model->deepest = ULNA_MAX(model->deepest, model->depth + height);
    return ULNA_OK;
}

static ulna_status read_subgraph(tflite_model *model, int32_t subgraph, tflite_call *call,
                                 struct tflite_subgraph *read)
{
    const size_t parts = model->parts, deepest = model->deepest;
    tflite_scope scope;
    ulna_graph *graph = ulna_graph_create_in(&model->scratch);
    if (!graph)
        return ulna_no_memory(model->err);
    ULNA_TRY(tflite_open_scope(model, subgraph, graph, &scope));
    scope.call = call;
    model->deepest = 0;
    ULNA_TRY(check_depth(model, 1));
    model->depth++;
    ULNA_TRY(tflite_read_graph(&scope));
    model->depth--;
    *read = (struct tflite_subgraph){graph, model->parts - parts, model->deepest - model->depth};
    model->deepest = ULNA_MAX(model->deepest, deepest);
    return ULNA_OK;
}

ulna_status tflite_subgraph_graph(tflite_model *model, int32_t subgraph, tflite_call *call,
                                  ulna_graph **graph)
{
    if ((uint32_t)subgraph >= model->subgraphs.count)
        return ulna_fail(model->err, ULNA_INVALID, "there is no subgraph %d", subgraph);
    if (!model->imported)
        model->imported = ulna_region_new(&model->scratch, struct tflite_subgraph, model->subgraphs.count);
    if (!model->imported)
        return ulna_no_memory(model->err);
    struct tflite_subgraph *known = &model->imported[subgraph];
    if (known->graph && !model->has_handles) {
        /* Whatever walks the graph will meet it again. */
        ULNA_TRY(check_depth(model, known->height));
        ULNA_TRY(tflite_count_parts(model, known->parts));
    } else {
        ULNA_TRY(read_subgraph(model, subgraph, call, known));
    }
    *graph = known->graph;
    return ULNA_OK;
}

ulna_status tflite_inline_subgraph(tflite_scope *caller, int32_t subgraph, ulna_tensor *const *inputs,
                                   size_t input_count, ulna_tensor **outputs, size_t output_count)
{
    tflite_model *model = caller->model;
    tflite_scope scope;
    ULNA_TRY(check_depth(model, 1));
    ULNA_TRY(tflite_open_scope(model, subgraph, caller->graph, &scope));
    scope.call = caller->call;
    const flat_vector takes = flat_words(scope.table, SUBGRAPH_INPUTS),
                      gives = flat_words(scope.table, SUBGRAPH_OUTPUTS);
    if (takes.count != input_count || gives.count != output_count)
        return ulna_fail(model->err, ULNA_INVALID,
                         "subgraph %d has %zu inputs and %zu outputs, expected %zu and %zu", subgraph,
                         takes.count, gives.count, input_count, output_count);
    for (size_t i = 0; i < input_count; i++) {
        tflite_tensor *tensor = NULL;
        ULNA_TRY(tflite_listed_tensor(&scope, takes, i, &tensor));
        tensor->value = inputs[i];
    }
    model->depth++;
    ULNA_TRY(tflite_read_operators(&scope));
    model->depth--;
    for (size_t i = 0; i < output_count; i++) {
        tflite_tensor *tensor = NULL;
        ULNA_TRY(tflite_listed_tensor(&scope, gives, i, &tensor));
        ULNA_TRY(tflite_read_tensor(&scope, tensor, &outputs[i]));
    }
    return ULNA_OK;
}
