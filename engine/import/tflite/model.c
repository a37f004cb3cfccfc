#include "engine/import/tflite/model.h"

#include <float.h>
#include <string.h>

#include "engine/base/util.h"

enum { MAX_PARTS = 1 << 20, MAX_PARTS_PER_BYTE = 4, PART_BYTES = 256 };

/* By the schema's TensorType. Integers of a few `bits` are packed, and are widened when they are constants.
 */
static const struct {
    const char *unsupported_kind;
    ulna_type type;
    int bits;
} file_types[] = {
    {NULL, ULNA_FLOAT32},
    {NULL, ULNA_FLOAT16},
    {NULL, ULNA_INT32},
    {NULL, ULNA_UINT8},
    {NULL, ULNA_INT64},
    {"STRING"},
    {NULL, ULNA_BOOL},
    {NULL, ULNA_INT16},
    {NULL, ULNA_COMPLEX64},
    {NULL, ULNA_INT8},
    {NULL, ULNA_FLOAT64},
    {"COMPLEX128"},
    {"UINT64"},
    {"RESOURCE"},
    {"VARIANT"},
    {NULL, ULNA_UINT32},
    {NULL, ULNA_UINT16},
    {"INT4", ULNA_INT8, 4},
    {"BFLOAT16"},
    {"INT2", ULNA_INT8, 2},
    {"UINT4", ULNA_UINT8, 4},
    {"FLOAT8"},
    {"FLOAT8"},
};

ulna_status tflite_count_parts(tflite_model *model, size_t count)
{
    if (count > MAX_PARTS - model->parts)
        return ulna_fail(model->err, ULNA_TOO_LARGE,
                         "the model has more than %d tensors, operators and operands", MAX_PARTS);
    model->parts += count;
    if (model->parts / MAX_PARTS_PER_BYTE > model->file.size)
        return ulna_fail(
            model->err, ULNA_TOO_LARGE,
            "subgraphs unfold to more than %d tensors, operators and operands for each byte of the file",
            MAX_PARTS_PER_BYTE);
    return ULNA_OK;
}

ulna_status tflite_open_scope(tflite_model *model, int32_t subgraph, ulna_graph *graph, tflite_scope *scope)
{
    if ((uint32_t)subgraph >= model->subgraphs.count)
        return ulna_fail(model->err, ULNA_INVALID, "there is no subgraph %d", subgraph);
    *scope = (tflite_scope){model, graph, .table = flat_table_at(model->subgraphs, (size_t)subgraph)};
    scope->tensor_tables = flat_words(scope->table, SUBGRAPH_TENSORS);
    ULNA_TRY(tflite_count_parts(model, scope->tensor_tables.count));
    scope->tensors = ulna_region_new(&model->scratch, tflite_tensor, scope->tensor_tables.count);
    return scope->tensors ? ULNA_OK : ulna_no_memory(model->err);
}

flat_vector tflite_buffer_bytes(tflite_model *model, size_t buffer)
{
    const flat_table table = flat_table_at(model->buffers, buffer);
    const uint64_t offset = flat_long(table, BUFFER_OFFSET); /* past the FlatBuffer; 1 is a placeholder */
    return offset > 1 ? flat_span(&model->file, offset, flat_long(table, BUFFER_SIZE))
                      : flat_list(table, BUFFER_DATA, 1);
}

/* 0 is the empty buffer. */
static size_t buffer_of(const tflite_tensor *tensor)
{
    return (uint32_t)flat_int(tensor->table, TENSOR_BUFFER, 0);
}

static ulna_status describe_quantization(tflite_model *model, flat_table table, ulna_tensor *tensor)
{
    const flat_vector scales = flat_words(table, QUANTIZATION_SCALES);
    const flat_vector zero_points = flat_list(table, QUANTIZATION_ZERO_POINTS, sizeof(int64_t));
    if (scales.count == 0 || (scales.count == 1 && flat_float_at(scales, 0) == 0))
        return ULNA_OK;
    if (zero_points.count > 1 && zero_points.count != scales.count)
        return ulna_fail(model->err, ULNA_INVALID, "it has %zu scales but %zu zero points", scales.count,
                         zero_points.count);
    float *scale = ulna_region_new(&model->scratch, float, scales.count);
    int32_t *zero_point = ulna_region_new(&model->scratch, int32_t, scales.count);
    if (!scale || !zero_point)
        return ulna_no_memory(model->err);
    for (size_t i = 0; i < scales.count; i++) {
        const int64_t offset = zero_points.count ? flat_integer_at(zero_points, i % zero_points.count) : 0;
        if (offset < INT32_MIN || offset > INT32_MAX)
            return ulna_fail(model->err, ULNA_INVALID, "its zero point %lld is out of range",
                             (long long)offset);
        zero_point[i] = (int32_t)offset;
        scale[i] = flat_float_at(scales, i);
        if (scale[i] == 0) /* a channel that training left dead */
            scale[i] = FLT_MIN;
    }
    tensor->quant = (ulna_quant){scale[0], zero_point[0]};
    if (scales.count > 1) {
        /* Old converters gave a bias the axis of its weights. */
        const int axis = tensor->shape.rank == 1 ? 0 : flat_int(table, QUANTIZATION_AXIS, 0);
        tensor->quant = (ulna_quant){scale[0], zero_point[0], axis, (int)scales.count, scale, zero_point};
    }
    return ULNA_OK;
}

