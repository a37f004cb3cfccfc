#include "engine/import/protobuf/protobuf.h"

#include <string.h>

#include "engine/graph/element.h"

static bool damaged(const ulna_proto *message, const char *cause)
{
    ulna_reader_fail(message->reader, ULNA_INVALID, "the file is damaged or cut short: %s", cause);
    return false;
}

static bool take_bytes(ulna_proto *rest, uint64_t size, const uint8_t **bytes)
{
    if (size > rest->size)
        return damaged(rest, "a field runs past the end of its message");
    *bytes = rest->bytes;
    rest->bytes += size;
    rest->size -= (size_t)size;
    return true;
}

static bool take_varint(ulna_proto *rest, uint64_t *bits)
{
    *bits = 0;
    const uint8_t *byte;
    for (int shift = 0; shift < 64 && take_bytes(rest, 1, &byte); shift += 7) {
        *bits |= (uint64_t)(*byte & 0x7f) << shift;
        if (*byte < 0x80)
            return true;
    }
    return damaged(rest, "a number has more than 64 bits");
}

static bool take_number(ulna_proto *rest, ulna_wire wire, uint64_t *bits)
{
    if (wire == ULNA_WIRE_VARINT)
        return take_varint(rest, bits);
    if (wire != ULNA_WIRE_FIXED32 && wire != ULNA_WIRE_FIXED64)
        return damaged(rest, "a field has an unknown wire type");
    const size_t size = wire == ULNA_WIRE_FIXED32 ? 4 : 8;
    const uint8_t *bytes;
    if (!take_bytes(rest, size, &bytes))
        return false;
    *bits = 0;
    memcpy(bits, bytes, size);
    return true;
}

static bool has_wire(const ulna_proto *field, ulna_wire wire)
{
    return field->present && (field->wire == wire || damaged(field, "a field has the wrong wire type"));
}

ulna_proto ulna_proto_open(ulna_reader *reader, const uint8_t *bytes, size_t size)
{
    return (ulna_proto){reader, true, ULNA_WIRE_BYTES, .bytes = bytes, .size = size};
}

bool ulna_proto_next(ulna_proto *rest, uint32_t number, ulna_proto *field)
{
    if (!has_wire(rest, ULNA_WIRE_BYTES))
        return false;
    if (rest->depth >= ULNA_PROTO_MAX_DEPTH)
        ulna_reader_fail(rest->reader, ULNA_TOO_LARGE, "its messages nest past the limit of %d levels",
                         ULNA_PROTO_MAX_DEPTH);
    uint64_t tag;
    while (rest->size && !rest->reader->status && take_varint(rest, &tag)) {
        ulna_proto next = {rest->reader, true, (ulna_wire)(tag & 7), rest->depth + 1};
        if (tag >> 3 == 0)
            return damaged(rest, "a field has the number 0");
        if (next.wire == ULNA_WIRE_BYTES) {
            uint64_t size;
            if (!take_varint(rest, &size) || !take_bytes(rest, size, &next.bytes))
                return false;
            next.size = (size_t)size;
        } else if (!take_number(rest, next.wire, &next.bits)) {
            return false;
        }
        if (tag >> 3 == number) {
            *field = next;
            return true;
        }
    }
    return false;
}

size_t ulna_proto_count(ulna_proto message, uint32_t number)
{
    size_t count = 0;
    for (ulna_proto field; ulna_proto_next(&message, number, &field);)
        count++;
    return count;
}

ulna_proto ulna_proto_get(ulna_proto message, uint32_t number)
{
    ulna_proto last = {message.reader};
    for (ulna_proto field; ulna_proto_next(&message, number, &field);)
        last = field;
    return last;
}

int64_t ulna_proto_integer(ulna_proto message, uint32_t number, int64_t otherwise)
{
    const ulna_proto field = ulna_proto_get(message, number);
    return has_wire(&field, ULNA_WIRE_VARINT) ? (int64_t)field.bits : otherwise;
}

float ulna_proto_float(ulna_proto message, uint32_t number, float otherwise)
{
    const ulna_proto field = ulna_proto_get(message, number);
    return has_wire(&field, ULNA_WIRE_FIXED32) ? ulna_float_from_bits(field.bits) : otherwise;
}

const char *ulna_proto_as_text(ulna_proto field)
{
    if (!has_wire(&field, ULNA_WIRE_BYTES) || !field.size)
        return "";
    char *text = ulna_reader_new(field.reader, char, field.size + 1);
    return text ? memcpy(text, field.bytes, field.size) : "";
}

const char *ulna_proto_text(ulna_proto message, uint32_t number)
{
    return ulna_proto_as_text(ulna_proto_get(message, number));
}

ulna_proto ulna_proto_find(ulna_proto message, uint32_t number, const char *key)
{
    const size_t length = strlen(key);
    ulna_proto last = {message.reader};
    for (ulna_proto entry; ulna_proto_next(&message, number, &entry);) {
        const ulna_proto name = ulna_proto_get(entry, 1);
        if (name.bytes && name.size == length && memcmp(name.bytes, key, length) == 0)
            last = entry;
    }
    return last;
}

bool ulna_proto_list_next(ulna_proto_list *list, uint64_t *bits)
{
    while (!list->packed.size) {
        if (!ulna_proto_next(&list->rest, list->number, &list->packed))
            return false;
        if (list->packed.wire != ULNA_WIRE_BYTES) {
            *bits = list->packed.bits;
            return has_wire(&list->packed, list->wire);
        }
    }
    return take_number(&list->packed, list->wire, bits);
}

size_t ulna_proto_list_count(ulna_proto_list list)
{
    size_t count = 0;
    for (uint64_t bits; ulna_proto_list_next(&list, &bits);)
        count++;
    return count;
}
