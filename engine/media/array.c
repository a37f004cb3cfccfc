#include "engine/media/array.h"

#include <math.h>
#include <string.h>

#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/graph/element.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors go on the wire as they lie in memory");

static const ulna_datatype datatypes[] = {
    {"FP32", 'f', 4},  {"FP16", 'f', 2},   {"FP64", 'f', 8},      {"INT8", 'i', 1},   {"INT16", 'i', 2},
    {"INT32", 'i', 4}, {"INT64", 'i', 8},  {"UINT8", 'u', 1},     {"UINT16", 'u', 2}, {"UINT32", 'u', 4},
    {"BOOL", 'b', 1},  {"UINT64", 'u', 8}, {"COMPLEX64", 'c', 8},
};

const ulna_datatype *ulna_datatype_named(const char *name)
{
    for (size_t i = 0; i < ULNA_COUNT(datatypes); i++)
        if (ulna_is_word(name, datatypes[i].name))
            return &datatypes[i];
    return NULL;
}

const ulna_datatype *ulna_datatype_of(ulna_type type)
{
    return ulna_datatype_named(ulna_types[type].name);
}

const ulna_datatype *ulna_datatype_find(char kind, size_t size)
{
    for (size_t i = 0; i < ULNA_COUNT(datatypes); i++)
        if (datatypes[i].kind == kind && datatypes[i].size == size)
            return &datatypes[i];
    return NULL;
}

ulna_status ulna_array_check(const ulna_array *array, ulna_error *err)
{
    ULNA_TRY(ulna_shape_check(&array->shape, ULNA_UINT8, err));
    const unsigned long long size =
        (unsigned long long)ulna_shape_span(&array->shape, 0, array->shape.rank) * array->datatype->size;
    if (size != array->data.size)
        return ulna_fail(err, ULNA_INVALID, "%zu bytes of data came, expected %llu for %s %s",
                         array->data.size, size, array->datatype->name, ulna_shape_text(&array->shape).text);
    return ULNA_OK;
}

/* Where a row-major index lies in a column-major array. */
static size_t column_major_index(const ulna_shape *shape, size_t index)
{
    size_t place = 0;
    for (int axis = shape->rank; axis-- > 0;) {
        const size_t length = (size_t)shape->dims[axis];
        place = place * length + index % length;
        index /= length;
    }
    return place;
}

static uint64_t element_bits(const ulna_array *array, size_t index)
{
    const size_t size = array->datatype->size;
    uint64_t bits = 0;
    if (array->is_column_major)
        index = column_major_index(&array->shape, index);
    memcpy(&bits, array->data.at + index * size, size);
    if (!array->is_big_endian)
        return bits;
    bits = __builtin_bswap64(bits) >> (64 - 8 * size);
    return array->datatype->kind == 'c' ? bits << 32 | bits >> 32 : bits;
}

static double bits_to_real(uint64_t bits, size_t size)
{
    double wide;
    float narrow;
    memcpy(&wide, &bits, sizeof wide);
    memcpy(&narrow, &bits, sizeof narrow);
    return size == 8 ? wide : size == 4 ? narrow : ulna_half_to_float((uint16_t)bits);
}

static ulna_status store_real(const ulna_tensor *tensor, size_t index, double value, ulna_error *err)
{
    ulna_set_double(tensor, tensor->data, index, value);
    if (isfinite(value) && isinf(ulna_get_number(tensor->type, tensor->data, index)))
        return ulna_fail(err, ULNA_INVALID, "element %zu is %g, beyond the range of %s", index, value,
                         ulna_types[tensor->type].name);
    return ULNA_OK;
}

static ulna_status store_integer(const ulna_tensor *tensor, size_t index, uint64_t bits,
                                 const ulna_datatype *from, ulna_error *err)
{
    const ulna_type_info *to = &ulna_types[tensor->type];
    const uint64_t sign = from->kind == 'i' ? UINT64_C(1) << (8 * from->size - 1) : 0;
    const int64_t value = from->kind == 'b' ? bits != 0 : (int64_t)((bits ^ sign) - sign);
    if (value < to->min || value > to->max || (value < 0 && !sign))
        return ulna_fail(err, ULNA_INVALID, "element %zu is %.0f, expected %lld to %lld for %s", index,
                         sign ? (double)value : (double)bits, (long long)to->min, (long long)to->max,
                         to->name);
    ulna_set_integer(tensor->type, tensor->data, index, value);
    return ULNA_OK;
}

/* What ulna_set_real does, for the common case and without a call for each element. */
static void quantize_to_bytes(const uint8_t *floats, const ulna_tensor *tensor, size_t count)
{
    const float rounder = 0x1.8p23F; /* adding it leaves no fraction bits */
    const float scale = tensor->quant.scale;
    const int32_t zero_point = tensor->quant.zero_point;
    const float low = (float)ulna_types[tensor->type].min - (float)zero_point;
    const float high = (float)ulna_types[tensor->type].max - (float)zero_point;
    uint8_t *out = tensor->data;
    for (size_t i = 0; i < count; i++) {
        float value;
        memcpy(&value, floats + i * sizeof value, sizeof value);
        float steps = isnan(value) ? 0 : value / scale;
        steps = ULNA_MAX(steps, low);
        steps = ULNA_MIN(steps, high);
        out[i] = (uint8_t)((int32_t)(steps + rounder - rounder) + zero_point);
    }
}

static bool has_plain_byte_scale(const ulna_tensor *tensor)
{
    return ulna_is_byte_type(tensor->type) && ulna_is_quantized(tensor) && !tensor->quant.channels &&
           tensor->quant.zero_point > INT16_MIN && tensor->quant.zero_point < INT16_MAX;
}

ulna_status ulna_array_convert(const ulna_array *array, const ulna_tensor *tensor, ulna_error *err)
{
    const ulna_datatype *from = array->datatype;
    const size_t count = ulna_tensor_count(tensor);
    const bool is_plain = count && !array->is_big_endian && !array->is_column_major;
    const bool is_same = from == ulna_datatype_of(tensor->type) && from->kind != 'b';
    if (is_plain && is_same) {
        memcpy(tensor->data, array->data.at, array->data.size);
        return ULNA_OK;
    }
    if (is_plain && from == ulna_datatype_of(ULNA_FLOAT32) && has_plain_byte_scale(tensor)) {
        quantize_to_bytes(array->data.at, tensor, count);
        return ULNA_OK;
    }
    for (size_t i = 0; i < count; i++) {
        const uint64_t bits = element_bits(array, i);
        if (is_same)
            memcpy((uint8_t *)tensor->data + i * from->size, &bits, from->size);
        else if (from->kind == 'f')
            ULNA_TRY(store_real(tensor, i, bits_to_real(bits, from->size), err));
        else
            ULNA_TRY(store_integer(tensor, i, bits, from, err));
    }
    return ULNA_OK;
}

/* Kernels may read ULNA_SLACK bytes past the end, which is harmless within the same page. A BOOL must be 0
 * or 1. */
bool ulna_array_can_stand_in(const ulna_array *array, ulna_type type)
{
    enum { SMALLEST_PAGE = 4096 };
    const uintptr_t start = (uintptr_t)array->data.at, last = start + array->data.size - 1;
    return array->is_lent && array->data.size && array->datatype == ulna_datatype_of(type) &&
           type != ULNA_BOOL && start % array->datatype->size == 0 &&
           last % SMALLEST_PAGE + ULNA_SLACK < SMALLEST_PAGE;
}
