#include "engine/import/tflite/flexbuffer.h"

#include <math.h>
#include <string.h>

#include "engine/base/util.h"

enum {
    FLEX_INT = 1,
    FLEX_UINT = 2,
    FLEX_FLOAT = 3,
    FLEX_KEY = 4,
    FLEX_STRING = 5,
    FLEX_MAP = 9,
    FLEX_VECTOR = 10,
    FLEX_VECTOR_OF_INT = 11,
    FLEX_VECTOR_OF_KEY = 14,
    FLEX_VECTOR_OF_TWO_INTS = 16, /* then uints and floats, then the same in threes and in fours */
    FLEX_VECTOR_OF_FOUR_FLOATS = 24,
    FLEX_BOOL = 26,
};

static bool in_bounds(flex_value in, uint64_t at, uint64_t size)
{
    return at <= in.size && size <= in.size - at;
}

static uint64_t load(flex_value in, uint64_t at, size_t width)
{
    uint64_t value = 0;
    if (width && width <= sizeof value && in_bounds(in, at, width))
        memcpy(&value, in.bytes + at, width);
    return value;
}

static uint64_t target_of(flex_value value)
{
    return value.at - load(value, value.at, value.width);
}

/* `packed` has the type above two bits for the inner width. */
static flex_value value_at(flex_value in, uint64_t at, uint64_t width, uint64_t packed)
{
    if (width == 0 || width > 8 || !in_bounds(in, at, width))
        return (flex_value){0};
    return (flex_value){
        in.bytes, in.size, at, (uint8_t)width, (uint8_t)(packed >> 2), (uint8_t)(1 << (packed & 3))};
}

flex_value flex_root(const uint8_t *bytes, size_t size)
{
    const flex_value whole = {bytes, size};
    const uint64_t end = size, width = load(whole, end - 1, 1);
    return value_at(whole, end - 2 - width, width, load(whole, end - 2, 1));
}

flex_value flex_item(flex_value vector, size_t index)
{
    const uint64_t start = target_of(vector), width = vector.inner_width;
    uint64_t count = load(vector, start - width, width), packed = 0;
    if (vector.type == FLEX_MAP || vector.type == FLEX_VECTOR) {
        packed = load(vector, start + count * width + index, 1);
    } else if (vector.type >= FLEX_VECTOR_OF_INT && vector.type <= FLEX_VECTOR_OF_KEY) {
        packed = (uint64_t)(FLEX_INT + vector.type - FLEX_VECTOR_OF_INT) << 2;
    } else if (vector.type >= FLEX_VECTOR_OF_TWO_INTS && vector.type <= FLEX_VECTOR_OF_FOUR_FLOATS) {
        count = 2 + (vector.type - FLEX_VECTOR_OF_TWO_INTS) / 3;
        packed = (uint64_t)(FLEX_INT + (vector.type - FLEX_VECTOR_OF_TWO_INTS) % 3) << 2;
    }
    return index < count ? value_at(vector, start + index * width, width, packed) : (flex_value){0};
}

bool flex_is_text(flex_value value, const char *text)
{
    const uint64_t start = target_of(value);
    const size_t size = strlen(text) + 1;
    return (value.type == FLEX_KEY || value.type == FLEX_STRING) && in_bounds(value, start, size) &&
           memcmp(value.bytes + start, text, size) == 0;
}

static flex_value keys_of(flex_value map)
{
    if (map.type != FLEX_MAP)
        return (flex_value){0};
    /* Before a map's values lie the way to its keys, their width, and their number. */
    const uint64_t start = target_of(map), width = map.inner_width;
    flex_value keys = value_at(map, start - 3 * width, width, FLEX_VECTOR_OF_KEY << 2);
    keys.inner_width = (uint8_t)load(map, start - 2 * width, width);
    return keys;
}

const char *flex_key(flex_value map, size_t index)
{
    enum { LONGEST_KEY = 256 }; /* keeps the search for its end short */
    const flex_value key = flex_item(keys_of(map), index);
    const uint64_t start = target_of(key);
    if (key.type != FLEX_KEY || !in_bounds(key, start, 1))
        return NULL;
    const uint8_t *text = key.bytes + start;
    return memchr(text, 0, ULNA_MIN((size_t)(key.size - start), (size_t)LONGEST_KEY)) ? (const char *)text
                                                                                      : NULL;
}

flex_value flex_member(flex_value map, const char *key)
{
    const flex_value keys = keys_of(map);
    for (size_t i = 0; flex_item(keys, i).type; i++)
        if (flex_is_text(flex_item(keys, i), key))
            return flex_item(map, i);
    return (flex_value){0};
}

static double number(flex_value value, double absent)
{
    const union {
        uint64_t bits;
        float narrow;
        double wide;
    } stored = {load(value, value.at, value.width)};
    const int spare_bits = 64 - 8 * value.width;
    switch (value.type) {
    case FLEX_INT:
        return (double)((int64_t)(stored.bits << spare_bits) >> spare_bits);
    case FLEX_UINT:
    case FLEX_BOOL:
        return (double)stored.bits;
    case FLEX_FLOAT:
        return value.width == 4 ? stored.narrow : value.width == 8 ? stored.wide : absent;
    default:
        return absent;
    }
}

int32_t flex_integer(flex_value value, int32_t absent)
{
    return (int32_t)fmax(INT32_MIN, fmin(number(value, absent), INT32_MAX));
}

float flex_float(flex_value value)
{
    return (float)number(value, 0);
}
