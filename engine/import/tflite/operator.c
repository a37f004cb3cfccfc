#include "engine/import/tflite/operator.h"

#include <stdarg.h>
#include <stdio.h>

#include "engine/graph/element.h"
#include "engine/layers/binary.h"
#include "engine/layers/shape.h"
#include "engine/layers/unary.h"

ulna_status tflite_unsupported(tflite_operator *op, const char *format, ...)
{
    char reason[160];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    op->unsupported = ulna_region_print(&op->scope->model->scratch, "%s", reason);
    return op->unsupported ? ULNA_UNSUPPORTED : ulna_no_memory(op->err);
}

ulna_status tflite_flex_options(tflite_operator *op, const char *keys, flex_value *options)
{
    const flat_vector bytes = tflite_custom_options(op);
    *options = flex_root(bytes.items, bytes.count);
    for (size_t i = 0; flex_key(*options, i); i++) {
        const char *key = flex_key(*options, i);
        const bool is_annotation = key[0] == '_'; /* the converter's own notes, such as _output_quantized */
        if (!is_annotation && !ulna_name_is_listed(keys, key))
            return tflite_unsupported(op, "with unknown option '%.60s'", key);
    }
    return ULNA_OK;
}

ulna_status tflite_require_inputs(const tflite_operator *op, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        if (i >= op->input_count || !op->in[i])
            return ulna_fail(op->err, ULNA_INVALID, "input %zu is missing", i);
    return ULNA_OK;
}

ulna_status tflite_require_outputs(const tflite_operator *op, size_t count)
{
    if (op->output_count != count)
        return ulna_fail(op->err, ULNA_INVALID, "it has %zu outputs, expected %zu", op->output_count, count);
    return ULNA_OK;
}

ulna_status tflite_finish(tflite_operator *op, const ulna_op *kind, const void *params,
                          ulna_tensor *const *inputs, size_t input_count)
{
    ulna_graph_layer(op->graph, NULL, kind, params, inputs, input_count, op->out, op->output_count);
    return ULNA_OK;
}

ulna_status tflite_lower_directly(tflite_operator *op)
{
    return tflite_finish(op, op->row->layer, NULL, op->in, op->input_count);
}

ulna_tensor *tflite_temporary(tflite_operator *op, const ulna_tensor *like)
{
    char name[128];
    snprintf(name, sizeof name, "%.100s/%zu", op->name, op->graph->tensor_count);
    return ulna_graph_tensor_like(op->graph, name, like);
}

ulna_tensor *tflite_step_as(tflite_operator *op, const ulna_tensor *like, const ulna_op *kind,
                            const void *params, ulna_tensor *const *inputs, size_t input_count)
{
    ulna_tensor *output = tflite_temporary(op, like);
    return ulna_graph_layer(op->graph, NULL, kind, params, inputs, input_count, &output, 1) ? output : NULL;
}

ulna_tensor *tflite_step(tflite_operator *op, const ulna_op *kind, const void *params,
                         ulna_tensor *const *inputs, size_t input_count)
{
    return tflite_step_as(op, inputs[0], kind, params, inputs, input_count);
}

ulna_tensor *tflite_binary(tflite_operator *op, int binary_function, ulna_tensor *a, ulna_tensor *b)
{
    const ulna_binary_params params = {binary_function, ULNA_NO_CLAMP};
    return tflite_step_as(op, binary_function >= ULNA_BINARY_EQUAL ? TFLITE_PLAIN(ULNA_BOOL) : a,
                          &ulna_op_binary, &params, ULNA_TENSORS(a, b));
}

ulna_tensor *tflite_cast(tflite_operator *op, ulna_tensor *x, ulna_type type)
{
    return tflite_step_as(op, TFLITE_PLAIN(type), &ulna_op_cast, NULL, &x, 1);
}

ulna_tensor *tflite_scalar_like(tflite_operator *op, const ulna_tensor *like, double stored)
{
    ulna_tensor *scalar = like ? ulna_graph_scalar(op->graph, like->type, stored) : NULL;
    if (scalar)
        scalar->quant = (ulna_quant){like->quant.scale, like->quant.zero_point};
    return scalar;
}

