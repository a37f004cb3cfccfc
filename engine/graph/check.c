#include "engine/graph/check.h"

#include "engine/base/memory.h"
#include "engine/graph/quantize.h"

ulna_status ulna_layer_blame(const ulna_layer *layer, ulna_status status, ulna_error *err)
{
    return status ? ulna_fail_in(err, status, "layer '%s' (%s)", layer->name, layer->op->name) : ULNA_OK;
}

static ulna_status check_tensor(const ulna_tensor *tensor, ulna_error *err)
{
    ulna_status status =
        tensor->shape.rank < 0 ? ULNA_OK : ulna_shape_check(&tensor->shape, tensor->type, err);
    if (!status)
        status = ulna_quant_check(tensor, err);
    return status ? ulna_fail_in(err, status, "tensor '%s'", tensor->name) : ULNA_OK;
}

static ulna_status mark_written(const ulna_tensor *tensor, bool *written, ulna_error *err)
{
    if (written[tensor->id] || tensor->data)
        return ulna_fail(err, ULNA_INVALID, "tensor '%s' gets its value twice", tensor->name);
    written[tensor->id] = true;
    return check_tensor(tensor, err);
}

static ulna_status check_read(const ulna_tensor *tensor, bool *written, ulna_error *err)
{
    if (written[tensor->id])
        return ULNA_OK;
    if (!tensor->data)
        return ulna_fail(err, ULNA_INVALID, "tensor '%s' is read before anything gives it a value",
                         tensor->name);
    written[tensor->id] = true;
    return check_tensor(tensor, err);
}

bool ulna_op_lacks_fp64(const ulna_op *op, ulna_tensor *const *tensors, size_t count)
{
    for (size_t i = 0; i < count && !op->takes_fp64; i++)
        if (tensors[i] && tensors[i]->type == ULNA_FLOAT64)
            return true;
    return false;
}

static ulna_status check_precision(const ulna_layer *layer, ulna_error *err)
{
    if (ulna_op_lacks_fp64(layer->op, layer->inputs, layer->input_count) ||
        ulna_op_lacks_fp64(layer->op, layer->outputs, layer->output_count))
        return ulna_fail(err, ULNA_UNSUPPORTED,
                         "it has FP64 tensors, but Ulna computes this layer only in FP32");
    return ULNA_OK;
}

static ulna_status check_layer(const ulna_layer *layer, bool *written, ulna_error *err)
{
    const ulna_op *op = layer->op;
    if (layer->input_count < op->min_inputs || layer->input_count > op->max_inputs)
        return ulna_fail(err, ULNA_INVALID, "it has %zu inputs, expected %zu to %zu", layer->input_count,
                         op->min_inputs, op->max_inputs);
    if (layer->output_count < op->min_outputs || layer->output_count > op->max_outputs)
        return ulna_fail(err, ULNA_INVALID, "it has %zu outputs, expected %zu to %zu", layer->output_count,
                         op->min_outputs, op->max_outputs);
    for (size_t i = 0; i < layer->input_count; i++) {
        if (layer->inputs[i])
            ULNA_TRY(check_read(layer->inputs[i], written, err));
        else if (i < op->min_inputs || op->max_inputs == ULNA_ANY_COUNT)
            return ulna_fail(err, ULNA_INVALID, "input %zu is missing", i);
    }
    for (size_t i = 0; i < layer->output_count; i++)
        ULNA_TRY(mark_written(layer->outputs[i], written, err));
    for (size_t i = 0; i < ULNA_MAX_SUBGRAPHS && op->subgraphs[i]; i++) {
        if (!layer->subgraphs[i])
            return ulna_fail(err, ULNA_INVALID, "its '%s' graph is missing", op->subgraphs[i]);
        ULNA_TRY(ulna_graph_check(layer->subgraphs[i], err));
    }
    return check_precision(layer, err);
}

static ulna_status check_wiring(const ulna_graph *graph, bool *written, ulna_error *err)
{
    for (size_t i = 0; i < graph->inputs.count; i++)
        ULNA_TRY(mark_written(graph->inputs.at[i].tensor, written, err));
    for (const ulna_layer *layer = graph->first; layer; layer = layer->next)
        ULNA_TRY(ulna_layer_blame(layer, check_layer(layer, written, err), err));
    for (size_t i = 0; i < graph->outputs.count; i++)
        ULNA_TRY(check_read(graph->outputs.at[i].tensor, written, err));
    return ULNA_OK;
}

ulna_status ulna_graph_check(const ulna_graph *graph, ulna_error *err)
{
    ULNA_TRY(ulna_graph_status(graph, err));
    bool *written = ulna_calloc(graph->tensor_count + 1, sizeof *written);
    const ulna_status status = written ? check_wiring(graph, written, err) : ulna_no_memory(err);
    ulna_free(written);
    return status;
}

bool ulna_layer_is_ready(const ulna_layer *layer)
{
    for (size_t i = 0; i < layer->input_count; i++) {
        const ulna_tensor *input = layer->inputs[i];
        if (input && (input->shape.rank < 0 || (ulna_is_shape_input(layer->op, i) && !input->data)))
            return false;
    }
    return layer->op->infer != NULL;
}

ulna_status ulna_layer_infer(ulna_layer *layer, ulna_error *err)
{
    ulna_status status = check_precision(layer, err);
    if (!status)
        status = layer->op->infer(layer, err);
    for (size_t i = 0; !status && i < layer->output_count; i++)
        status = check_tensor(layer->outputs[i], err);
    return ulna_layer_blame(layer, status, err);
}

ulna_status ulna_ports_check(const ulna_ports *ports, const char *direction, const char *owner,
                             ulna_tensor *const *tensors, size_t count, ulna_error *err)
{
    if (ports->count != count)
        return ulna_fail(err, ULNA_INVALID, "its %s has %zu %ss, expected %zu", owner, ports->count,
                         direction, count);
    for (size_t i = 0; i < count; i++)
        if (ports->at[i].tensor->type != tensors[i]->type)
            return ulna_fail(err, ULNA_INVALID, "%s %zu of its %s is %s, expected %s", direction, i, owner,
                             ulna_types[ports->at[i].tensor->type].name, ulna_types[tensors[i]->type].name);
    return ULNA_OK;
}
