#include "engine/import/tflite/flatbuffer.h"

#include <string.h>

#include "engine/graph/element.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "model files are little-endian");

enum { READS_OF_EACH_BYTE = 16 };

flat_buffer flat_open(const uint8_t *bytes, size_t size)
{
    return (flat_buffer){bytes, size, READS_OF_EACH_BYTE * (uint64_t)size + (1 << 20), false};
}

static bool in_bounds(flat_buffer *buffer, uint64_t offset, uint64_t size)
{
    const bool inside = offset <= buffer->size && size <= buffer->size - offset;
    buffer->damaged |= !inside;
    return inside;
}

static uint64_t load(flat_buffer *buffer, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    if (in_bounds(buffer, offset, size))
        memcpy(&value, buffer->bytes + offset, size);
    return value;
}

static uint64_t follow(flat_buffer *buffer, uint64_t offset)
{
    return offset + load(buffer, offset, 4);
}

flat_table flat_root(flat_buffer *buffer)
{
    return (flat_table){buffer, follow(buffer, 0)};
}

flat_vector flat_span(flat_buffer *buffer, uint64_t offset, uint64_t size)
{
    if (in_bounds(buffer, offset, size))
        buffer->read_budget -= size < buffer->read_budget ? size : buffer->read_budget;
    buffer->damaged |= buffer->read_budget == 0;
    if (buffer->damaged)
        return (flat_vector){buffer, NULL, 0, 1};
    return (flat_vector){buffer, buffer->bytes + offset, (size_t)size, 1};
}

/* A table starts with the distance back to its vtable: two sizes, then the fields' offsets within the table.
 */
static uint64_t vtable_of(flat_table table)
{
    return table.at - (uint64_t)(int64_t)(int32_t)load(table.buffer, table.at, 4);
}

/* Where a field lies, or 0. */
static uint64_t locate(flat_table table, int field)
{
    if (!table.buffer || !in_bounds(table.buffer, table.at, 4))
        return 0;
    const uint64_t vtable = vtable_of(table);
    const uint64_t entry = 4 + 2 * (uint64_t)field;
    if (entry + 2 > load(table.buffer, vtable, 2))
        return 0;
    const uint64_t place = load(table.buffer, vtable + entry, 2);
    return place ? table.at + place : 0;
}

int flat_last_field(flat_table table)
{
    if (!table.buffer)
        return -1;
    const uint64_t vtable = vtable_of(table);
    const flat_vector entries = flat_span(table.buffer, vtable, load(table.buffer, vtable, 2));
    int field = (int)(entries.count / 2) - 3;
    while (field >= 0 && !locate(table, field))
        field--;
    return field < 0 ? -1 : field;
}

static uint64_t scalar(flat_table table, int field, size_t size, uint64_t absent)
{
    const uint64_t at = locate(table, field);
    return at ? load(table.buffer, at, size) : absent;
}

uint8_t flat_byte(flat_table table, int field, uint8_t absent)
{
    return (uint8_t)scalar(table, field, 1, absent);
}

int32_t flat_int(flat_table table, int field, int32_t absent)
{
    return (int32_t)scalar(table, field, 4, (uint32_t)absent);
}

uint64_t flat_long(flat_table table, int field)
{
    return scalar(table, field, 8, 0);
}

float flat_float(flat_table table, int field)
{
    return ulna_float_from_bits((uint32_t)scalar(table, field, 4, 0));
}

flat_table flat_child(flat_table table, int field)
{
    const uint64_t at = locate(table, field);
    return at ? (flat_table){table.buffer, follow(table.buffer, at)} : (flat_table){0};
}

flat_vector flat_list(flat_table table, int field, size_t item_size)
{
    const flat_table list = flat_child(table, field);
    if (!list.buffer)
        return (flat_vector){table.buffer, NULL, 0, item_size};
    const flat_vector span = flat_span(list.buffer, list.at + 4, load(list.buffer, list.at, 4) * item_size);
    return (flat_vector){list.buffer, span.items, span.count / item_size, item_size};
}

const char *flat_text(flat_table table, int field)
{
    const flat_vector text = flat_list(table, field, 1);
    if (!text.items)
        return "";
    const size_t end = (size_t)(text.items - text.buffer->bytes) + text.count;
    if (end < text.buffer->size && text.items[text.count] == '\0')
        return (const char *)text.items;
    text.buffer->damaged = true;
    return "";
}

static bool has_item(flat_vector vector, size_t index)
{
    if (index >= vector.count && vector.buffer)
        vector.buffer->damaged = true;
    return index < vector.count;
}

int64_t flat_integer_at(flat_vector vector, size_t index)
{
    int64_t value = 0;
    if (has_item(vector, index))
        memcpy(&value, vector.items + index * vector.item_size, vector.item_size);
    return vector.item_size == 4 ? (int32_t)value : value;
}

float flat_float_at(flat_vector vector, size_t index)
{
    return ulna_float_from_bits((uint32_t)flat_integer_at(vector, index));
}

flat_table flat_table_at(flat_vector vector, size_t index)
{
    if (!has_item(vector, index))
        return (flat_table){0};
    return (flat_table){vector.buffer,
                        follow(vector.buffer, (uint64_t)(vector.items - vector.buffer->bytes) + 4 * index)};
}
