#include "engine/import/lower/stored.h"

#include <inttypes.h>
#include <string.h>

#include "engine/graph/element.h"
#include "engine/import/lower/formulas.h"

const ulna_stored_type *emit_stored_type(ulna_emitter *e, const ulna_stored_type *table, size_t count,
                                         int64_t number)
{
    static const ulna_stored_type dummy = {"", ULNA_STORED_AS_IS, ULNA_FLOAT32, 32};
    if (number < 0 || (uint64_t)number >= count || !table[number].name)
        emit_unsupported(e, "tensors of type %" PRId64, number);
    else if (table[number].kind == ULNA_STORED_UNREADABLE)
        emit_unsupported(e, "tensors of type %s", table[number].name);
    else
        return &table[number];
    return &dummy;
}

void emit_append_axis(ulna_emitter *e, ulna_shape *shape, int64_t length)
{
    if (shape->rank < ULNA_MAX_RANK)
        shape->dims[shape->rank++] = length < 0 ? ULNA_FREE_AXIS : length;
    else
        emit_fail(e, ULNA_TOO_LARGE, "a tensor has more than the limit of %d axes", ULNA_MAX_RANK);
}

ulna_tensor *emit_cast_to_stored(ulna_emitter *e, ulna_tensor *x, const ulna_stored_type *stored)
{
    if (stored->bits < 8)
        return emit_unsupported(e, "to %s", stored->name);
    x = emit_cast(e, stored->kind == ULNA_STORED_HALF ? emit_cast(e, x, ULNA_FLOAT16) : x, stored->type);
    return stored->kind == ULNA_STORED_BFLOAT16 ? emit_unary(e, ULNA_UNARY_ROUND_TO_BFLOAT16, x) : x;
}

ulna_tensor *emit_input(ulna_emitter *e, const char *name, const ulna_stored_type *stored,
                        const ulna_shape *declared)
{
    const ulna_type type = stored->kind == ULNA_STORED_HALF ? ULNA_FLOAT16 : stored->type;
    ulna_tensor *tensor = ulna_graph_tensor(e->graph, name, type);
    if (!tensor || !ulna_graph_add_input(e->graph, name, tensor, declared))
        return emit_dummy(e);
    emit_set_facts(e, tensor, (ulna_facts){*declared, false, stored});
    emit_begin_node(e, name);
    return emit_cast(e, tensor, stored->type);
}

uint64_t emit_stored_size(ulna_emitter *e, const ulna_stored_type *stored, const ulna_shape *shape)
{
    if (!emit_check_shape(e, shape, stored->type))
        return 0;
    return ((uint64_t)ulna_shape_span(shape, 0, shape->rank) * stored->bits + 7) / 8;
}

static ulna_tensor *make_room(ulna_emitter *e, const ulna_stored_type *stored, const ulna_shape *shape)
{
    ulna_tensor *tensor = emit_constant(e, stored->type, shape);
    emit_set_facts(e, tensor, (ulna_facts){*shape, true, stored});
    return tensor;
}

static void store(const ulna_stored_type *stored, ulna_tensor *tensor, size_t index, uint64_t bits)
{
    const unsigned spare = 64 - stored->bits;
    const size_t size = ulna_types[tensor->type].size;
    switch (stored->kind) {
    case ULNA_STORED_SIGNED:
        ulna_set_integer(tensor->type, tensor->data, index, (int64_t)(bits << spare) >> spare);
        break;
    case ULNA_STORED_UNSIGNED:
        ulna_set_integer(tensor->type, tensor->data, index, (int64_t)(bits << spare >> spare));
        break;
    case ULNA_STORED_HALF:
        ((float *)tensor->data)[index] = ulna_half_to_float((uint16_t)bits);
        break;
    case ULNA_STORED_BFLOAT16:
        ((float *)tensor->data)[index] = ulna_float_from_bits(bits << 16);
        break;
    default:
        memcpy((char *)tensor->data + index * size, &bits, size);
    }
}

ulna_tensor *emit_stored_bytes(ulna_emitter *e, const ulna_stored_type *stored, const ulna_shape *shape,
                               const uint8_t *bytes, size_t size)
{
    const uint64_t expected = emit_stored_size(e, stored, shape);
    if (size != expected)
        return emit_invalid(e, "it has %zu bytes of data, but %s %s takes %" PRIu64, size, stored->name,
                            ulna_shape_text(shape).text, expected);
    ulna_tensor *tensor = make_room(e, stored, shape);
    if (!tensor->data || !size)
        return tensor;
    if (stored->kind == ULNA_STORED_AS_IS) {
        memcpy(tensor->data, bytes, size);
        return tensor;
    }
    for (size_t i = 0, count = ulna_tensor_count(tensor); i < count; i++) {
        const uint64_t position = (uint64_t)i * stored->bits;
        uint64_t bits = 0;
        memcpy(&bits, bytes + position / 8, ulna_divide_up(stored->bits, 8));
        store(stored, tensor, i, bits >> position % 8);
    }
    return tensor;
}

ulna_tensor *emit_stored_list(ulna_emitter *e, const ulna_stored_type *stored, const ulna_shape *shape,
                              ulna_proto_list list, bool may_be_short)
{
    const size_t given = ulna_proto_list_count(list), per_entry = stored->bits == 4 ? 2 : 1;
    const uint64_t expected = emit_stored_size(e, stored, shape) / ulna_divide_up(stored->bits, 8);
    if (given > expected || (given < expected && !may_be_short))
        return emit_invalid(e, "it lists %zu values, but %s %s takes %" PRIu64, given, stored->name,
                            ulna_shape_text(shape).text, expected);
    ulna_tensor *tensor = make_room(e, stored, shape);
    uint64_t bits = 0;
    for (size_t i = 0, count = tensor->data ? ulna_tensor_count(tensor) : 0; i < count; i++) {
        if (i % per_entry)
            bits >>= stored->bits;
        else if (i / per_entry < given)
            ulna_proto_list_next(&list, &bits);
        store(stored, tensor, i, bits);
    }
    return tensor;
}

ulna_tensor *emit_list(ulna_emitter *e, ulna_proto_list list)
{
    static const ulna_stored_type integers = {"INT64", ULNA_STORED_AS_IS, ULNA_INT64, 64},
                                  floats = {"FP32", ULNA_STORED_AS_IS, ULNA_FLOAT32, 32};
    const ulna_shape shape = {1, {(int64_t)ulna_proto_list_count(list)}};
    return emit_stored_list(e, list.wire == ULNA_WIRE_FIXED32 ? &floats : &integers, &shape, list, false);
}

int emit_read_list(ulna_emitter *e, ulna_proto_list list, const char *name, int32_t *values, int capacity)
{
    int count = 0;
    for (uint64_t bits; ulna_proto_list_next(&list, &bits); count++) {
        if (count == capacity) {
            emit_unsupported(e, "more than %d values in '%s'", capacity, name);
            break;
        }
        values[count] = emit_int32(e, (int64_t)bits);
    }
    return count;
}