static ulna_status describe(tflite_model *model, tflite_tensor *tensor)
{
    ulna_tensor *described = &tensor->described;
    const uint8_t type = flat_byte(tensor->table, TENSOR_TYPE, 0);
    const flat_table quantization = flat_child(tensor->table, TENSOR_QUANTIZATION);
    const flat_vector dims = flat_words(tensor->table, TENSOR_SHAPE);
    described->name = flat_text(tensor->table, TENSOR_NAME);
    if (dims.count > ULNA_MAX_RANK)
        return ulna_fail(model->err, ULNA_UNSUPPORTED, "it has %zu axes, more than %d", dims.count,
                         ULNA_MAX_RANK);
    if (buffer_of(tensor) && buffer_of(tensor) >= model->buffers.count)
        return ulna_fail(model->err, ULNA_INVALID, "there is no buffer %zu", buffer_of(tensor));
    described->shape.rank = (int)dims.count;
    for (size_t i = 0; i < dims.count; i++)
        described->shape.dims[i] = flat_integer_at(dims, i);

    if (type >= ULNA_COUNT(file_types))
        return ulna_fail(model->err, ULNA_UNSUPPORTED, "its type %d is unknown", type);
    described->type = file_types[type].type;
    tensor->is_resource = type == TYPE_RESOURCE;
    tensor->unsupported_kind = file_types[type].unsupported_kind;
    if (file_types[type].bits && buffer_of(tensor) && tflite_buffer_bytes(model, buffer_of(tensor)).count)
        tensor->unsupported_kind = NULL;
    const uint8_t details = flat_byte(quantization, QUANTIZATION_DETAILS_TYPE, 0);
    if (details == DETAILS_OF_BLOCKS && type == TYPE_INT4 && !tensor->unsupported_kind &&
        !flat_child(tensor->table, TENSOR_SPARSITY).buffer)
        tensor->blocks = flat_child(quantization, QUANTIZATION_DETAILS);
    if (details)
        tensor->unsupported_kind = "block-quantized";
    if (flat_int(tensor->table, TENSOR_EXTERNAL_BUFFER, 0))
        tensor->unsupported_kind = "externally stored";
    if (tensor->unsupported_kind || ulna_types[described->type].is_float || described->type == ULNA_BOOL ||
        described->type == ULNA_COMPLEX64)
        return ULNA_OK;
    return describe_quantization(model, quantization, described);
}

static ulna_status name_tensor_in_error(tflite_model *model, const tflite_tensor *tensor, ulna_status status)
{
    return status ? ulna_fail_in(model->err, status, "tensor '%s'", tensor->described.name) : ULNA_OK;
}

ulna_status tflite_listed_tensor(tflite_scope *scope, flat_vector list, size_t index, tflite_tensor **tensor)
{
    return tflite_numbered_tensor(scope, flat_integer_at(list, index), tensor);
}

ulna_status tflite_numbered_tensor(tflite_scope *scope, int64_t number, tflite_tensor **tensor)
{
    if ((uint64_t)number >= scope->tensor_tables.count)
        return ulna_fail(scope->model->err, ULNA_INVALID, "there is no tensor %lld", (long long)number);
    *tensor = &scope->tensors[number];
    if ((*tensor)->table.buffer)
        return ULNA_OK;
    (*tensor)->table = flat_table_at(scope->tensor_tables, (size_t)number);
    ULNA_TRY(name_tensor_in_error(scope->model, *tensor, describe(scope->model, *tensor)));
    /* Its name and scales are copied at each use of its subgraph, so long ones count as several parts. */
    const ulna_tensor *described = &(*tensor)->described;
    const size_t scales = (size_t)described->quant.channels * (sizeof(float) + sizeof(int32_t));
    return tflite_count_parts(scope->model, (strlen(described->name) + scales) / PART_BYTES);
}

ulna_shape tflite_declared_shape(const tflite_tensor *tensor)
{
    const flat_vector signature = flat_words(tensor->table, TENSOR_SHAPE_SIGNATURE);
    ulna_shape shape = tensor->described.shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] < 0 ||
            (signature.count == (size_t)shape.rank && flat_integer_at(signature, (size_t)axis) < 0))
            shape.dims[axis] = ULNA_FREE_AXIS;
    return shape;
}

ulna_tensor *tflite_new_value(tflite_scope *scope, const tflite_tensor *tensor)
{
    /* Wide integers are indices, counts and biases: their scales take no part in the arithmetic. */
    const ulna_tensor *like = &tensor->described;
    if (like->type == ULNA_INT32 || like->type == ULNA_UINT32 || like->type == ULNA_INT64)
        return ulna_graph_tensor(scope->graph, like->name, like->type);
    return ulna_graph_tensor_like(scope->graph, like->name, like);
}

