#include "engine/graph/copy.h"

ulna_tensor *ulna_graph_copy_tensor(ulna_graph *graph, const ulna_tensor *tensor, ulna_tensor **map)
{
    if (!tensor || graph->out_of_memory)
        return NULL;
    if (map[tensor->id])
        return map[tensor->id];
    ulna_tensor *copy = ulna_graph_tensor_like(graph, tensor->name, tensor);
    if (copy) {
        copy->shape = tensor->shape;
        ulna_tensor_set_blob(copy, tensor->blob);
    }
    map[tensor->id] = copy;
    return copy;
}

static ulna_tensor **copy_tensors(ulna_graph *graph, ulna_tensor *const *tensors, size_t count,
                                  ulna_tensor **map)
{
    ulna_tensor **copies = ulna_graph_array(graph, count, sizeof(ulna_tensor *));
    for (size_t i = 0; copies && i < count; i++)
        copies[i] = ulna_graph_copy_tensor(graph, tensors[i], map);
    return copies;
}

ulna_layer *ulna_graph_copy_layer(ulna_graph *graph, ulna_layer *before, const ulna_layer *layer,
                                  ulna_tensor **map)
{
    ulna_tensor **inputs = copy_tensors(graph, layer->inputs, layer->input_count, map);
    ulna_tensor **outputs = copy_tensors(graph, layer->outputs, layer->output_count, map);
    const char *name = ulna_graph_text(graph, layer->name);
    const char *note = layer->note ? ulna_graph_text(graph, layer->note) : NULL;
    ulna_layer *copy = ulna_graph_layer(graph, before, layer->op, layer->params, inputs, layer->input_count,
                                        outputs, layer->output_count);
    if (copy) {
        copy->name = name;
        copy->note = note;
        for (size_t i = 0; i < ULNA_MAX_SUBGRAPHS; i++)
            copy->subgraphs[i] = ulna_graph_retain(layer->subgraphs[i]);
    }
    return copy;
}

ulna_graph *ulna_graph_copy(const ulna_graph *source)
{
    ulna_graph *graph = ulna_graph_create();
    if (!graph)
        return NULL;
    ulna_tensor **map = ulna_graph_array(graph, source->tensor_count, sizeof(ulna_tensor *));
    graph->state_count = source->state_count;
    for (size_t i = 0; i < source->inputs.count; i++) {
        const ulna_port *from = &source->inputs.at[i];
        ulna_port *to = ulna_graph_add_input(
            graph, from->name, ulna_graph_copy_tensor(graph, from->tensor, map), &from->declared);
        if (to) {
            to->tensor->shape = from->tensor->shape;
            to->usual = from->usual;
            to->initial = ulna_graph_copy_tensor(graph, from->initial, map);
        }
    }
    for (const ulna_layer *layer = source->first; layer; layer = layer->next)
        ulna_graph_copy_layer(graph, NULL, layer, map);
    for (size_t i = 0; i < source->outputs.count; i++) {
        const ulna_port *from = &source->outputs.at[i];
        ulna_port *to =
            ulna_graph_add_output(graph, from->name, ulna_graph_copy_tensor(graph, from->tensor, map));
        if (to)
            to->declared = from->declared;
    }
    if (!graph->out_of_memory)
        return graph;
    ulna_graph_release(graph);
    return NULL;
}
