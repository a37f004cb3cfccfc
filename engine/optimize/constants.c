/* A layer whose result is known at load becomes a constant. */
#include "engine/graph/element.h"
#include "engine/layers/shape.h"
#include "engine/layers/unary.h"
#include "engine/optimize/passes.h"

static bool reads_only_shape(const ulna_layer *layer)
{
    return layer->op == &ulna_op_shape || layer->op == &ulna_op_rank;
}

static bool is_known(const ulna_layer *layer)
{
    if (!layer->output_count || !ulna_has_shape(layer->outputs[0]))
        return false;
    for (size_t i = 0; i < layer->input_count; i++)
        if (layer->inputs[i] && !layer->inputs[i]->data)
            return reads_only_shape(layer);
    return true;
}

static void write_shape(const ulna_layer *layer)
{
    const ulna_shape *shape = &layer->inputs[0]->shape;
    const ulna_tensor *output = layer->outputs[0];
    if (layer->op == &ulna_op_rank)
        ulna_set_integer(output->type, output->data, 0, shape->rank);
    else
        for (int i = 0; i < shape->rank; i++)
            ulna_set_integer(output->type, output->data, (size_t)i, shape->dims[i]);
}

static ulna_status compute(ulna_optimizer *run, const ulna_layer *layer)
{
    if (ulna_is_view(layer)) {
        ulna_tensor_set_blob(layer->outputs[0], layer->inputs[0]->blob);
        return ULNA_OK;
    }
    bool is_empty = true;
    for (size_t i = 0; i < layer->output_count; i++) {
        const size_t size = ulna_tensor_bytes(layer->outputs[i]);
        if (!ulna_reserve_bytes(run, size))
            return ULNA_TOO_LARGE;
        if (!ulna_tensor_create_blob(layer->outputs[i]))
            return ULNA_NO_MEMORY;
        is_empty = is_empty && size == 0;
    }
    if (reads_only_shape(layer)) {
        write_shape(layer);
        return ULNA_OK;
    }
    return is_empty ? ULNA_OK : run->evaluate(layer, run->err);
}

bool ulna_fold_constants(ulna_optimizer *run, ulna_layer *layer)
{
    if (!is_known(layer))
        return false;
    const ulna_status status = compute(run, layer);
    if (status == ULNA_OK)
        return ulna_discard(run, layer);

    /* The layer stays. If a run reaches it, that run reports the fault. */
    for (size_t i = 0; i < layer->output_count; i++)
        ulna_tensor_set_blob(layer->outputs[i], NULL);
    if (status == ULNA_NO_MEMORY)
        run->status = ulna_no_memory(run->err);
    return false;
}

bool ulna_fold_keeping_quantized(ulna_optimizer *run, ulna_layer *layer)
{
    const bool dequantizes = layer->op == &ulna_op_dequantize && ulna_is_quantized(layer->inputs[0]);
    return !dequantizes && ulna_fold_constants(run, layer);
}
