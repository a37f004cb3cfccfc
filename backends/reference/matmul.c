#include "engine/layers/matmul.h"

#include "backends/reference/product.h"
#include "backends/reference/values.h"
#include "backends/reference/walk.h"

/* One row of the output, from weights [channels, depth]. */
static void multiply_row(ulna_product *product, size_t first, size_t stride, size_t depth, size_t channels,
                         size_t row)
{
    const ulna_product_run whole = {0, depth};
    product->row_length = 0;
    ulna_product_load(product, first, depth, stride);
    for (size_t channel = 0; channel < channels; channel++)
        ulna_product_store(product, &whole, 1, channel * depth, 1, channel, row * channels + channel);
}

static uint64_t fully_connected_scratch(const ulna_layer *layer)
{
    const int64_t *weights = layer->inputs[1]->shape.dims;
    return ulna_product_scratch((size_t)weights[0], (size_t)weights[1]);
}

static ulna_status fully_connected(const ulna_call *call)
{
    const ulna_fully_connected_params *params = call->layer->params;
    const int64_t *weights = call->layer->inputs[1]->shape.dims;
    const size_t channels = (size_t)weights[0], depth = (size_t)weights[1];
    ulna_product product = ulna_product_begin(call, channels, params->clamp);
    for (size_t row = 0, rows = ulna_tensor_count(&product.x) / depth; row < rows; row++)
        multiply_row(&product, row * depth, 1, depth, channels, row);
    return ULNA_OK;
}

/* With room for one matrix of b, turned into [columns, depth]. */
static uint64_t batch_matmul_scratch(const ulna_layer *layer)
{
    const ulna_matmul_sizes sizes = ulna_batch_matmul_sizes(layer);
    return ulna_product_scratch((size_t)sizes.columns, (size_t)sizes.depth) +
           (uint64_t)(sizes.columns * sizes.depth) * ulna_types[layer->inputs[1]->type].size;
}

static ulna_status batch_matmul(const ulna_call *call)
{
    const ulna_batch_matmul_params *params = call->layer->params;
    const ulna_matmul_sizes sizes = ulna_batch_matmul_sizes(call->layer);
    const size_t rows = (size_t)sizes.rows, depth = (size_t)sizes.depth, columns = (size_t)sizes.columns;
    ulna_product product = ulna_product_begin(call, columns, (ulna_clamp)ULNA_NO_CLAMP);
    const ulna_tensor b = product.weights;
    product.weights.data = (char *)call->scratch + ulna_product_scratch(columns, depth);
    const ulna_strided transpose = {
        ulna_types[b.type].size, .rank = 2,
        .axes = {{columns, params->transpose_b ? (ptrdiff_t)depth : 1, (ptrdiff_t)depth},
                 {depth, params->transpose_b ? 1 : (ptrdiff_t)columns, 1}}};

    ulna_cursor cursor = ulna_cursor_over(&sizes.batch, &sizes.a_batch, &sizes.b_batch, NULL);
    const size_t matrices = ulna_shape_span(&sizes.batch, 0, sizes.batch.rank);
    for (size_t matrix = 0; matrix < matrices; matrix++, ulna_cursor_next(&cursor)) {
        ulna_strided_copy(&transpose, product.weights.data, ulna_element(&b, cursor.at[1] * depth * columns));
        for (size_t row = 0; row < rows; row++)
            multiply_row(&product, cursor.at[0] * rows * depth + (params->transpose_a ? row : row * depth),
                         params->transpose_a ? rows : 1, depth, columns, matrix * rows + row);
    }
    return ULNA_OK;
}

const ulna_kernel ulna_reference_matmul[] = {
    {&ulna_op_fully_connected, fully_connected, fully_connected_scratch},
    {&ulna_op_batch_matmul, batch_matmul, batch_matmul_scratch},
    {0},
};
