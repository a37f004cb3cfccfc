#include "backends/reference/values.h"

#include <string.h>

#include "engine/graph/strided.h"

void ulna_store_integer(const ulna_tensor *tensor, size_t index, uint64_t value, ulna_clamp clamp)
{
    ulna_set_integer(tensor->type, tensor->data, index, (int64_t)value);
    const double stored = (double)ulna_integer_at(tensor, index);
    if (stored < clamp.min || stored > clamp.max)
        ulna_set_number(tensor->type, tensor->data, index, stored < clamp.min ? clamp.min : clamp.max);
}

void ulna_store_zeros(const ulna_tensor *tensor, size_t first, size_t count)
{
    if (tensor->quant.channels) {
        for (size_t i = first; i < first + count; i++)
            ulna_set_real(tensor, tensor->data, i, 0);
        return;
    }
    union {
        int64_t aligned;
        uint8_t bytes[sizeof(int64_t)];
    } zero = {0};
    if (ulna_is_quantized(tensor))
        ulna_set_real(tensor, zero.bytes, 0, 0);
    ulna_fill(ulna_element(tensor, first), zero.bytes, ulna_types[tensor->type].size, count);
}

void ulna_move_value(const ulna_tensor *to, size_t to_index, const ulna_tensor *from, size_t from_index)
{
    if (ulna_same_encoding(to, from))
        memcpy(ulna_element(to, to_index), ulna_element(from, from_index), ulna_types[to->type].size);
    else
        ulna_set_real(to, to->data, to_index, ulna_real_at(from, from_index));
}

int ulna_compare_at(const ulna_tensor *tensor, size_t i, size_t j)
{
    if (!ulna_types[tensor->type].is_float) {
        const int64_t a = ulna_integer_at(tensor, i), b = ulna_integer_at(tensor, j);
        return (a > b) - (a < b);
    }
    const double a = ulna_double_at(tensor, i), b = ulna_double_at(tensor, j);
    if (isnan(a))
        return isnan(b) ? 0 : 1;
    if (isnan(b))
        return -1;
    return (a > b) - (a < b);
}
