#include "engine/runtime/evidence.h"

#include "engine/graph/element.h"
#include "engine/layers/binary.h"
#include "engine/layers/detection.h"
#include "engine/layers/indexing.h"
#include "engine/layers/movement.h"
#include "engine/layers/normalize.h"
#include "engine/layers/reduce.h"
#include "engine/layers/resize.h"
#include "engine/layers/shape.h"
#include "engine/layers/unary.h"

/* Whether the layer only moves the real values of its first input, or picks some of them. */
static bool keeps_values(const ulna_layer *layer)
{
    const ulna_op *op = layer->op;
    return ulna_is_view(layer) || op == &ulna_op_quantize || op == &ulna_op_dequantize ||
           op == &ulna_op_cast || op == &ulna_op_transpose || op == &ulna_op_slice || op == &ulna_op_gather ||
           op == &ulna_op_reverse || op == &ulna_op_resize;
}

static const ulna_tensor *origin_of(const ulna_tensor *tensor)
{
    while (tensor->producer && keeps_values(tensor->producer))
        tensor = tensor->producer->inputs[0];
    return tensor;
}

/* Whether it is one constant, or one for each colour, all within these bounds. */
static bool is_constant_within(const ulna_tensor *tensor, float low, float high)
{
    tensor = origin_of(tensor);
    const size_t count = tensor->data && tensor->type != ULNA_COMPLEX64 ? ulna_tensor_count(tensor) : 0;
    if (count != 1 && count != 3)
        return false;
    for (size_t i = 0; i < count; i++) {
        const float value = ulna_get_real(tensor, tensor->data, i);
        if (!(value >= low && value <= high))
            return false;
    }
    return true;
}

/* The usual means and divisors lie between ImageNet's deviation of 57 and 256. */
static bool rescales_pixels(const ulna_layer *layer, const ulna_tensor *pixels)
{
    const float least = 50, most = 257;
    if (layer->op != &ulna_op_binary)
        return false;
    const bool is_first = layer->inputs[0] == pixels;
    const ulna_tensor *other = layer->inputs[is_first ? 1 : 0];
    switch (((const ulna_binary_params *)layer->params)->function) {
    case ULNA_BINARY_MUL:
        return is_constant_within(other, 1 / most, 1 / least);
    case ULNA_BINARY_ADD:
        return is_constant_within(other, -most, -least);
    case ULNA_BINARY_DIV:
    case ULNA_BINARY_SUB:
        return is_first && is_constant_within(other, least, most);
    default:
        return false;
    }
}

/* The one layer that reads the tensor's values, or NULL. */
static const ulna_layer *only_reader(const ulna_tensor *tensor)
{
    const ulna_layer *reader = NULL;
    for (const ulna_use *use = tensor->uses; use; use = use->next) {
        if (use->layer->op == &ulna_op_shape)
            continue;
        if (reader)
            return NULL;
        reader = use->layer;
    }
    return reader;
}

ulna_input_evidence ulna_evidence_of_input(const ulna_tensor *input)
{
    ulna_input_evidence evidence = {0};
    for (const ulna_tensor *tensor = input; tensor;) {
        if (evidence.low == evidence.high && ulna_is_quantized(tensor) && !tensor->quant.channels) {
            const ulna_type_info *type = &ulna_types[tensor->type];
            evidence.low = tensor->quant.scale * ((float)type->min - (float)tensor->quant.zero_point);
            evidence.high = tensor->quant.scale * ((float)type->max - (float)tensor->quant.zero_point);
        }
        const ulna_layer *reader = only_reader(tensor);
        evidence.rescales_pixels = reader && rescales_pixels(reader, tensor);
        tensor = reader && keeps_values(reader) && reader->inputs[0] == tensor ? reader->outputs[0] : NULL;
    }
    return evidence;
}

static bool averages_or_picks(const ulna_layer *layer)
{
    const ulna_reduce_params *params = layer->op == &ulna_op_reduce ? layer->params : NULL;
    return params && (params->function == ULNA_REDUCE_MEAN || params->function == ULNA_REDUCE_MAX);
}

static ulna_role role_of(const ulna_tensor *tensor, int depth)
{
    enum { MAX_DEPTH = 3, MAX_PARTS = 8 };
    tensor = origin_of(tensor);
    const ulna_layer *layer = tensor->producer;
    if (!layer || depth > MAX_DEPTH)
        return ULNA_ROLE_NONE;
    if (layer->op == &ulna_op_softmax && !((const ulna_softmax_params *)layer->params)->log)
        return ULNA_ROLE_SOFTMAX;
    if (layer->op == &ulna_op_unary &&
        ((const ulna_unary_params *)layer->params)->function == ULNA_UNARY_SIGMOID)
        return ULNA_ROLE_SIGMOID;
    for (size_t i = 0; layer->op == &ulna_op_detection_postprocess && i < layer->output_count; i++)
        if (layer->outputs[i] == tensor)
            return (ulna_role)(ULNA_ROLE_BOXES + i);
    if (!averages_or_picks(layer) && (layer->op != &ulna_op_concat || layer->input_count > MAX_PARTS))
        return ULNA_ROLE_NONE;
    const ulna_role role = role_of(layer->inputs[0], depth + 1);
    for (size_t i = 1; layer->op == &ulna_op_concat && i < layer->input_count; i++)
        if (role_of(layer->inputs[i], depth + 1) != role)
            return ULNA_ROLE_NONE;
    return role == ULNA_ROLE_SOFTMAX || role == ULNA_ROLE_SIGMOID ? role : ULNA_ROLE_NONE;
}

ulna_output_evidence ulna_evidence_of_output(const ulna_tensor *output)
{
    ulna_output_evidence evidence = {.role = role_of(output, 0)};
    const ulna_layer *layer = origin_of(output)->producer;
    if (layer && layer->op == &ulna_op_detection_postprocess)
        evidence.class_count = (size_t)((const ulna_detection_postprocess_params *)layer->params)->classes;
    if (!layer || layer->op != &ulna_op_concat)
        return evidence;
    evidence.is_concatenated = true;
    evidence.ends_in_sigmoid = role_of(layer->inputs[layer->input_count - 1], 0) == ULNA_ROLE_SIGMOID;
    for (size_t i = 0; i < layer->input_count; i++) {
        const ulna_tensor *part = origin_of(layer->inputs[i]);
        evidence.has_constant_part |= part->data || ulna_made_by(part, &ulna_op_broadcast);
    }
    return evidence;
}
