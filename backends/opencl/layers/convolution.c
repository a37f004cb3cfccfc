/* Plain, depthwise and transposed convolutions. */
#include "engine/layers/convolution.h"

#include "backends/opencl/layers/product.h"

enum { MAX_DEPTHWISE_TAPS = 256, MAX_PHASES = 1024 };

/* Begins any convolution, with its windows, its output's layout and its filter. */
static ulna_status begin_spatial(ulna_cl_compiler *compiler, const ulna_layer *layer, ulna_cl_product *p,
                                 ulna_error *err)
{
    const ulna_convolution_params *params = layer->params;
    const int64_t *w = layer->inputs[1]->shape.dims, *y = layer->outputs[0]->shape.dims;
    const int64_t channels = layer->inputs[0]->shape.dims[3];
    ULNA_TRY(ulna_cl_product_begin(compiler, layer, params->clamp, p, err));
    p->params.rows = ulna_cl_window_of(ulna_convolution_axis(layer, 0));
    p->params.columns = ulna_cl_window_of(ulna_convolution_axis(layer, 1));
    p->params.pixels = (int)(y[0] * y[1] * y[2]);
    p->params.pixel_step = (int)y[3];
    p->params.row_step = (int)(y[2] * y[3]);
    p->params.image_step = (int)(y[1] * y[2] * y[3]);

    const bool is_depthwise = layer->op == &ulna_op_depthwise_convolution2d;
    const int64_t depth = is_depthwise ? 1 : w[3], groups = channels / depth;
    p->filter = (ulna_cl_filter){.groups = groups,
                                 .group_outputs = y[3] / groups,
                                 .depth = depth,
                                 .rows = w[1],
                                 .columns = w[2],
                                 .output_step = is_depthwise ? 1 : w[1] * w[2] * w[3],
                                 .row_step = w[2] * w[3],
                                 .column_step = w[3],
                                 .input_step = 1};
    return ULNA_OK;
}

static ulna_status emit_convolution(ulna_cl_compiler *compiler, const ulna_layer *layer, ulna_error *err)
{
    ulna_cl_product p;
    ULNA_TRY(begin_spatial(compiler, layer, &p, err));
    if (p.filter.depth > 1 || p.filter.group_outputs > 1 ||
        p.filter.rows * p.filter.columns > MAX_DEPTHWISE_TAPS)
        return ulna_cl_emit_tiled(compiler, layer, p, err);
    return ulna_cl_emit_depthwise(compiler, layer, p, err);
}

/* The outputs of a transposed convolution that lie a stride apart all use the same taps, so each such phase
 * is a plain convolution with a part of the filter. No product with a zero is ever made. */
typedef struct {
    ulna_cl_window window;
    int first_tap, tap_step;
} phase;

static phase phase_of(ulna_cl_window whole, int first_output)
{
    phase part = {.window = {.input = whole.input,
                             .output = (whole.output - first_output - 1) / whole.stride + 1,
                             .stride = 1}};
    for (int tap = 0; tap < whole.size; tap++) {
        const int reach = first_output + whole.before - tap * whole.dilation;
        if (reach % whole.stride)
            continue;
        if (part.window.size == 0) {
            part.first_tap = tap;
            part.window.before = -reach / whole.stride;
        } else if (part.window.size == 1) {
            part.tap_step = tap - part.first_tap;
            part.window.dilation = -part.tap_step * whole.dilation / whole.stride;
        }
        part.window.size++;
    }
    return part;
}

static const char *declines_transposed(const ulna_layer *layer)
{
    const int64_t phases =
        (int64_t)ulna_convolution_axis(layer, 0).stride * ulna_convolution_axis(layer, 1).stride;
    return phases > MAX_PHASES ? "its strides are too long" : ulna_cl_declines_product(layer);
}

static ulna_status emit_transposed(ulna_cl_compiler *compiler, const ulna_layer *layer, ulna_error *err)
{
    ulna_cl_product whole;
    ULNA_TRY(begin_spatial(compiler, layer, &whole, err));
    const ulna_cl_window rows = whole.params.rows, columns = whole.params.columns;
    const int row_phases = ULNA_MIN(rows.stride, rows.output),
              column_phases = ULNA_MIN(columns.stride, columns.output);
    for (int row = 0; row < row_phases; row++) {
        for (int column = 0; column < column_phases; column++) {
            const phase down = phase_of(rows, row), across = phase_of(columns, column);
            ulna_cl_product p = whole;
            p.params.rows = down.window;
            p.params.columns = across.window;
            p.params.pixels =
                (int)layer->outputs[0]->shape.dims[0] * down.window.output * across.window.output;
            p.params.first = row * p.params.row_step + column * p.params.pixel_step;
            p.params.row_step *= row_phases;
            p.params.pixel_step *= column_phases;
            p.filter.rows = down.window.size;
            p.filter.columns = across.window.size;
            p.filter.first = down.first_tap * p.filter.row_step + across.first_tap * p.filter.column_step;
            p.filter.row_step *= down.tap_step;
            p.filter.column_step *= across.tap_step;
            ULNA_TRY(ulna_cl_emit_tiled(compiler, layer, p, err));
        }
    }
    return ULNA_OK;
}

const ulna_cl_rule ulna_cl_convolutions[] = {
    {&ulna_op_convolution2d, ulna_cl_declines_product, emit_convolution},
    {&ulna_op_depthwise_convolution2d, ulna_cl_declines_product, emit_convolution},
    {&ulna_op_transpose_convolution2d, declines_transposed, emit_transposed},
    {0},
};
