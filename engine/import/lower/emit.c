#include "engine/import/lower/emit.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "engine/graph/check.h"
#include "engine/layers/control.h"

bool emit_failed(ulna_emitter *e)
{
    if (!e->reader->status)
        e->reader->status = ulna_graph_status(e->graph, e->reader->err);
    return e->reader->status != ULNA_OK;
}

ulna_status emit_finish(ulna_emitter *e)
{
    if (emit_failed(e) && e->reader->status == ULNA_UNSUPPORTED)
        ulna_error_prefix(e->reader->err, "an input or output is of a kind that Ulna lacks");
    ulna_region_free(&e->reader->scratch);
    return e->reader->status;
}

ulna_tensor *emit_dummy(ulna_emitter *e)
{
    e->dummy = (ulna_tensor){.name = "", .shape = ULNA_UNKNOWN_SHAPE, .id = SIZE_MAX};
    return &e->dummy;
}

ulna_emitter *emit_subgraph(ulna_emitter *e)
{
    ulna_emitter *inner = ulna_reader_new(e->reader, ulna_emitter, 1);
    if (!inner)
        return NULL;
    *inner = (ulna_emitter){e->reader, ulna_graph_create_in(&e->reader->scratch), e->label};
    if (inner->graph)
        return inner;
    e->reader->status = ulna_no_memory(e->reader->err);
    return NULL;
}

void emit_begin_node(ulna_emitter *e, const char *label)
{
    e->label = label;
    e->first_id = e->graph->tensor_count;
}

void emit_name(ulna_emitter *e, ulna_tensor *tensor, const char *name)
{
    const char *copy = emit_failed(e) || tensor->id < e->first_id ? NULL : ulna_graph_text(e->graph, name);
    if (copy)
        tensor->name = copy;
}

void emit_end_node(ulna_emitter *e, const char *what, ulna_tensor *const *inputs, size_t input_count,
                   ulna_tensor **outputs, size_t output_count)
{
    ulna_reader *reader = e->reader;
    if (!emit_failed(e))
        return;
    if (reader->status != ULNA_UNSUPPORTED) {
        if (!reader->names_node)
            ulna_error_prefix(reader->err, "node '%.200s', %s", e->label, what);
        reader->names_node = true;
        return;
    }
    char note[512];
    snprintf(note, sizeof note, *reader->err->message ? "%s (%.200s)" : "%s", what, reader->err->message);
    reader->status = ULNA_OK;

    ulna_tensor **present = ulna_reader_new(reader, ulna_tensor *, input_count);
    size_t count = 0;
    for (size_t i = 0; present && i < input_count; i++)
        if (inputs[i] && inputs[i] != &e->dummy)
            present[count++] = inputs[i];
    for (size_t i = 0; i < output_count; i++)
        outputs[i] = emit_tensor(e, EMIT_PLAIN(ULNA_FLOAT32));
    ulna_layer *layer = emit_layer(e, &ulna_op_unsupported, NULL, present, count, outputs, output_count);
    if (layer)
        layer->note = ulna_graph_text(e->graph, note);
}

void emit_set_facts(ulna_emitter *e, const ulna_tensor *tensor, ulna_facts facts)
{
    if (emit_failed(e))
        return;
    if (tensor->id >= e->fact_capacity) {
        const size_t capacity = 2 * tensor->id + 16;
        ulna_facts *larger = ulna_reader_new(e->reader, ulna_facts, capacity);
        if (!larger)
            return;
        for (size_t i = 0; i < capacity; i++)
            larger[i] = i < e->fact_capacity ? e->facts[i] : (ulna_facts){ULNA_UNKNOWN_SHAPE};
        e->facts = larger;
        e->fact_capacity = capacity;
    }
    e->facts[tensor->id] = facts;
}

static ulna_tensor *or_dummy(ulna_emitter *e, ulna_tensor *tensor)
{
    return emit_failed(e) || !tensor ? emit_dummy(e) : tensor;
}

