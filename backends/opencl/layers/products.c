/* Layers that sum products. Those with constant weights all become convolutions, and take the activation and
 * the residual sum that follow them into their own kernel. */
#include "backends/opencl/layers/family.h"
#include "backends/opencl/layers/weights.h"
#include "engine/layers/binary.h"
#include "engine/layers/convolution.h"
#include "engine/layers/matmul.h"
#include "engine/layers/unary.h"

extern const unsigned char ulna_cl_unary_text[], ulna_cl_epilogue_text[], ulna_cl_convolution_text[],
    ulna_cl_depthwise_text[], ulna_cl_matmul_text[];

static const ulna_cl_source convolution_source = {
    "convolution", {ulna_cl_unary_text, ulna_cl_epilogue_text, ulna_cl_convolution_text}};
static const ulna_cl_source depthwise_source = {
    "depthwise", {ulna_cl_unary_text, ulna_cl_epilogue_text, ulna_cl_depthwise_text}};
static const ulna_cl_source matmul_source = {"matmul", {ulna_cl_matmul_text}};

enum { Y, X, WEIGHTS, CHANNELS, TABLE, RESIDUAL }; /* the operands of the first two */
enum { MAX_DEPTHWISE_TAPS = 256, MAX_PHASES = 1024 };

/* A launch of either, in the making. */
typedef struct {
    ulna_cl_call call;
    ulna_cl_convolution params;
    ulna_cl_filter filter;
} product;

static const char *declines_types(const ulna_layer *layer)
{
    const bool takes = ulna_cl_is_float(layer->inputs[0]) ||
                       (ulna_cl_is_bytes(layer->inputs[0]) && ulna_cl_is_byte_weights(layer->inputs[1]) &&
                        ulna_cl_is_bytes(layer->outputs[0]));
    return takes ? NULL : "it takes floats, or 8 bits with zero points in range";
}

static const char *declines_product(const ulna_layer *layer)
{
    const ulna_tensor *bias = ulna_layer_input(layer, 2);
    return layer->inputs[1]->data && (!bias || bias->data) ? declines_types(layer)
                                                           : "its weights are not constant";
}

/* Whatever follows in the run has been accepted, so only its kind and its ends are in question. */
static ulna_status fuse_activation(ulna_cl_compiler *compiler, product *p, ulna_error *err)
{
    const ulna_tensor *y = p->call.operands[Y].tensor;
    const ulna_layer *next = ulna_cl_follower(compiler, y);
    if (!next || (next->op != &ulna_op_unary && next->op != &ulna_op_quantize))
        return ULNA_OK;
    if (ulna_cl_is_bytes(y) && ulna_cl_is_bytes(next->outputs[0])) {
        ULNA_TRY(ulna_cl_byte_table(compiler->builder, next, &p->call.operands[TABLE].constant, err));
        p->params.end.has_table = true;
    } else if (ulna_cl_is_float(y) && next->op == &ulna_op_unary) {
        const ulna_unary_params *unary = next->params;
        ulna_cl_define(&p->call, "UNARY=unary_%s", ulna_unary_words[unary->function]);
        p->params.end.a = unary->a;
        p->params.end.b = unary->b;
    } else {
        return ULNA_OK;
    }
    p->call.operands[Y].tensor = next->outputs[0];
    compiler->next++;
    return ULNA_OK;
}

static void fuse_residual(ulna_cl_compiler *compiler, product *p)
{
    const ulna_tensor *y = p->call.operands[Y].tensor;
    const ulna_layer *next = ulna_cl_follower(compiler, y);
    if (!next || next->op != &ulna_op_binary)
        return;
    const ulna_binary_params *binary = next->params;
    const ulna_tensor *other = next->inputs[next->inputs[0] == y], *sum = next->outputs[0];
    if (binary->function != ULNA_BINARY_ADD || ulna_tensor_count(other) != ulna_tensor_count(sum) ||
        ulna_tensor_count(y) != ulna_tensor_count(sum))
        return;
    ulna_cl_epilogue *end = &p->params.end;
    end->has_residual = true;
    end->activated = ulna_cl_coding_of(y);
    end->residual = ulna_cl_coding_of(other);
    end->sum = ulna_cl_clamped(sum, binary->clamp);
    end->inverse_sum_scale = ulna_inverse_scale(sum);
    p->call.operands[RESIDUAL].tensor = other;
    p->call.operands[Y].tensor = sum;
    compiler->next++;
}

/* Fills in what every product has, and fuses what it can. */
static ulna_status begin(ulna_cl_compiler *compiler, const ulna_layer *layer, ulna_clamp clamp, product *p,
                         ulna_error *err)
{
    *p = (product){.call.operands = {{layer->outputs[0]}, {layer->inputs[0]}},
                   .params = {.zero = ulna_cl_zero(layer->inputs[0], 0),
                              .end.product = ulna_cl_clamped(layer->outputs[0], clamp)}};
    ULNA_TRY(fuse_activation(compiler, p, err));
    fuse_residual(compiler, p);
    return ULNA_OK;
}

