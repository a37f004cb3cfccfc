#include "engine/graph/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const ulna_type_info ulna_types[ULNA_TYPE_COUNT] = {
    [ULNA_FLOAT32] = {"FP32", 4, true, 0, 0},
    [ULNA_FLOAT16] = {"FP16", 2, true, 0, 0},
    [ULNA_FLOAT64] = {"FP64", 8, true, 0, 0},
    [ULNA_INT8] = {"INT8", 1, false, INT8_MIN, INT8_MAX},
    [ULNA_UINT8] = {"UINT8", 1, false, 0, UINT8_MAX},
    [ULNA_INT16] = {"INT16", 2, false, INT16_MIN, INT16_MAX},
    [ULNA_UINT16] = {"UINT16", 2, false, 0, UINT16_MAX},
    [ULNA_INT32] = {"INT32", 4, false, INT32_MIN, INT32_MAX},
    [ULNA_UINT32] = {"UINT32", 4, false, 0, UINT32_MAX},
    [ULNA_INT64] = {"INT64", 8, false, INT64_MIN, INT64_MAX},
    [ULNA_BOOL] = {"BOOL", 1, false, 0, 1},
    [ULNA_COMPLEX64] = {"COMPLEX64", 8, true, 0, 0},
};

bool ulna_shape_is_fixed(const ulna_shape *shape)
{
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] < 0)
            return false;
    return shape->rank >= 0;
}

bool ulna_shape_equal(const ulna_shape *a, const ulna_shape *b)
{
    return a->rank == b->rank &&
           (a->rank <= 0 || memcmp(a->dims, b->dims, (size_t)a->rank * sizeof a->dims[0]) == 0);
}

ulna_status ulna_shape_check(const ulna_shape *shape, ulna_type type, ulna_error *err)
{
    if (shape->rank < 0 || shape->rank > ULNA_MAX_RANK)
        return ulna_fail(err, ULNA_INVALID, "rank %d, expected 0 to %d", shape->rank, ULNA_MAX_RANK);
    if (!ulna_shape_is_fixed(shape))
        return ulna_fail(err, ULNA_INVALID, "shape %s has a negative length", ulna_shape_text(shape).text);
    int64_t bytes = (int64_t)ulna_types[type].size;
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] &&
            (__builtin_mul_overflow(bytes, shape->dims[i], &bytes) || bytes > ULNA_MAX_TENSOR_BYTES))
            return ulna_fail(err, ULNA_TOO_LARGE, "%s %s is past the limit of 2 GiB for a tensor",
                             ulna_types[type].name, ulna_shape_text(shape).text);
    return ULNA_OK;
}

size_t ulna_shape_span(const ulna_shape *shape, int first, int end)
{
    size_t count = 1;
    for (int i = first; i < end; i++)
        count *= (size_t)shape->dims[i];
    return count;
}

size_t ulna_tensor_count(const ulna_tensor *tensor)
{
    return ulna_shape_span(&tensor->shape, 0, tensor->shape.rank);
}

size_t ulna_tensor_bytes(const ulna_tensor *tensor)
{
    return ulna_tensor_count(tensor) * ulna_types[tensor->type].size;
}

ulna_shape_string ulna_shape_text(const ulna_shape *shape)
{
    if (shape->rank < 0)
        return (ulna_shape_string){"[...]"};
    ulna_shape_string out = {"["};
    size_t length = 1;
    for (int i = 0; i < shape->rank; i++)
        length += (size_t)snprintf(out.text + length, sizeof out.text - length, "%s%" PRId64, i ? ", " : "",
                                   shape->dims[i]);
    out.text[length] = ']';
    return out;
}

ulna_status ulna_tensor_allocate(ulna_tensor *tensor, ulna_error *err)
{
    ULNA_TRY(ulna_shape_check(&tensor->shape, tensor->type, err));
    tensor->data = ulna_allocate(ulna_tensor_bytes(tensor));
    return tensor->data ? ULNA_OK : ulna_no_memory(err);
}

bool ulna_quant_equal(const ulna_quant *a, const ulna_quant *b)
{
    if (a->scale != b->scale || a->zero_point != b->zero_point || a->channels != b->channels)
        return false;
    for (int i = 0; i < a->channels; i++)
        if (a->scales[i] != b->scales[i] || a->zero_points[i] != b->zero_points[i])
            return false;
    return !a->channels || a->axis == b->axis;
}

bool ulna_same_encoding(const ulna_tensor *a, const ulna_tensor *b)
{
    return a->type == b->type && ulna_quant_equal(&a->quant, &b->quant);
}
