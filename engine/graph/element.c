#include "engine/graph/element.h"

#include <math.h>
#include <string.h>

#include "engine/graph/quantize.h"

enum { HALF_SIGN = 0x8000, HALF_INFINITY = 0x7c00, HALF_NAN = 0x7e00, HALF_MIN_NORMAL = 0x400 };

float ulna_float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

float ulna_half_to_float(uint16_t half)
{
    const uint32_t magnitude = half & ~HALF_SIGN;
    const uint32_t rebias = magnitude >= HALF_INFINITY ? 224U << 23 : 112U << 23;
    const float value = magnitude >= HALF_MIN_NORMAL ? ulna_float_from_bits((magnitude << 13) + rebias)
                                                     : (float)magnitude * 0x1p-24F;
    return half & HALF_SIGN ? -value : value;
}

uint16_t ulna_float_to_half(float value)
{
    const unsigned sign = signbit(value) ? HALF_SIGN : 0;
    const float magnitude = fabsf(value);
    if (isnan(value))
        return (uint16_t)(sign | HALF_NAN);
    if (magnitude >= 65520)
        return (uint16_t)(sign | HALF_INFINITY);
    if (magnitude < 0x1p-14F)
        return (uint16_t)(sign | (unsigned)lrintf(magnitude * 0x1p24F));
    uint32_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    bits += 0xfff + (bits >> 13 & 1);
    return (uint16_t)(sign | (bits - (112U << 23)) >> 13);
}

/* A bfloat16 is the upper half of an FP32. */
float ulna_round_to_bfloat16(float value)
{
    if (isnan(value))
        return value;
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return ulna_float_from_bits((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
}

static int64_t saturate(double value, ulna_type type)
{
    const ulna_type_info *info = &ulna_types[type];
    if (isnan(value))
        return 0;
    return value <= (double)info->min ? info->min : value >= (double)info->max ? info->max : (int64_t)value;
}

static double get_float(ulna_type type, const void *data, size_t index)
{
    if (type == ULNA_FLOAT64)
        return ((const double *)data)[index];
    return type == ULNA_FLOAT16 ? ulna_half_to_float(((const uint16_t *)data)[index])
                                : ((const float *)data)[index];
}

static void set_float(ulna_type type, void *data, size_t index, double value)
{
    if (type == ULNA_FLOAT64)
        ((double *)data)[index] = value;
    else if (type == ULNA_FLOAT16)
        ((uint16_t *)data)[index] = ulna_float_to_half((float)value);
    else
        ((float *)data)[index] = (float)value;
}

int64_t ulna_get_integer(ulna_type type, const void *data, size_t index)
{
    switch (type) {
    case ULNA_INT8:
        return ((const int8_t *)data)[index];
    case ULNA_UINT8:
        return ((const uint8_t *)data)[index];
    case ULNA_BOOL:
        return ((const uint8_t *)data)[index] != 0;
    case ULNA_INT16:
        return ((const int16_t *)data)[index];
    case ULNA_UINT16:
        return ((const uint16_t *)data)[index];
    case ULNA_INT32:
        return ((const int32_t *)data)[index];
    case ULNA_UINT32:
        return ((const uint32_t *)data)[index];
    case ULNA_INT64:
        return ((const int64_t *)data)[index];
    default:
        return saturate(get_float(type, data, index), ULNA_INT64);
    }
}

double ulna_get_number(ulna_type type, const void *data, size_t index)
{
    return ulna_types[type].is_float ? get_float(type, data, index)
                                     : (double)ulna_get_integer(type, data, index);
}

void ulna_set_integer(ulna_type type, void *data, size_t index, int64_t value)
{
    switch (type) {
    case ULNA_INT8:
    case ULNA_UINT8:
        ((uint8_t *)data)[index] = (uint8_t)value;
        break;
    case ULNA_BOOL:
        ((uint8_t *)data)[index] = value != 0;
        break;
    case ULNA_INT16:
    case ULNA_UINT16:
        ((uint16_t *)data)[index] = (uint16_t)value;
        break;
    case ULNA_INT32:
    case ULNA_UINT32:
        ((uint32_t *)data)[index] = (uint32_t)value;
        break;
    case ULNA_INT64:
        ((int64_t *)data)[index] = value;
        break;
    case ULNA_FLOAT64:
        ((double *)data)[index] = (double)value;
        break;
    default:
        set_float(type, data, index, (float)value);
    }
}

void ulna_set_number(ulna_type type, void *data, size_t index, double value)
{
    if (ulna_types[type].is_float)
        set_float(type, data, index, value);
    else
        ulna_set_integer(type, data, index, type == ULNA_BOOL ? value != 0 : saturate(value, type));
}

static int channel_of(const ulna_tensor *tensor, size_t index)
{
    const ulna_quant *quant = &tensor->quant;
    if (!quant->channels)
        return 0;
    return (int)(index / ulna_shape_span(&tensor->shape, quant->axis + 1, tensor->shape.rank) %
                 (size_t)quant->channels);
}

float ulna_get_real(const ulna_tensor *tensor, const void *data, size_t index)
{
    if (!ulna_is_quantized(tensor))
        return (float)ulna_get_number(tensor->type, data, index);
    const int channel = channel_of(tensor, index);
    const double steps = ulna_get_number(tensor->type, data, index) - ulna_zero_point_of(tensor, channel);
    return (float)steps * ulna_scale_of(tensor, channel);
}

void ulna_set_real(const ulna_tensor *tensor, void *data, size_t index, float value)
{
    double stored = value;
    if (ulna_is_quantized(tensor)) {
        const int channel = channel_of(tensor, index);
        const float steps = isnan(value) ? 0 : rintf(value / ulna_scale_of(tensor, channel));
        stored = (double)steps + ulna_zero_point_of(tensor, channel);
    }
    ulna_set_number(tensor->type, data, index, stored);
}

double ulna_get_double(const ulna_tensor *tensor, const void *data, size_t index)
{
    return tensor->type == ULNA_FLOAT64 ? ((const double *)data)[index] : ulna_get_real(tensor, data, index);
}

void ulna_set_double(const ulna_tensor *tensor, void *data, size_t index, double value)
{
    if (tensor->type == ULNA_FLOAT64)
        ((double *)data)[index] = value;
    else
        ulna_set_real(tensor, data, index, (float)value);
}
