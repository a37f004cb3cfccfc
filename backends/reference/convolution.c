/* One kernel for every convolution. A depthwise one has a group for each channel, and its weights have the
 * channel last; a transposed one maps from outputs to inputs by the inverse rule. */
#include "engine/layers/convolution.h"

#include "backends/reference/product.h"
#include "backends/reference/walk.h"

typedef struct {
    bool is_depthwise, is_transposed;
    size_t inputs, outputs; /* channels */
    size_t taps, depth;     /* the inputs of one group */
} sizes;

/* The taps of one output place that fall on the input: their cells, and their weights as runs. */
typedef struct {
    size_t *cells, cell_count;
    ulna_product_run *runs;
    size_t run_count;
} taps;

static sizes sizes_of(const ulna_layer *layer)
{
    const ulna_shape *weights = &layer->inputs[1]->shape;
    const int last = weights->rank - 1;
    const bool is_depthwise = layer->op == &ulna_op_depthwise_convolution2d;
    return (sizes){.is_depthwise = is_depthwise,
                   .is_transposed = layer->op == &ulna_op_transpose_convolution2d ||
                                    layer->op == &ulna_op_transpose_convolution3d,
                   .inputs = (size_t)layer->inputs[0]->shape.dims[last],
                   .outputs = (size_t)layer->outputs[0]->shape.dims[last],
                   .taps = ulna_shape_span(weights, 1, last),
                   .depth = is_depthwise ? 1 : (size_t)weights->dims[last]};
}

static uint64_t scratch(const ulna_layer *layer)
{
    const sizes size = sizes_of(layer);
    return ulna_product_scratch(size.outputs, size.taps * size.depth) +
           (uint64_t)size.taps * (sizeof(size_t) + sizeof(ulna_product_run));
}

/* The input cell under a tap, or -1. */
static int32_t cell_under(const ulna_window_axis *axis, bool is_transposed, int32_t place, int32_t tap)
{
    int32_t cell = place + axis->before - tap * axis->dilation;
    if (is_transposed)
        cell = cell % axis->stride ? -1 : cell / axis->stride;
    else
        cell = place * axis->stride - axis->before + tap * axis->dilation;
    return cell >= 0 && cell < axis->input ? cell : -1;
}

static void add_tap(taps *found, size_t cell, size_t tap, size_t depth)
{
    ulna_product_run *last = found->run_count ? &found->runs[found->run_count - 1] : NULL;
    found->cells[found->cell_count++] = cell;
    if (last && last->first + last->length == tap * depth)
        last->length += depth;
    else
        found->runs[found->run_count++] = (ulna_product_run){tap * depth, depth};
}

static void find_taps(const sizes *size, const ulna_volume *volume, size_t output, taps *found)
{
    const ulna_window_axis *axes = volume->axes;
    const size_t image = output / volume->output_cells * volume->input_cells;
    int32_t place[3];
    ulna_volume_place(volume, output, place);
    found->cell_count = 0;
    found->run_count = 0;
    for (int32_t i = 0; i < axes[0].size; i++) {
        const int32_t plane = cell_under(&axes[0], size->is_transposed, place[0], i);
        for (int32_t j = 0; plane >= 0 && j < axes[1].size; j++) {
            const int32_t row = cell_under(&axes[1], size->is_transposed, place[1], j);
            for (int32_t k = 0; row >= 0 && k < axes[2].size; k++) {
                const int32_t column = cell_under(&axes[2], size->is_transposed, place[2], k);
                const int32_t cell = (plane * axes[1].input + row) * axes[2].input + column;
                const int32_t tap = (i * axes[1].size + j) * axes[2].size + k;
                if (column >= 0)
                    add_tap(found, image + (size_t)cell, (size_t)tap, size->depth);
            }
        }
    }
}

static ulna_status convolve(const ulna_call *call)
{
    const ulna_convolution_params *params = call->layer->params;
    const sizes size = sizes_of(call->layer);
    const ulna_volume volume = ulna_volume_of(call->layer, ulna_convolution_axis);
    ulna_product product = ulna_product_begin(call, size.outputs, params->clamp);
    taps found = {.cells = (size_t *)call->scratch +
                           ulna_product_scratch(size.outputs, size.taps * size.depth) / sizeof(size_t)};
    found.runs = (ulna_product_run *)(found.cells + size.taps);

    const size_t groups = size.inputs / size.depth, group_outputs = size.outputs / groups;
    const size_t between_channels = size.is_depthwise ? 1 : size.taps * size.depth;
    const size_t between_weights = size.is_depthwise ? size.outputs : 1;
    for (size_t output = 0, count = ulna_tensor_count(&product.y) / size.outputs; output < count; output++) {
        find_taps(&size, &volume, output, &found);
        for (size_t group = 0; group < groups; group++) {
            product.row_length = 0;
            for (size_t i = 0; i < found.cell_count; i++)
                ulna_product_load(&product, found.cells[i] * size.inputs + group * size.depth, size.depth, 1);
            for (size_t channel = group * group_outputs; channel < (group + 1) * group_outputs; channel++)
                ulna_product_store(&product, found.runs, found.run_count, channel * between_channels,
                                   between_weights, channel, output * size.outputs + channel);
        }
    }
    return ULNA_OK;
}

const ulna_kernel ulna_reference_convolution[] = {
    {&ulna_op_convolution2d, convolve, scratch},
    {&ulna_op_convolution3d, convolve, scratch},
    {&ulna_op_depthwise_convolution2d, convolve, scratch},
    {&ulna_op_transpose_convolution2d, convolve, scratch},
    {&ulna_op_transpose_convolution3d, convolve, scratch},
    {0},
};
