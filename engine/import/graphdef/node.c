#include "engine/import/graphdef/node.h"

#include <inttypes.h>

bool graphdef_outputs(graphdef_node *n, int64_t count, const ulna_tensor *like)
{
    if (count < 1 || count > ULNA_ANY_COUNT) {
        emit_invalid(n->e, "it has %" PRId64 " outputs, expected 1 to %d", count, ULNA_ANY_COUNT);
        return false;
    }
    /* A few bytes of the file can ask for them all. */
    ulna_reader_reserve(n->e->reader, (uint64_t)count * (sizeof(ulna_tensor) + 2 * sizeof(ulna_facts)));
    n->out = ulna_reader_new(n->e->reader, ulna_tensor *, (size_t)count);
    n->output_count = n->out ? (size_t)count : 0;
    for (size_t i = 0; i < n->output_count; i++)
        n->out[i] = emit_tensor(n->e, like);
    return n->output_count && !emit_failed(n->e);
}

void graphdef_check_known(const graphdef_node *n)
{
    static const char types_and_counts[] =
        "DstT Index N SrcT T TI T_threshold Ta Taxis Tb Tblock_shape Tcrops Tdim Tidx Tindices Tk Tlen "
        "Tmultiples Tout Tpaddings Tparams Tperm Tshape U dtype index_type out_type output_type";
    for (ulna_proto rest = n->proto, attribute; ulna_proto_next(&rest, NODE_ATTRIBUTE, &attribute);) {
        const char *name = ulna_proto_text(attribute, ENTRY_KEY);
        const bool is_annotation = name[0] == '_'; /* TensorFlow's own notes, such as _output_shapes */
        if (!is_annotation && !ulna_name_is_listed(types_and_counts, name) &&
            !ulna_name_is_listed(n->row->attributes, name))
            emit_unsupported(n->e, "unknown attribute '%.60s'", name);
    }
    /* The layers fail on an index out of range, so they cannot IGNORE it. */
    if (ulna_name_is_listed(n->row->attributes, "bad_indices_policy"))
        graphdef_choice(n, "bad_indices_policy", EMIT_WORDS("DEFAULT", "ERROR"));
}

ulna_proto graphdef_attribute(const graphdef_node *n, const char *name)
{
    return ulna_proto_get(ulna_proto_find(n->proto, NODE_ATTRIBUTE, name), ENTRY_VALUE);
}

int32_t graphdef_int(const graphdef_node *n, const char *name, int32_t otherwise)
{
    return emit_int32(n->e, ulna_proto_integer(graphdef_attribute(n, name), VALUE_INTEGER, otherwise));
}

float graphdef_float(const graphdef_node *n, const char *name, float otherwise)
{
    return ulna_proto_float(graphdef_attribute(n, name), VALUE_FLOAT, otherwise);
}

bool graphdef_bool(const graphdef_node *n, const char *name, bool otherwise)
{
    return ulna_proto_integer(graphdef_attribute(n, name), VALUE_BOOL, otherwise);
}

int graphdef_choice(const graphdef_node *n, const char *name, const char *const *words)
{
    return emit_choose(n->e, name, ulna_proto_text(graphdef_attribute(n, name), VALUE_TEXT), words);
}

ulna_proto_list graphdef_ints(const graphdef_node *n, const char *name)
{
    return (ulna_proto_list){ulna_proto_get(graphdef_attribute(n, name), VALUE_LIST), VALUE_INTEGER};
}

static const ulna_stored_type *type_numbered(ulna_emitter *e, int64_t number)
{
    static const ulna_stored_type types[] = {
        [1] = {"float32", ULNA_STORED_AS_IS, ULNA_FLOAT32, 32, TENSOR_FLOATS, ULNA_WIRE_FIXED32},
        [2] = {"float64", ULNA_STORED_AS_IS, ULNA_FLOAT64, 64, TENSOR_DOUBLES, ULNA_WIRE_FIXED64},
        [3] = {"int32", ULNA_STORED_AS_IS, ULNA_INT32, 32, TENSOR_INT32S},
        [4] = {"uint8", ULNA_STORED_AS_IS, ULNA_UINT8, 8, TENSOR_INT32S},
        [5] = {"int16", ULNA_STORED_AS_IS, ULNA_INT16, 16, TENSOR_INT32S},
        [6] = {"int8", ULNA_STORED_AS_IS, ULNA_INT8, 8, TENSOR_INT32S},
        [7] = {"string"},
        [8] = {"complex64"},
        [9] = {"int64", ULNA_STORED_AS_IS, ULNA_INT64, 64, TENSOR_INT64S},
        [10] = {"bool", ULNA_STORED_UNSIGNED, ULNA_BOOL, 8, TENSOR_BOOLS},
        [11] = {"qint8", ULNA_STORED_AS_IS, ULNA_INT8, 8, TENSOR_INT32S},
        [12] = {"quint8", ULNA_STORED_AS_IS, ULNA_UINT8, 8, TENSOR_INT32S},
        [14] = {"bfloat16", ULNA_STORED_BFLOAT16, ULNA_FLOAT32, 16, TENSOR_HALVES},
        [17] = {"uint16", ULNA_STORED_AS_IS, ULNA_UINT16, 16, TENSOR_INT32S},
        [19] = {"float16", ULNA_STORED_AS_IS, ULNA_FLOAT16, 16, TENSOR_HALVES},
        [20] = {"resource (freeze the graph)"},
        [21] = {"variant"},
        [22] = {"uint32", ULNA_STORED_AS_IS, ULNA_UINT32, 32, TENSOR_UINT32S},
        [23] = {"uint64"},
    };
    return emit_stored_type(e, types, ULNA_COUNT(types), number);
}

const ulna_stored_type *graphdef_type(const graphdef_node *n, const char *name, int otherwise)
{
    return type_numbered(n->e, ulna_proto_integer(graphdef_attribute(n, name), VALUE_TYPE, otherwise));
}

ulna_shape graphdef_shape(ulna_emitter *e, ulna_proto shape)
{
    if (ulna_proto_integer(shape, SHAPE_IS_UNKNOWN, 0))
        return ULNA_UNKNOWN_SHAPE;
    ulna_shape known = {0};
    for (ulna_proto axis; ulna_proto_next(&shape, SHAPE_AXIS, &axis);)
        emit_append_axis(e, &known, ulna_proto_integer(axis, AXIS_LENGTH, 0));
    return known;
}

ulna_tensor *graphdef_tensor(ulna_emitter *e, ulna_proto tensor)
{
    const ulna_stored_type *stored = type_numbered(e, ulna_proto_integer(tensor, TENSOR_TYPE, 0));
    const ulna_shape shape = graphdef_shape(e, ulna_proto_get(tensor, TENSOR_SHAPE));
    const ulna_proto content = ulna_proto_get(tensor, TENSOR_BYTES);
    const ulna_proto_list list = {tensor, stored->list_field, stored->list_wire};
    return content.size ? emit_stored_bytes(e, stored, &shape, content.bytes, content.size)
                        : emit_stored_list(e, stored, &shape, list, true);
}

double graphdef_number(const graphdef_node *n, size_t input)
{
    double value = 0;
    if (!emit_scalar_value(n->in[input], &value))
        emit_unsupported(n->e, "input %zu is not one constant number", input);
    return value;
}

int32_t graphdef_axis(const graphdef_node *n, size_t input)
{
    const double axis = graphdef_number(n, input);
    if (fabs(axis) <= ULNA_MAX_RANK)
        return (int32_t)axis;
    emit_invalid(n->e, "axis %g is out of range", axis);
    return 0;
}
