#include "backends/opencl/layers/family.h"

#include "engine/graph/strided.h"

enum { MAX_LISTED_AXIS = 1 << 20 };

const char *ulna_cl_declines_numbers(const ulna_layer *layer, size_t inputs)
{
    const ulna_tensor *y = layer->outputs[0];
    for (size_t i = 0; i <= inputs; i++) {
        const ulna_tensor *tensor = i < inputs ? layer->inputs[i] : y;
        if (tensor && (ulna_cl_is_float(y) ? tensor->type != y->type
                                           : !ulna_cl_is_bytes(tensor) || !ulna_is_quantized(tensor)))
            return "it takes floats, or 8 bits with one scale and a zero point in range";
    }
    return NULL;
}

const char *ulna_cl_declines_unless_floats(const ulna_layer *layer)
{
    const bool floats =
        ulna_cl_is_float(layer->outputs[0]) && !ulna_cl_declines_numbers(layer, layer->input_count);
    return floats ? NULL : "only floats: the quantized result needs the host's arithmetic";
}

const char *ulna_cl_declines_long_axes(const ulna_layer *layer)
{
    const ulna_shape *shape = &layer->outputs[0]->shape;
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] > MAX_LISTED_AXIS)
            return "an axis is too long";
    return NULL;
}

ulna_cl_window ulna_cl_window_of(ulna_window_axis axis)
{
    return (ulna_cl_window){.input = axis.input,
                            .output = axis.output,
                            .size = axis.size,
                            .stride = axis.stride,
                            .dilation = axis.dilation,
                            .before = axis.before,
                            .after = axis.after};
}

void ulna_cl_indexer_add(ulna_cl_indexer *indexer, size_t count, ptrdiff_t first_stride,
                         ptrdiff_t second_stride)
{
    if (count == 1)
        return;
    ulna_cl_axis axis = {(int)count, {(int)first_stride, (int)second_stride}};
    const ulna_cl_axis *last = indexer->rank ? &indexer->axes[indexer->rank - 1] : NULL;
    if (last && last->stride[0] == (int64_t)axis.count * first_stride &&
        last->stride[1] == (int64_t)axis.count * second_stride) {
        axis.count *= last->count;
        indexer->rank--;
    }
    indexer->axes[indexer->rank++] = axis;
}

ulna_cl_indexer ulna_cl_indexer_broadcast(const ulna_shape *shape, const ulna_shape *first,
                                          const ulna_shape *second)
{
    ptrdiff_t strides[2][ULNA_MAX_RANK];
    ulna_broadcast_strides(first, shape, strides[0]);
    ulna_broadcast_strides(second, shape, strides[1]);
    ulna_cl_indexer indexer = {0};
    for (int i = 0; i < shape->rank; i++)
        ulna_cl_indexer_add(&indexer, (size_t)shape->dims[i], strides[0][i], strides[1][i]);
    return indexer;
}

ulna_cl_axis ulna_cl_indexer_pop(ulna_cl_indexer *indexer)
{
    if (!indexer->rank)
        return (ulna_cl_axis){1};
    const ulna_cl_axis innermost = indexer->axes[--indexer->rank];
    indexer->axes[indexer->rank] = (ulna_cl_axis){0};
    return innermost;
}

size_t ulna_cl_indexer_count(const ulna_cl_indexer *indexer)
{
    size_t count = 1;
    for (int i = 0; i < indexer->rank; i++)
        count *= (size_t)indexer->axes[i].count;
    return count;
}