static ulna_status finish(ulna_cl_compiler *compiler, const ulna_layer *layer, product *p, ulna_error *err)
{
    p->params.depth = (int)p->filter.depth;
    p->params.members = (int)p->filter.members;
    p->params.channels =
        (int)(p->filter.is_depthwise ? p->filter.members : p->filter.groups * p->filter.depth);
    p->params.tiles = (int)ulna_cl_tiles(p->params.members);
    p->call.grid[0] = (size_t)(p->filter.groups * p->params.tiles);
    p->call.params = &p->params;
    p->call.params_size = sizeof p->params;
    ULNA_TRY(ulna_cl_pack_weights(compiler->builder, layer, &p->filter, &p->call.operands[WEIGHTS].constant,
                                  &p->call.operands[CHANNELS].constant, err));
    return ulna_cl_emit(compiler, &p->call, err);
}

static bool is_asymmetric(const ulna_tensor *weights)
{
    for (int i = 0; i < ULNA_MAX(weights->quant.channels, 1); i++)
        if (ulna_cl_zero(weights, i))
            return true;
    return false;
}

static bool is_plain(const ulna_cl_window *axis)
{
    return axis->size == 1 && axis->stride == 1 && axis->before == 0 && axis->input == axis->output;
}

/* For convolution.cl. It takes a copy, so that a caller can launch variations. */
static ulna_status emit_tiled(ulna_cl_compiler *compiler, const ulna_layer *layer, product p, ulna_error *err)
{
    const ulna_cl_backend *backend = compiler->backend;
    const bool is_pointwise = is_plain(&p.params.rows) && is_plain(&p.params.columns) &&
                              layer->op != &ulna_op_transpose_convolution2d;
    const bool is_lone = is_pointwise && p.params.pixels == 1;
    const size_t pixels = is_lone ? 1 : ULNA_CL_COLUMNS;
    p.call.source = &convolution_source;
    p.call.variant = is_lone ? "_1x8" : is_pointwise ? "_4x8" : "_4x8_window";
    p.call.grid[1] = ulna_divide_up((size_t)p.params.pixels, pixels);
    ulna_cl_define(&p.call, "PIXELS=%zu", pixels);
    if (is_pointwise)
        ulna_cl_define(&p.call, "POINTWISE");
    if (is_asymmetric(layer->inputs[1]))
        ulna_cl_define(&p.call, "ASYMMETRIC");
    if (backend->device->info.dot_product && !ulna_cl_is_float(layer->inputs[0]))
        ulna_cl_define(&p.call, "USE_%s", backend->device->info.dot_product);
    if (backend->fp16 && backend->device->info.has_half_arithmetic && ulna_cl_is_float(layer->inputs[0]))
        ulna_cl_define(&p.call, "HALF_ARITHMETIC");
    return finish(compiler, layer, &p, err);
}

/* Begins any convolution, with its windows, its output's layout and its filter. */
static ulna_status begin_spatial(ulna_cl_compiler *compiler, const ulna_layer *layer, product *p,
                                 ulna_error *err)
{
    const ulna_convolution_params *params = layer->params;
    const int64_t *w = layer->inputs[1]->shape.dims, *y = layer->outputs[0]->shape.dims;
    const int64_t channels = layer->inputs[0]->shape.dims[3];
    ULNA_TRY(begin(compiler, layer, params->clamp, p, err));
    p->params.rows = ulna_cl_window_of(ulna_convolution_axis(layer, 0));
    p->params.columns = ulna_cl_window_of(ulna_convolution_axis(layer, 1));
    p->params.pixels = (int)(y[0] * y[1] * y[2]);
    p->params.pixel_step = (int)y[3];
    p->params.row_step = (int)(y[2] * y[3]);
    p->params.image_step = (int)(y[1] * y[2] * y[3]);

    const bool is_depthwise = layer->op == &ulna_op_depthwise_convolution2d;
    const int64_t depth = is_depthwise ? 1 : w[3], groups = channels / depth;
    p->filter = (ulna_cl_filter){groups,
                                 y[3] / groups,
                                 depth,
                                 w[1],
                                 w[2],
                                 .output_step = is_depthwise ? 1 : w[1] * w[2] * w[3],
                                 .row_step = w[2] * w[3],
                                 .column_step = w[3],
                                 .input_step = 1};
    return ULNA_OK;
}

