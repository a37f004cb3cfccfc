/* Pooling and resizing. */

#include "backends/opencl/layers/family.h"
#include "engine/base/memory.h"
#include "engine/layers/pooling.h"
#include "engine/layers/resize.h"

extern const unsigned char ulna_cl_pooling_text[], ulna_cl_resize_text[];

static const ulna_cl_source pooling_source = {"pooling", {ulna_cl_pooling_text}};
static const ulna_cl_source resize_source = {"resize", {ulna_cl_resize_text}};

_Static_assert(ULNA_POOL_MAX == 0 && ULNA_POOL_AVERAGE == 1 && ULNA_POOL_L2 == 2, "as in pooling.cl");

/* It bounds the table of multipliers, and keeps a sum of bytes within an int. */
enum { MAX_WINDOW_CELLS = 1 << 20 };

static int64_t window_cells(const ulna_layer *layer)
{
    return (int64_t)ulna_pooling_axis(layer, 0).size * ulna_pooling_axis(layer, 1).size;
}

static const char *declines_pooling(const ulna_layer *layer)
{
    const ulna_pooling_params *params = layer->params;
    if (window_cells(layer) > MAX_WINDOW_CELLS)
        return "its window is too large";
    return params->algorithm == ULNA_POOL_L2 ? ulna_cl_declines_unless_floats(layer)
                                             : ulna_cl_declines_numbers(layer, 1);
}

static ulna_status emit_pooling(ulna_cl_compiler *compiler, const ulna_layer *layer, ulna_error *err)
{
    const ulna_pooling_params *params = layer->params;
    const ulna_tensor *x = layer->inputs[0], *y = layer->outputs[0];
    const ulna_cl_pooling pooling = {.rows = ulna_cl_window_of(ulna_pooling_axis(layer, 0)),
                                     .columns = ulna_cl_window_of(ulna_pooling_axis(layer, 1)),
                                     .channels = (int)y->shape.dims[3],
                                     .algorithm = (int)params->algorithm,
                                     .count_padding = params->count_padding,
                                     .x = ulna_cl_encoding_of(x),
                                     .y = ulna_cl_clamped_encoding(y, params->clamp)};
    ulna_cl_call call = {.source = &pooling_source,
                         ULNA_CL_PARAMS(pooling),
                         .grid = {ulna_cl_tiles(pooling.channels), ulna_shape_span(&y->shape, 0, 3)},
                         .operands = {{y}, {x}}};
    if (ulna_is_quantized(y)) {
        const size_t count = (size_t)window_cells(layer) + 1;
        float *multipliers = ulna_calloc(count, sizeof *multipliers);
        for (size_t i = 0; multipliers && i < count; i++)
            multipliers[i] = ulna_sum_multiplier(x, i, y);
        ULNA_TRY(ulna_cl_constant_adopt(compiler->builder, multipliers, count * sizeof *multipliers,
                                        &call.operands[2].constant, err));
    }
    return ulna_cl_emit(compiler, &call, err);
}

static bool only_copies(const ulna_layer *layer)
{
    const ulna_resize_params *params = layer->params;
    return params->method == ULNA_RESIZE_NEAREST && ulna_same_encoding(layer->inputs[0], layer->outputs[0]);
}

static const char *declines_resize(const ulna_layer *layer)
{
    const ulna_resize_params *params = layer->params;
    if (params->method == ULNA_RESIZE_CUBIC || (params->method == ULNA_RESIZE_LINEAR && params->antialias))
        return "no kernel for cubic or antialiased resizing";
    const char *reason = only_copies(layer) ? NULL : ulna_cl_declines_numbers(layer, 1);
    return reason ? reason : ulna_cl_declines_long_axes(layer);
}

static int64_t nearest_cell(const ulna_layer *layer, int axis, int64_t index)
{
    return axis ? ulna_resize_tap_of(layer, axis - 1, (int32_t)index).first : index;
}

static ulna_status emit_resize(ulna_cl_compiler *compiler, const ulna_layer *layer, ulna_error *err)
{
    const ulna_tensor *x = layer->inputs[0], *y = layer->outputs[0];
    if (only_copies(layer))
        return ulna_cl_emit_gather(compiler, layer, 3, nearest_cell, (ulna_cl_operand){x}, err);

    const int64_t *from = x->shape.dims, *to = y->shape.dims;
    const ulna_cl_resize resize = {.input_rows = (int)from[1],
                                   .input_columns = (int)from[2],
                                   .rows = (int)to[1],
                                   .columns = (int)to[2],
                                   .channels = (int)to[3],
                                   .multiplier = ulna_sum_multiplier(x, 1, y),
                                   .x = ulna_cl_encoding_of(x),
                                   .y = ulna_cl_encoding_of(y)};
    ulna_cl_call call = {.source = &resize_source,
                         ULNA_CL_PARAMS(resize),
                         .grid = {ulna_cl_tiles(resize.channels), ulna_shape_span(&y->shape, 0, 3)},
                         .operands = {{y}, {x}}};
    const int count = resize.rows + resize.columns;
    ulna_cl_tap *taps = ulna_calloc((size_t)count, sizeof *taps);
    for (int i = 0; taps && i < count; i++) {
        const bool is_column = i >= resize.rows;
        const ulna_resize_tap tap =
            is_column ? ulna_resize_tap_of(layer, 1, i - resize.rows) : ulna_resize_tap_of(layer, 0, i);
        taps[i] = (ulna_cl_tap){tap.first, tap.second, tap.weight};
    }
    ULNA_TRY(ulna_cl_constant_adopt(compiler->builder, taps, (size_t)count * sizeof *taps,
                                    &call.operands[2].constant, err));
    return ulna_cl_emit(compiler, &call, err);
}

const ulna_cl_rule ulna_cl_sampling[] = {
    {&ulna_op_pooling2d, declines_pooling, emit_pooling},
    {&ulna_op_resize, declines_resize, emit_resize},
    {0},
};