/* Old converters labelled the signed weights of a float operator UINT8. */
static bool is_mislabelled(const tflite_operator *op, const ulna_tensor *weights)
{
    return weights->data && weights->type == ULNA_UINT8 && weights->quant.zero_point == 0 &&
           op->output_count && op->out[0]->type == ULNA_FLOAT32;
}

ulna_tensor *tflite_as_float(tflite_operator *op, size_t input)
{
    ulna_tensor *stored = op->in[input];
    tflite_tensor *tensor = op->file_in[input];
    if (!stored || stored->type == ULNA_FLOAT32)
        return stored;
    if (stored->data && tensor->as_float)
        return tensor->as_float;
    const ulna_tensor *described = &tensor->described;
    if (stored->data &&
        (is_mislabelled(op, stored) || !ulna_quant_equal(&stored->quant, &described->quant))) {
        /* Here a bias's scale does count. */
        const ulna_tensor like = {.type = is_mislabelled(op, stored) ? ULNA_INT8 : stored->type,
                                  .quant = described->quant};
        ulna_tensor *view = ulna_graph_tensor_like(op->graph, stored->name, &like);
        if (!view)
            return NULL;
        view->shape = stored->shape;
        ulna_tensor_set_blob(view, stored->blob);
        stored = view;
    }
    ulna_tensor *real =
        tflite_step_as(op, TFLITE_PLAIN(ULNA_FLOAT32), &ulna_op_dequantize, NULL, ULNA_TENSORS(stored));
    tensor->as_float = stored->data ? real : NULL;
    return real;
}

void tflite_dequantize_weights(tflite_operator *op, size_t first)
{
    for (size_t i = first; op->out[0]->type == ULNA_FLOAT32 && i < op->input_count; i++)
        op->in[i] = tflite_as_float(op, i);
}

void tflite_store(tflite_operator *op, ulna_tensor *real, ulna_tensor *output)
{
    const ulna_op *kind = !output || output->type == ULNA_FLOAT32 ? &ulna_op_identity
                          : ulna_is_quantized(output)             ? &ulna_op_quantize
                                                                  : &ulna_op_cast;
    ulna_graph_layer(op->graph, NULL, kind, NULL, ULNA_TENSORS(real), &output, 1);
}

int tflite_rank(const tflite_operator *op, size_t input)
{
    return op->file_in[input]->described.shape.rank;
}

ulna_status tflite_constant_axis(tflite_operator *op, size_t input, int32_t *axis)
{
    const ulna_tensor *tensor = op->in[input];
    if (!tensor->data || ulna_tensor_count(tensor) != 1 ||
        (tensor->type != ULNA_INT32 && tensor->type != ULNA_INT64))
        return tflite_unsupported(op, "with an axis that is not a constant integer");
    const int64_t value = ulna_get_integer(tensor->type, tensor->data, 0);
    *axis = (int32_t)ULNA_MAX(ULNA_MIN(value, INT32_MAX), INT32_MIN);
    return ULNA_OK;
}

ulna_status tflite_fused_clamp(tflite_operator *op, int field, ulna_clamp *clamp)
{
    static const ulna_clamp clamps[] = {ULNA_NO_CLAMP, {0, INFINITY}, {-1, 1}, {0, 6}};
    const uint8_t activation = flat_byte(op->options, field, 0);
    if (activation >= ULNA_COUNT(clamps))
        return tflite_unsupported(op, "with a fused activation that is no ReLU");
    *clamp = clamps[activation];
    return ULNA_OK;
}

flat_vector tflite_custom_options(const tflite_operator *op)
{
    const uint64_t offset = flat_long(op->table, OPERATOR_LARGE_OPTIONS_OFFSET);
    return offset > 1 ? flat_span(op->table.buffer, offset, flat_long(op->table, OPERATOR_LARGE_OPTIONS_SIZE))
                      : flat_list(op->table, OPERATOR_CUSTOM_OPTIONS, 1);
}
