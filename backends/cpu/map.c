#include "backends/cpu/map.h"

#include <stdalign.h>
#include <string.h>

enum { CHUNK = 512 };

static const ulna_clamp no_clamp = ULNA_NO_CLAMP;

static bool is_plain_int32(const ulna_tensor *tensor)
{
    return tensor->type == ULNA_INT32 && !ulna_is_quantized(tensor);
}

const char *ulna_combination_of(const ulna_cpu_kernels *kernels, const ulna_layer *layer,
                                ulna_combination *combination)
{
    const ulna_binary_params *params = layer->params;
    const ulna_tensor *a = layer->inputs[0], *b = layer->inputs[1], *y = layer->outputs[0];
    if (params->function >= ULNA_COUNT(kernels->elements->binary))
        return "there is no kernel for this function";
    const bool is_integer = is_plain_int32(a) && is_plain_int32(b) && is_plain_int32(y) &&
                            params->function < ULNA_COUNT(kernels->elements->binary_i32) &&
                            params->clamp.min == -INFINITY && params->clamp.max == INFINITY;
    const char *reason = ulna_is_f32(a) != ulna_is_f32(b) ? "it mixes float and quantized tensors"
                         : ulna_cpu_declines_type(b)      ? ulna_cpu_declines_type(b)
                                                          : ulna_cpu_declines_ends(layer);
    if (reason && !is_integer)
        return reason;
    *combination = (ulna_combination){
        kernels->elements,
        params->function,
        (is_integer ? kernels->elements->binary_i32 : kernels->elements->binary)[params->function],
        ulna_is_byte_type(y->type),
        {ulna_reading_of(a), ulna_reading_of(b)},
        ulna_inverse_scale(y),
        ulna_ending_of(y, params->clamp)};
    return NULL;
}

void ulna_combination_apply(const ulna_combination *combination, const void *a, const void *b, void *y,
                            size_t count)
{
    const ulna_element_kernels *kernels = combination->kernels;

    if (!combination->quantized) {
        combination->kernel(a, b, y, count, combination->ending.clamp);
    } else if (combination->function == ULNA_BINARY_ADD) {
        kernels->add_quantized(a, b, y, count, combination->readings, combination->multiplier,
                               &combination->ending);
    } else {
        alignas(ULNA_ALIGNMENT) float left[CHUNK], right[CHUNK];
        for (size_t at = 0; at < count; at += CHUNK) {
            const size_t part = ULNA_MIN(count - at, CHUNK);
            kernels->dequantize((const uint8_t *)a + at, left, part, &combination->readings[0]);
            kernels->dequantize((const uint8_t *)b + at, right, part, &combination->readings[1]);
            combination->kernel(left, right, left, part, no_clamp);
            kernels->requantize(left, (uint8_t *)y + at, part, combination->multiplier, &combination->ending);
        }
    }
}

const ulna_tensor *ulna_map_input(const ulna_layer *layer)
{
    return layer->inputs[layer->op == &ulna_op_binary && layer->inputs[0]->data];
}

static bool tabulate_binary(const ulna_cpu_kernels *kernels, const ulna_layer *layer, uint8_t table[256])
{
    const bool scalar_first = ulna_map_input(layer) != layer->inputs[0];
    const ulna_tensor *scalar = layer->inputs[!scalar_first];
    ulna_combination combination;
    if (!scalar->data || ulna_tensor_count(scalar) != 1 ||
        ulna_combination_of(kernels, layer, &combination) || !combination.quantized)
        return false;
    uint8_t operands[2][256 + ULNA_SLACK] = {{0}};
    memset(operands[!scalar_first], *(const uint8_t *)scalar->data, 256);
    for (int i = 0; i < 256; i++)
        operands[scalar_first][i] = (uint8_t)i;
    ulna_combination_apply(&combination, operands[0], operands[1], table, 256);
    return true;
}

