#include "engine/import/import.h"

#include <string.h>

#include "engine/graph/check.h"
#include "engine/import/file.h"
#include "engine/import/formats.h"

static const size_t default_max_bytes = (size_t)1 << 31;

static const ulna_port *find_port(const ulna_ports *ports, const char *name)
{
    for (size_t i = 0; i < ports->count; i++)
        if (strcmp(ports->at[i].name, name) == 0)
            return &ports->at[i];
    return NULL;
}

static ulna_tensor *find_tensor(const ulna_graph *graph, const char *name)
{
    for (size_t i = 0; i < graph->tensor_count; i++) {
        ulna_tensor *tensor = graph->tensors[i];
        if ((tensor->producer || tensor->uses || tensor->data) && strcmp(tensor->name, name) == 0)
            return tensor;
    }
    return NULL;
}

static void add_output_like(ulna_graph *graph, const ulna_port *like)
{
    ulna_port *port = ulna_graph_add_output(graph, like->name, like->tensor);
    if (port)
        *port = *like;
}

/* So that an unsupported operator does not count when the chosen outputs come before it. A layer without
 * outputs is there for its effect, and stays. */
static void remove_unused_layers(ulna_graph *graph)
{
    for (ulna_layer *layer = graph->last; layer; layer = layer->previous)
        if (layer->output_count && ulna_is_dead(layer))
            ulna_graph_remove(graph, layer);
}

static ulna_status choose_outputs(const ulna_source *source, ulna_graph *graph, ulna_error *err)
{
    const ulna_ports old = graph->outputs;
    const ulna_ports own = {old.at, old.count - graph->state_count};
    graph->outputs = (ulna_ports){0};
    for (size_t i = 0; i < old.count; i++)
        old.at[i].tensor->output_uses--;
    for (size_t i = 0; i < source->output_count; i++) {
        const char *name = source->outputs[i];
        const ulna_port *port = find_port(&own, name);
        ulna_tensor *tensor = port ? port->tensor : find_tensor(graph, name);
        if (!tensor)
            return ulna_fail(err, ULNA_NOT_FOUND, "the model has no tensor named '%s' to give as an output",
                             name);
        add_output_like(graph,
                        port ? port : &(ulna_port){name, tensor, ULNA_UNKNOWN_SHAPE, ULNA_UNKNOWN_SHAPE});
        ULNA_TRY(ulna_graph_status(graph, err));
    }
    for (size_t i = own.count; i < old.count; i++)
        add_output_like(graph, &old.at[i]);
    remove_unused_layers(graph);
    return ulna_graph_check(graph, err);
}

static ulna_status import_bytes(const ulna_source *source, ulna_graph *graph, ulna_metadata *metadata,
                                ulna_error *err)
{
    const ulna_format *format = NULL;
    ULNA_TRY(ulna_graph_status(graph, err));
    ULNA_TRY(ulna_check_model_size(source->size, source->max_bytes, err));
    ULNA_TRY(ulna_format_of(source, &format, err));
    if (source->signature && strcmp(format->name, "tflite") != 0)
        return ulna_fail(err, ULNA_INVALID, "the settings name a signature, which only TFLite models have");
    metadata->format = format->name;
    ULNA_TRY(format->import(source, graph, metadata, err));
    ULNA_TRY(ulna_graph_check(graph, err));
    if (source->output_count && !format->chooses_outputs)
        ULNA_TRY(choose_outputs(source, graph, err));
    if (graph->outputs.count == graph->state_count)
        return ulna_fail(err, ULNA_INVALID, "the model has no outputs");
    return ULNA_OK;
}

ulna_status ulna_import(const ulna_source *source, ulna_graph **graph, ulna_metadata *metadata,
                        ulna_error *err)
{
    ulna_source loaded = *source;
    ulna_file_bytes file = {0};
    ulna_status status = ULNA_OK;
    loaded.max_bytes = source->max_bytes ? source->max_bytes : default_max_bytes;
    if (!source->bytes) {
        if (source->files.note)
            source->files.note(source->files.context, source->path);
        status = ulna_file_bytes_open(source->path, loaded.max_bytes, &file, err);
        loaded.bytes = file.contents ? file.contents->data : NULL;
        loaded.size = file.contents ? file.contents->size : 0;
        loaded.may_discard = !file.is_mapped;
    }
    *metadata = (ulna_metadata){0};
    *graph = ulna_graph_create();
    if (!status)
        status = import_bytes(&loaded, *graph, metadata, err);
    ulna_file_bytes_close(&file);
    if (status) {
        ulna_graph_release(*graph);
        *graph = NULL;
        *metadata = (ulna_metadata){0};
    }
    return status;
}
