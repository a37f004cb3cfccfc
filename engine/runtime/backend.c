#include "engine/runtime/backend.h"

#include "engine/base/util.h"
#include "engine/graph/check.h"
#include "engine/layers/shape.h"

static bool contains(const ulna_layer *const *layers, size_t count, const ulna_layer *layer)
{
    for (size_t i = 0; i < count; i++)
        if (layers[i] == layer)
            return true;
    return false;
}

bool ulna_is_private(const ulna_tensor *tensor, const ulna_layer *const *layers, size_t count)
{
    for (const ulna_use *use = tensor->uses; use; use = use->next)
        if (!contains(layers, count, use->layer))
            return false;
    return tensor->uses && !tensor->output_uses;
}

ulna_step *ulna_add_step(ulna_builder *builder, const ulna_layer *const *layers, size_t count)
{
    size_t inputs = 0, outputs = 0;
    for (size_t i = 0; i < count; i++) {
        inputs += layers[i]->input_count;
        outputs += layers[i]->output_count;
    }
    ulna_step *step = ulna_region_new(builder->region, ulna_step, 1);
    const ulna_tensor **tensors = ulna_region_new(builder->region, const ulna_tensor *, inputs + outputs);
    const ulna_layer *const *copy = ulna_region_copy(builder->region, layers, count * sizeof(ulna_layer *));
    if (!step || !tensors || !copy)
        return NULL;

    *step = (ulna_step){.kernel = "",
                        .layers = copy,
                        .layer_count = count,
                        .reads = tensors,
                        .writes = tensors + inputs,
                        .backend = builder->backend,
                        .index = builder->step_count++};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < layers[i]->input_count; j++) {
            const ulna_tensor *input = layers[i]->inputs[j];
            if (input && !contains(layers, count, input->producer))
                step->reads[step->read_count++] = input;
        }
        for (size_t j = 0; j < layers[i]->output_count; j++)
            if (!ulna_is_private(layers[i]->outputs[j], layers, count))
                step->writes[step->write_count++] = layers[i]->outputs[j];
    }
    if (builder->last)
        builder->last->next = step;
    else
        builder->first = step;
    builder->last = step;
    return step;
}

void ulna_step_forget(ulna_step *step, const ulna_tensor *tensor)
{
    for (size_t i = 0; i < step->read_count; i++) {
        if (step->reads[i] == tensor) {
            step->read_count--;
            step->reads[i] = step->reads[step->read_count];
            return;
        }
    }
}

void ulna_drop_constant(ulna_tensor *constant)
{
    if (constant->output_uses) /* a later stage may give it */
        return;
    for (const ulna_use *use = constant->uses; use; use = use->next)
        if (ulna_is_shape_input(use->layer->op, use->index) || !ulna_layer_is_ready(use->layer))
            return;
    const ulna_blob *blob = constant->blob;
    constant->former_serial = blob->serial;
    /* What is packed next rarely fits the hole, which would stay resident until the load ends. */
    if (blob->kind == ULNA_BLOB_ALLOCATED && blob->references == 1)
        ulna_discard_pages(blob->data, blob->size);
    ulna_tensor_set_blob(constant, NULL);
}

static bool is_needed(const ulna_step *step, const ulna_tensor *constant)
{
    for (size_t i = 0; i < step->read_count; i++)
        if (step->reads[i] == constant)
            return true;
    return !ulna_is_private(constant, step->layers, step->layer_count);
}

void ulna_drop_forgotten(const ulna_step *step)
{
    enum {
        MAX_INPUTS = 16
    }; /* no layer with weights has more, and a long concat would take quadratic time */
    for (size_t i = 0; i < step->layer_count; i++) {
        for (size_t j = 0; j < ULNA_MIN(step->layers[i]->input_count, MAX_INPUTS); j++) {
            ulna_tensor *input = step->layers[i]->inputs[j];
            if (input && input->data && !input->is_input && !is_needed(step, input))
                ulna_drop_constant(input);
        }
    }
}

ulna_status ulna_expect_room(const ulna_builder *builder, double bytes, ulna_error *err)
{
    if (bytes > (double)(builder->max_bytes - builder->packed_bytes))
        return ulna_fail(err, ULNA_TOO_LARGE, "the packed weights pass the model's limit of %zu bytes",
                         builder->max_bytes);
    return ULNA_OK;
}

ulna_status ulna_take_room(ulna_builder *builder, double bytes, ulna_error *err)
{
    ULNA_TRY(ulna_expect_room(builder, bytes, err));
    builder->packed_bytes += (size_t)bytes;
    return ULNA_OK;
}

const ulna_backend *ulna_place(const ulna_backends *backends, const ulna_layer *layer, const char **reason)
{
    *reason = NULL;
    for (size_t i = 0; i < backends->count; i++) {
        const char *refusal = backends->at[i]->declines(backends->at[i], layer);
        if (!refusal)
            return backends->at[i];
        if (i == 0)
            *reason = refusal;
    }
    return NULL;
}

bool ulna_is_free(const ulna_layer *layer)
{
    for (size_t i = 0; i < layer->output_count; i++)
        if (ulna_tensor_count(layer->outputs[i]))
            return ulna_is_view(layer);
    return true;
}
