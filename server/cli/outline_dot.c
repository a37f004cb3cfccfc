#include "server/cli/outline.h"

#include <stdio.h>
#include <string.h>

#include "engine/base/text.h"

/* Inside a quoted label, where \ and & would start escapes and entities. */
static void write_label_text(ulna_buffer *out, const char *text)
{
    char line[200];
    snprintf(line, sizeof line, "%s", text);
    ulna_text_tame(line);
    for (const char *at = line; *at; at++) {
        if (*at == '"' || *at == '\\')
            ulna_buffer_text(out, "\\");
        ulna_buffer_add(out, *at == '&' ? "&amp;" : at, *at == '&' ? strlen("&amp;") : 1);
    }
}

/* A layer's node is named after its first output, and an input's after itself. */
static void write_edge(ulna_buffer *out, const ulna_tensor *tensor, char kind, size_t id)
{
    if (!tensor || tensor->data)
        return;
    ulna_buffer_print(out, "  t%zu -> %c%zu [label=\" %s %s\"];\n",
                      tensor->producer ? tensor->producer->outputs[0]->id : tensor->id, kind, id,
                      ulna_types[tensor->type].name, ulna_shape_text(&tensor->shape).text);
}

static void write_port(ulna_buffer *out, char kind, size_t id, const char *name)
{
    ulna_buffer_print(out, "  %c%zu [shape=ellipse, label=\"", kind, id);
    write_label_text(out, name);
    ulna_buffer_text(out, "\"];\n");
}

static void write_layer(ulna_buffer *out, const ulna_layer *layer, const ulna_backends *backends)
{
    const ulna_layer_facts facts = ulna_facts_of(layer, backends);
    const char *colour = !facts.is_supported ? "lightcoral"
                         : !facts.backend    ? "white"
                         : facts.reason      ? "khaki"
                                             : "lightblue";
    const char *lines[] = {layer->name, facts.backend, facts.reason};
    ulna_buffer_print(out, "  t%zu [fillcolor=%s, label=\"%s", layer->outputs[0]->id, colour,
                      layer->op->name);
    for (size_t i = 0; i < sizeof lines / sizeof lines[0]; i++) {
        ulna_buffer_text(out, lines[i] ? "\\n" : "");
        write_label_text(out, lines[i] ? lines[i] : "");
    }
    ulna_buffer_text(out, "\"];\n");
    for (size_t i = 0; i < layer->input_count; i++)
        write_edge(out, layer->inputs[i], 't', layer->outputs[0]->id);
}

void ulna_outline_dot(ulna_buffer *out, const ulna_outline *model)
{
    const ulna_graph *graph = model->graph;
    ulna_buffer_text(out, "digraph model {\n  labelloc=t;\n  label=\"");
    write_label_text(out, model->name);
    ulna_buffer_text(out, "\";\n  node [shape=box, style=filled, fillcolor=white];\n");
    for (size_t i = 0; i < graph->inputs.count; i++)
        write_port(out, 't', graph->inputs.at[i].tensor->id, graph->inputs.at[i].name);
    for (const ulna_layer *layer = graph->first; layer; layer = layer->next)
        if (layer->output_count)
            write_layer(out, layer, model->backends);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        write_port(out, 'o', i, graph->outputs.at[i].name);
        write_edge(out, graph->outputs.at[i].tensor, 'o', i);
    }
    ulna_buffer_text(out, "}\n");
}
