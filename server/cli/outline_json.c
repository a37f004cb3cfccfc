#include "server/cli/outline.h"

#include "server/codec/json_writer.h"

static void write_text(ulna_buffer *out, const char *key, const char *text)
{
    ulna_buffer_text(out, key);
    if (text)
        ulna_json_string(out, text);
    else
        ulna_buffer_text(out, "null");
}

static void write_tensor(ulna_buffer *out, const char *name, const ulna_tensor *tensor,
                         const ulna_shape *shape)
{
    write_text(out, "{\"name\":", name);
    write_text(out, ",\"datatype\":", ulna_types[tensor->type].name);
    ulna_buffer_text(out, shape->rank < 0 ? ",\"shape\":null" : ",\"shape\":");
    if (shape->rank >= 0)
        ulna_json_shape(out, shape);
    if (tensor->quant.channels) {
        ulna_buffer_print(out, ",\"quantized_axis\":%d", tensor->quant.axis);
    } else if (ulna_is_quantized(tensor)) {
        ulna_buffer_text(out, ",\"scale\":");
        ulna_json_float(out, tensor->quant.scale);
        ulna_buffer_print(out, ",\"zero_point\":%d", (int)tensor->quant.zero_point);
    }
    ulna_buffer_text(out, tensor->data ? ",\"constant\":true}" : "}");
}

static void write_ports(ulna_buffer *out, const char *key, const ulna_port *ports, size_t first, size_t end)
{
    ulna_buffer_print(out, "\"%s\":[", key);
    for (size_t i = first; i < end; i++) {
        ulna_buffer_text(out, i > first ? "," : "");
        write_tensor(out, ports[i].name, ports[i].tensor, ulna_port_shape(&ports[i]));
    }
    ulna_buffer_text(out, "],\n");
}

static void write_operands(ulna_buffer *out, const char *key, ulna_tensor *const *tensors, size_t count)
{
    ulna_buffer_print(out, ",\"%s\":[", key);
    for (size_t i = 0; i < count; i++) {
        ulna_buffer_text(out, i ? "," : "");
        if (tensors[i])
            write_tensor(out, tensors[i]->name, tensors[i], &tensors[i]->shape);
        else
            ulna_buffer_text(out, "null");
    }
    ulna_buffer_text(out, "]");
}

static void write_graph(ulna_buffer *out, const ulna_graph *graph, const ulna_backends *backends);

static void write_layer(ulna_buffer *out, const ulna_layer *layer, const ulna_backends *backends)
{
    const ulna_layer_facts facts = ulna_facts_of(layer, backends);
    write_text(out, "\n{\"name\":", layer->name);
    write_text(out, ",\"type\":", layer->op->name);
    ulna_buffer_print(out, ",\"supported\":%s", facts.is_supported ? "true" : "false");
    write_text(out, ",\"backend\":", facts.backend);
    write_text(out, ",\"reason\":", facts.reason);
    ulna_buffer_print(out, ",\"macs\":%llu,\"parameters\":{", (unsigned long long)facts.macs);
    for (const ulna_param *param = layer->op->params; param && param->name; param++) {
        ulna_buffer_print(out, "%s\"%s\":", param == layer->op->params ? "" : ",", param->name);
        ulna_write_param(out, layer, param);
    }
    ulna_buffer_text(out, "}");
    write_operands(out, "inputs", layer->inputs, layer->input_count);
    write_operands(out, "outputs", layer->outputs, layer->output_count);
    for (size_t i = 0; backends && i < ULNA_MAX_SUBGRAPHS && layer->subgraphs[i]; i++) {
        ulna_buffer_print(out, ",\"%s\":{", layer->op->subgraphs[i]);
        write_graph(out, layer->subgraphs[i], NULL);
        ulna_buffer_text(out, "}");
    }
    ulna_buffer_text(out, "}");
}

static void write_graph(ulna_buffer *out, const ulna_graph *graph, const ulna_backends *backends)
{
    const size_t inputs = graph->inputs.count - graph->state_count;
    write_ports(out, "inputs", graph->inputs.at, 0, inputs);
    write_ports(out, "outputs", graph->outputs.at, 0, graph->outputs.count - graph->state_count);
    write_ports(out, "state", graph->inputs.at, inputs, graph->inputs.count);
    ulna_buffer_text(out, "\"layers\":[");
    for (const ulna_layer *layer = graph->first; layer; layer = layer->next) {
        ulna_buffer_text(out, layer == graph->first ? "" : ",");
        write_layer(out, layer, backends);
    }
    ulna_buffer_text(out, "]");
}

void ulna_outline_json(ulna_buffer *out, const ulna_outline *model)
{
    write_text(out, "{\"name\":", model->name);
    write_text(out, ",\"format\":", model->metadata->format);
    ulna_buffer_text(out, ",\n");
    write_graph(out, model->graph, model->backends);
    ulna_buffer_text(out, "}\n");
}
