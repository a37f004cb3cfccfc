/* Matrix products. One with a constant matrix is a pointwise convolution. */
#include "engine/layers/matmul.h"

#include "backends/opencl/layers/product.h"

extern const unsigned char ulna_cl_matmul_text[];

static const ulna_cl_source matmul_source = {"matmul", {ulna_cl_matmul_text}};

/* Rows of the first input times a constant matrix: [outputs, depth] if `is_transposed`, else [depth,
 * outputs]. */
static ulna_status emit_rows(ulna_cl_compiler *compiler, const ulna_layer *layer, ulna_clamp clamp,
                             int64_t depth, bool is_transposed, ulna_error *err)
{
    const int64_t outputs = (int64_t)ulna_tensor_count(layer->inputs[1]) / depth;
    ulna_cl_product p;
    ULNA_TRY(ulna_cl_product_begin(compiler, layer, clamp, &p, err));
    p.params.rows = (ulna_cl_window){.input = 1, .output = 1, .size = 1, .stride = 1, .dilation = 1};
    p.params.columns = p.params.rows;
    p.params.pixels = (int)((int64_t)ulna_tensor_count(layer->inputs[0]) / depth);
    p.params.pixel_step = (int)outputs;
    p.filter = (ulna_cl_filter){.groups = 1,
                                .group_outputs = outputs,
                                .depth = depth,
                                .rows = 1,
                                .columns = 1,
                                .output_step = is_transposed ? depth : 1,
                                .input_step = is_transposed ? 1 : outputs};
    return ulna_cl_emit_tiled(compiler, layer, p, err);
}

static ulna_status emit_fully_connected(ulna_cl_compiler *compiler, const ulna_layer *layer, ulna_error *err)
{
    const ulna_fully_connected_params *params = layer->params;
    return emit_rows(compiler, layer, params->clamp, layer->inputs[1]->shape.dims[1], true, err);
}

static bool has_constant_matrix(const ulna_layer *layer)
{
    const ulna_batch_matmul_params *params = layer->params;
    const ulna_matmul_sizes sizes = ulna_batch_matmul_sizes(layer);
    return layer->inputs[1]->data && !params->transpose_a &&
           ulna_shape_span(&sizes.b_batch, 0, sizes.b_batch.rank) == 1;
}

static const char *declines_matmul(const ulna_layer *layer)
{
    return layer->inputs[1]->quant.channels && !has_constant_matrix(layer)
               ? "a batch of matrices has a scale for each column"
               : ulna_cl_declines_product_types(layer);
}

static ulna_status emit_matmul(ulna_cl_compiler *compiler, const ulna_layer *layer, ulna_error *err)
{
    const ulna_batch_matmul_params *params = layer->params;
    const ulna_tensor *a = layer->inputs[0], *b = layer->inputs[1], *y = layer->outputs[0];
    const ulna_matmul_sizes sizes = ulna_batch_matmul_sizes(layer);
    if (has_constant_matrix(layer))
        return emit_rows(compiler, layer, (ulna_clamp)ULNA_NO_CLAMP, sizes.depth, params->transpose_b, err);

    const int rows = (int)sizes.rows, depth = (int)sizes.depth, columns = (int)sizes.columns;
    ulna_cl_matmul matmul = {
        .batch = ulna_cl_indexer_broadcast(&sizes.batch, &sizes.a_batch, &sizes.b_batch),
        .rows = rows,
        .depth = depth,
        .columns = columns,
        .a_row_step = params->transpose_a ? 1 : depth,
        .a_depth_step = params->transpose_a ? rows : 1,
        .b_depth_step = params->transpose_b ? 1 : columns,
        .b_column_step = params->transpose_b ? depth : 1,
        .a_zero = (float)ulna_cl_zero(a, 0),
        .b_zero = (float)ulna_cl_zero(b, 0),
        .multiplier = ulna_product_multiplier(a, b, 0, y),
        .y = ulna_cl_encoding_of(y),
    };
    for (int i = 0; i < matmul.batch.rank; i++) {
        matmul.batch.axes[i].stride[0] *= rows * depth;
        matmul.batch.axes[i].stride[1] *= depth * columns;
    }
    const size_t spans = ulna_cl_indexer_count(&matmul.batch) * ulna_divide_up((size_t)rows, ULNA_CL_COLUMNS);
    const ulna_cl_call call = {.source = &matmul_source,
                               ULNA_CL_PARAMS(matmul),
                               .grid = {ulna_cl_tiles(columns), spans},
                               .operands = {{y}, {a}, {b}},
                               .variant = "_4x8"};
    return ulna_cl_emit(compiler, &call, err);
}

const ulna_cl_rule ulna_cl_matrix_products[] = {
    {&ulna_op_fully_connected, ulna_cl_declines_product, emit_fully_connected},
    {&ulna_op_batch_matmul, declines_matmul, emit_matmul},
    {0},
};