/* Converting between INT8 and UINT8 of one scale, as many models do at their ends, needs no table. */
static void settle_table(ulna_map *map)
{
    map->kind = ULNA_MAP_FLIP;
    for (int i = 0; i < 256; i++)
        if (map->table[i] != (i ^ map->table[0]))
            map->kind = ULNA_MAP_TABLE;
}

bool ulna_map_of(const ulna_cpu_kernels *kernels, const ulna_layer *layer, ulna_map *map)
{
    const ulna_op *op = layer->op;
    *map = (ulna_map){.kernels = kernels->elements};
    if (op != &ulna_op_unary && op != &ulna_op_quantize && op != &ulna_op_dequantize && op != &ulna_op_cast &&
        op != &ulna_op_binary)
        return false;
    const ulna_tensor *x = layer->inputs[0], *y = layer->outputs[0];
    if (x->quant.channels || y->quant.channels)
        return false;
    if (op == &ulna_op_binary) {
        if (tabulate_binary(kernels, layer, map->table))
            settle_table(map);
    } else if (ulna_is_byte_type(x->type) && ulna_element_size(y) == 1) {
        ulna_unary_table(layer, map->table);
        settle_table(map);
    } else if (op == &ulna_op_unary) {
        map->function = *(const ulna_unary_params *)layer->params;
        if (ulna_is_f32(x) && ulna_is_f32(y) && map->function.function < ULNA_COUNT(map->kernels->unary))
            map->kernel = map->kernels->unary[map->function.function];
    } else if (op == &ulna_op_cast && x->type == ULNA_INT32 && ulna_is_f32(y)) {
        map->kernel = map->kernels->from_i32;
    } else if (ulna_is_byte_type(x->type) && ulna_is_f32(y) &&
               (op == &ulna_op_cast || !ulna_cpu_declines_type(x))) {
        map->kind = ULNA_MAP_DEQUANTIZE;
        map->reading = ulna_reading_of(op == &ulna_op_cast ? &(ulna_tensor){.type = x->type} : x);
    } else if (op == &ulna_op_quantize && ulna_is_f32(x) && !ulna_is_f32(y) && !ulna_cpu_declines_type(y)) {
        map->kind = ULNA_MAP_QUANTIZE;
        map->reading = ulna_reading_of(y);
        map->ending = ulna_ending_of(y, no_clamp);
    }
    if (map->kernel)
        map->kind = ULNA_MAP_FUNCTION;
    return map->kind != ULNA_MAP_NONE;
}

static bool is_tabulated(const ulna_map *map)
{
    return map->kind == ULNA_MAP_TABLE || map->kind == ULNA_MAP_FLIP;
}

size_t ulna_map_extend(const ulna_compiler *compiler, size_t index, ulna_map *map)
{
    ulna_map next;
    for (const ulna_layer *layer; is_tabulated(map) && (layer = ulna_cpu_follower(compiler, index));
         index++) {
        if (!ulna_map_of(compiler->kernels, layer, &next) || !is_tabulated(&next))
            break;
        for (int i = 0; i < 256; i++)
            map->table[i] = next.table[map->table[i]];
        settle_table(map);
    }
    return index;
}

void ulna_map_apply(const ulna_map *map, const void *x, void *y, size_t count)
{
    switch (map->kind) {
    case ULNA_MAP_NONE:
        break;
    case ULNA_MAP_FUNCTION:
        map->kernel(x, y, count, &map->function);
        break;
    case ULNA_MAP_TABLE:
        map->kernels->look_up(x, y, count, map->table);
        break;
    case ULNA_MAP_FLIP:
        map->kernels->flip(x, y, count, map->table[0]);
        break;
    case ULNA_MAP_QUANTIZE:
        map->kernels->quantize(x, y, count, map->reading.scale, &map->ending);
        break;
    case ULNA_MAP_DEQUANTIZE:
        map->kernels->dequantize(x, y, count, &map->reading);
        break;
    }
}