ulna_status tflite_make_constant(tflite_model *model, ulna_tensor *tensor, const ulna_shape *shape)
{
    if (!tensor)
        return ulna_no_memory(model->err);
    ULNA_TRY(ulna_shape_check(shape, tensor->type, model->err));
    tensor->shape = *shape;
    const size_t bytes = ulna_tensor_bytes(tensor);
    if (bytes > model->max_bytes - model->constant_bytes)
        return ulna_fail(model->err, ULNA_TOO_LARGE,
                         "the constants unpack to more than the limit of %zu bytes", model->max_bytes);
    model->constant_bytes += bytes;
    return ulna_tensor_create_blob(tensor) ? ULNA_OK : ulna_no_memory(model->err);
}

/* The lowest bits of a byte come first. */
static void widen(const uint8_t *packed, int bits, ulna_tensor *tensor)
{
    const size_t count = ulna_tensor_count(tensor), per_byte = (size_t)(8 / bits);
    const int sign = tensor->type == ULNA_INT8 ? 1 << (bits - 1) : 0;
    for (size_t i = 0; i < count; i++) {
        const int field = packed[i / per_byte] >> (i % per_byte * (size_t)bits) & ((1 << bits) - 1);
        ((uint8_t *)tensor->data)[i] = (uint8_t)((field ^ sign) - sign);
    }
}

static ulna_status unpack(tflite_model *model, const tflite_tensor *tensor, flat_vector bytes)
{
    const ulna_tensor *like = &tensor->described;
    const flat_table sparsity = flat_child(tensor->table, TENSOR_SPARSITY);
    const int bits = file_types[flat_byte(tensor->table, TENSOR_TYPE, 0)].bits;
    const size_t needed =
        bits ? ulna_divide_up(ulna_tensor_count(like), (size_t)(8 / bits)) : ulna_tensor_bytes(like);
    if (sparsity.buffer && bits)
        return ulna_fail(model->err, ULNA_UNSUPPORTED, "it is both sparse and packed");
    if (!sparsity.buffer && bytes.count < needed)
        return ulna_fail(model->err, ULNA_INVALID, "it has %zu bytes of data, but shape %s needs %zu",
                         bytes.count, ulna_shape_text(&like->shape).text, needed);
    ULNA_TRY(tflite_make_constant(model, tensor->value, &like->shape));
    uint8_t *data = tensor->value->data;
    if (sparsity.buffer)
        ULNA_TRY(tflite_densify(sparsity, bytes, tensor->value, model->err));
    else if (bits && bytes.items)
        widen(bytes.items, bits, tensor->value);
    else if (bytes.items)
        memcpy(data, bytes.items, needed);
    for (size_t i = 0; like->type == ULNA_BOOL && i < needed; i++)
        data[i] = data[i] != 0;
    return ULNA_OK;
}

/* True when the tensor's data is its buffer's bytes as they stand, so that others may share them. */
static bool is_verbatim(const tflite_tensor *tensor)
{
    return tensor->described.type != ULNA_BOOL && !flat_child(tensor->table, TENSOR_SPARSITY).buffer &&
           !file_types[flat_byte(tensor->table, TENSOR_TYPE, 0)].bits;
}

static ulna_status load_constant(tflite_model *model, const tflite_tensor *tensor)
{
    const ulna_tensor *like = &tensor->described;
    const size_t buffer = buffer_of(tensor);
    ULNA_TRY(ulna_shape_check(&like->shape, like->type, model->err));
    ulna_blob **shared = buffer && is_verbatim(tensor) ? &model->blobs[buffer] : NULL;
    if (shared && *shared && (*shared)->size == ulna_tensor_bytes(like)) {
        tensor->value->shape = like->shape;
        ulna_tensor_set_blob(tensor->value, *shared);
        return ULNA_OK;
    }
    const flat_vector bytes = buffer ? tflite_buffer_bytes(model, buffer) : (flat_vector){0};
    if (!bytes.count && ulna_tensor_count(like) && !flat_child(tensor->table, TENSOR_SPARSITY).buffer)
        return ULNA_OK;
    ULNA_TRY(unpack(model, tensor, bytes));
    if (shared)
        *shared = tensor->value->blob;
    return ULNA_OK;
}

ulna_status tflite_load(tflite_scope *scope, tflite_tensor *tensor)
{
    if (tensor->value)
        return ULNA_OK;
    tensor->value = tensor->unsupported_kind ? ulna_graph_scalar(scope->graph, ULNA_FLOAT32, 0)
                                             : tflite_new_value(scope, tensor);
    if (!tensor->value)
        return ulna_no_memory(scope->model->err);
    return tensor->unsupported_kind
               ? ULNA_OK
               : name_tensor_in_error(scope->model, tensor, load_constant(scope->model, tensor));
}