static ulna_status emit_convolution(ulna_cl_compiler *compiler, const ulna_layer *layer, ulna_error *err)
{
    product p;
    ULNA_TRY(begin_spatial(compiler, layer, &p, err));
    if (p.filter.depth > 1 || p.filter.members > 1 || p.filter.rows * p.filter.columns > MAX_DEPTHWISE_TAPS)
        return emit_tiled(compiler, layer, p, err);
    const size_t width = (size_t)p.params.columns.output;
    p.filter.members = p.filter.groups;
    p.filter.groups = 1;
    p.filter.is_depthwise = true;
    p.call.source = &depthwise_source;
    p.call.variant = "_4x8";
    p.call.grid[1] = (size_t)p.params.pixels / width * ulna_divide_up(width, ULNA_CL_COLUMNS);
    return finish(compiler, layer, &p, err);
}

/* The outputs of a transposed convolution that lie a stride apart all use the same taps, so each such phase
 * is a plain convolution with a part of the filter. No product with a zero is ever made. */
typedef struct {
    ulna_cl_window window;
    int first_tap, tap_step;
} phase;

static phase phase_of(ulna_cl_window whole, int first_output)
{
    phase part = {{whole.input, (whole.output - first_output - 1) / whole.stride + 1, .stride = 1}};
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
    return phases > MAX_PHASES ? "its strides are too long" : declines_product(layer);
}

static ulna_status emit_transposed(ulna_cl_compiler *compiler, const ulna_layer *layer, ulna_error *err)
{
    product whole;
    ULNA_TRY(begin_spatial(compiler, layer, &whole, err));
    const ulna_cl_window rows = whole.params.rows, columns = whole.params.columns;
    const int row_phases = ULNA_MIN(rows.stride, rows.output),
              column_phases = ULNA_MIN(columns.stride, columns.output);
    for (int row = 0; row < row_phases; row++) {
        for (int column = 0; column < column_phases; column++) {
            const phase down = phase_of(rows, row), across = phase_of(columns, column);
            product p = whole;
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
            ULNA_TRY(emit_tiled(compiler, layer, p, err));
        }
    }
    return ULNA_OK;
}

/* Rows of the first input times a constant matrix: [outputs, depth] if `is_turned`, else [depth, outputs]. */
static ulna_status emit_rows(ulna_cl_compiler *compiler, const ulna_layer *layer, ulna_clamp clamp,
                             int64_t depth, bool is_turned, ulna_error *err)
{
    const int64_t outputs = (int64_t)ulna_tensor_count(layer->inputs[1]) / depth;
    product p;
    ULNA_TRY(begin(compiler, layer, clamp, &p, err));
    p.params.rows = p.params.columns = (ulna_cl_window){1, 1, 1, 1, 1};
    p.params.pixels = (int)((int64_t)ulna_tensor_count(layer->inputs[0]) / depth);
    p.params.pixel_step = (int)outputs;
    p.filter = (ulna_cl_filter){
        1, outputs, depth, 1, 1, .output_step = is_turned ? depth : 1, .input_step = is_turned ? 1 : outputs};
    return emit_tiled(compiler, layer, p, err);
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
               : declines_types(layer);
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
        ulna_cl_walk_broadcast(&sizes.batch, &sizes.a_batch, &sizes.b_batch),
        rows,
        depth,
        columns,
        .a_row_step = params->transpose_a ? 1 : depth,
        .a_depth_step = params->transpose_a ? rows : 1,
        .b_depth_step = params->transpose_b ? 1 : columns,
        .b_column_step = params->transpose_b ? depth : 1,
        .a_zero = (float)ulna_cl_zero(a, 0),
        .b_zero = (float)ulna_cl_zero(b, 0),
        .multiplier = ulna_product_multiplier(a, b, 0, y),
        .y = ulna_cl_coding_of(y),
    };
    for (int i = 0; i < matmul.batch.rank; i++) {
        matmul.batch.axes[i].stride[0] *= rows * depth;
        matmul.batch.axes[i].stride[1] *= depth * columns;
    }
    const size_t spans = ulna_cl_walk_count(&matmul.batch) * ulna_divide_up((size_t)rows, ULNA_CL_COLUMNS);
    const ulna_cl_call call = {&matmul_source,
                               ULNA_CL_PARAMS(matmul),
                               {ulna_cl_tiles(columns), spans},
                               {{y}, {a}, {b}},
                               .variant = "_4x8"};
    return ulna_cl_emit(compiler, &call, err);
}

const ulna_cl_rule ulna_cl_products[] = {
    {&ulna_op_convolution2d, declines_product, emit_convolution},
    {&ulna_op_depthwise_convolution2d, declines_product, emit_convolution},
    {&ulna_op_transpose_convolution2d, declines_transposed, emit_transposed},
    {&ulna_op_fully_connected, declines_product, emit_fully_connected},
    {&ulna_op_batch_matmul, declines_matmul, emit_matmul},
    {0},
};
