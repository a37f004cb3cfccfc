/* TensorFlow Lite (LiteRT) models: the file as a whole, and the inputs and outputs that users see. */
#include "engine/import/formats.h"

#include <stdio.h>
#include <string.h>

#include "engine/import/tflite/metadata.h"
#include "engine/import/tflite/subgraph.h"

enum { SCHEMA_VERSION = 3 };

/* In a file that never says so, a tensor without axes may be a scalar or of unknown rank. */
static bool has_rank_flags(const tflite_scope *scope)
{
    for (size_t i = 0; i < scope->tensor_tables.count; i++)
        if (flat_byte(flat_table_at(scope->tensor_tables, i), TENSOR_HAS_RANK, 0))
            return true;
    return false;
}

typedef struct {
    const char *word;
    ulna_ports *ports;
    flat_vector tensors, signature;
    bool may_lack_rank;
} port_list;

static ulna_status name_ports(tflite_scope *scope, const port_list *list)
{
    const char **names = ulna_region_new(&scope->model->scratch, const char *, scope->tensor_tables.count);
    if (!names)
        return ulna_no_memory(scope->model->err);
    for (size_t i = 0; i < list->signature.count; i++) {
        const flat_table entry = flat_table_at(list->signature, i);
        const uint32_t tensor = (uint32_t)flat_int(entry, ENTRY_INDEX, 0);
        if (tensor < scope->tensor_tables.count && !names[tensor])
            names[tensor] = flat_text(entry, ENTRY_NAME);
    }
    for (size_t i = 0; i < list->tensors.count; i++) {
        ulna_port *port = &list->ports->at[i];
        const char **name = &names[flat_integer_at(list->tensors, i)];
        char numbered[32];
        snprintf(numbered, sizeof numbered, "%s_%zu", list->word, i);
        port->name = ulna_graph_text(scope->graph, *name && **name ? *name
                                                   : *port->name   ? port->name
                                                                   : numbered);
        *name = NULL; /* a tensor may be listed twice */
    }
    return ulna_graph_status(scope->graph, scope->model->err);
}

static ulna_status describe_ports(tflite_scope *scope, const port_list *list)
{
    ULNA_TRY(name_ports(scope, list));
    for (size_t i = 0; i < list->tensors.count; i++) {
        ulna_port *port = &list->ports->at[i];
        const tflite_tensor *tensor = &scope->tensors[flat_integer_at(list->tensors, i)];
        if (tensor->unsupported_kind && !scope->model->has_unsupported)
            return ulna_fail(scope->model->err, ULNA_UNSUPPORTED, "%s '%s' is a %s tensor, which Ulna lacks",
                             list->word, port->name, tensor->unsupported_kind);
        port->declared = tflite_declared_shape(tensor);
        if (port->declared.rank == 0 && list->may_lack_rank && !flat_byte(tensor->table, TENSOR_HAS_RANK, 0))
            port->declared = ULNA_UNKNOWN_SHAPE;
        if (list->ports == &scope->graph->outputs)
            continue;
        if (ulna_shape_is_fixed(&port->declared))
            port->tensor->shape = port->declared;
        else if (ulna_shape_is_fixed(&tensor->described.shape))
            port->usual = tensor->described.shape;
    }
    return ULNA_OK;
}

static ulna_status read_model(tflite_model *model, const char *signature_name, ulna_graph *graph,
                              ulna_metadata *metadata)
{
    const flat_table root = flat_root(&model->file);
    if (flat_int(root, MODEL_VERSION, 0) != SCHEMA_VERSION)
        return ulna_fail(model->err, ULNA_UNSUPPORTED, "its TFLite schema has version %d, expected %d",
                         flat_int(root, MODEL_VERSION, 0), SCHEMA_VERSION);
    model->codes = flat_words(root, MODEL_CODES);
    model->subgraphs = flat_words(root, MODEL_SUBGRAPHS);
    model->buffers = flat_words(root, MODEL_BUFFERS);
    model->blobs = ulna_region_new(&model->scratch, ulna_blob *, model->buffers.count);
    if (!model->blobs)
        return ulna_no_memory(model->err);

    model->has_handles = tflite_has_handles(model);

    flat_table signature;
    ULNA_TRY(tflite_choose_signature(model, signature_name, &signature));
    const int32_t subgraph = flat_int(signature, SIGNATURE_SUBGRAPH, 0);
    tflite_scope scope;
    ULNA_TRY(tflite_open_scope(model, subgraph, graph, &scope));
    ULNA_TRY(tflite_read_graph(&scope));
    ULNA_TRY(describe_ports(&scope,
                            &(port_list){"input", &graph->inputs, flat_words(scope.table, SUBGRAPH_INPUTS),
                                         flat_words(signature, SIGNATURE_INPUTS), has_rank_flags(&scope)}));
    ULNA_TRY(describe_ports(&scope,
                            &(port_list){"output", &graph->outputs, flat_words(scope.table, SUBGRAPH_OUTPUTS),
                                         flat_words(signature, SIGNATURE_OUTPUTS), true}));
    ULNA_TRY(tflite_add_state_ports(model, graph));
    return tflite_read_metadata(model, (size_t)subgraph, graph, metadata);
}

ulna_status ulna_import_tflite(const ulna_source *source, ulna_graph *graph, ulna_metadata *metadata,
                               ulna_error *err)
{
    if (source->size < 8 || memcmp(source->bytes + 4, "TFL3", 4) != 0)
        return ulna_fail(err, ULNA_INVALID, "the file is not a TFLite model: it lacks the mark TFL3");
    tflite_model model = {flat_open(source->bytes, source->size), .err = err, .max_bytes = source->max_bytes};
    ulna_status status = read_model(&model, source->signature, graph, metadata);
    if (model.file.read_budget == 0)
        status = ulna_fail(err, ULNA_TOO_LARGE, "the TFLite file refers to the same data too many times");
    else if (model.file.damaged) /* any other error then follows from that */
        status = ulna_fail(
            err, ULNA_INVALID,
            "the TFLite file is damaged or cut short: its %zu bytes do not hold all that it refers to",
            source->size);
    ulna_region_free(&model.scratch);
    return status;
}