ulna_tensor *emit_tensor(ulna_emitter *e, const ulna_tensor *like)
{
    if (emit_failed(e) || !ulna_reader_reserve(e->reader, (size_t)like->quant.channels * 2 * sizeof(float)))
        return emit_dummy(e);
    char name[256];
    snprintf(name, sizeof name, "%.200s/%zu", e->label ? e->label : "", e->graph->tensor_count - e->first_id);
    return or_dummy(e, ulna_graph_tensor_like(e->graph, name, like));
}

ulna_layer *emit_layer(ulna_emitter *e, const ulna_op *op, const void *params, ulna_tensor *const *inputs,
                       size_t input_count, ulna_tensor *const *outputs, size_t output_count)
{
    if (ulna_op_lacks_fp64(op, inputs, input_count) || ulna_op_lacks_fp64(op, outputs, output_count))
        emit_unsupported(e, "on FP64 tensors");
    if (emit_failed(e))
        return NULL;
    char name[256];
    snprintf(name, sizeof name, "%s", e->label ? e->label : "");
    const char *label = ulna_graph_text(e->graph, name);
    ulna_layer *layer =
        ulna_graph_layer(e->graph, NULL, op, params, inputs, input_count, outputs, output_count);
    if (!layer)
        return NULL;
    layer->name = label;
    const ulna_facts facts = emit_infer_facts(e, layer);
    for (size_t i = 0; i < output_count; i++)
        emit_set_facts(e, outputs[i], facts);
    return layer;
}

ulna_tensor *emit_as(ulna_emitter *e, const ulna_tensor *like, const ulna_op *op, const void *params,
                     ulna_tensor *const *inputs, size_t input_count)
{
    ulna_tensor *output = emit_tensor(e, like);
    emit_layer(e, op, params, inputs, input_count, &output, 1);
    return or_dummy(e, output);
}

ulna_tensor *emit(ulna_emitter *e, const ulna_op *op, const void *params, ulna_tensor *const *inputs,
                  size_t input_count)
{
    return emit_as(e, inputs[0], op, params, inputs, input_count);
}

bool emit_check_shape(ulna_emitter *e, const ulna_shape *shape, ulna_type type)
{
    if (!emit_failed(e))
        e->reader->status = ulna_shape_check(shape, type, e->reader->err);
    return e->reader->status == ULNA_OK;
}

ulna_tensor *emit_constant(ulna_emitter *e, ulna_type type, const ulna_shape *shape)
{
    if (!emit_check_shape(e, shape, type) ||
        !ulna_reader_reserve(e->reader, ulna_shape_span(shape, 0, shape->rank) * ulna_types[type].size))
        return emit_dummy(e);
    return or_dummy(e, ulna_graph_constant(e->graph, "", type, shape, NULL));
}

ulna_tensor *emit_scalar(ulna_emitter *e, ulna_type type, double value)
{
    return or_dummy(e, ulna_graph_scalar(e->graph, type, value));
}

ulna_tensor *emit_integers(ulna_emitter *e, const int64_t *values, size_t count)
{
    return or_dummy(e, ulna_graph_integers(e->graph, values, count));
}

ulna_tensor *emit_shared(ulna_emitter *e, const ulna_tensor *source, const ulna_tensor *like)
{
    ulna_tensor *tensor = emit_tensor(e, like);
    if (!emit_failed(e)) {
        tensor->shape = source->shape;
        ulna_tensor_set_blob(tensor, source->blob);
    }
    return tensor;
}

int32_t emit_int32(ulna_emitter *e, int64_t value)
{
    if (value >= -INT32_MAX && value <= INT32_MAX)
        return (int32_t)value;
    emit_invalid(e, "the number %" PRId64 " is out of range", value);
    return 0;
}

int emit_choose(ulna_emitter *e, const char *attribute, const char *word, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (!*word || strcasecmp(word, words[i]) == 0)
            return i;
    emit_unsupported(e, "%s '%.60s'", attribute, word);
    return 0;
}
