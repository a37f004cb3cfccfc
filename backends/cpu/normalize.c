/* Softmax and layer normalization, over rows that lie together in memory. */
#include "engine/layers/normalize.h"
#include "backends/cpu/driver.h"
#include "engine/layers/rules.h"

typedef struct {
    ulna_work work;
    const ulna_cpu_kernels *kernels;
    const ulna_layer *layer;
    size_t rows, length;
    uint32_t table[256];
} normalize_state;

static void run_softmax(const ulna_work *work, const ulna_frame *frame, size_t item, void *scratch)
{
    (void)scratch;
    const normalize_state *n = (const normalize_state *)work;
    const size_t first = ulna_split_start(n->rows, item, work->items), at = first * n->length;
    n->kernels->rows->softmax((const float *)ulna_data(frame, n->layer->inputs[0]) + at,
                              (float *)ulna_data(frame, n->layer->outputs[0]) + at,
                              ulna_split_start(n->rows, item + 1, work->items) - first, n->length,
                              ((const ulna_softmax_params *)n->layer->params)->beta);
}

static void run_quantized_softmax(const ulna_work *work, const ulna_frame *frame, size_t item, void *scratch)
{
    const normalize_state *n = (const normalize_state *)work;
    const ulna_tensor *x = n->layer->inputs[0], *y = n->layer->outputs[0];
    const ulna_epilogue epilogue = ulna_epilogue_of(y, (ulna_clamp)ULNA_NO_CLAMP);
    const uint8_t to_unsigned = x->type == ULNA_INT8 ? ULNA_FLIP : 0;
    const float inverse_scale = ulna_inverse_scale(y);
    float *exps = scratch;
    for (size_t row = ulna_split_start(n->rows, item, work->items);
         row < ulna_split_start(n->rows, item + 1, work->items); row++) {
        const uint8_t *input = (const uint8_t *)ulna_data(frame, x) + row * n->length;
        int largest = 0;
        for (size_t i = 0; i < n->length; i++)
            largest = ULNA_MAX(largest, input[i] ^ to_unsigned);
        uint64_t sum = 0;
        for (size_t i = 0; i < n->length; i++) {
            const uint32_t exp_value = n->table[largest - (input[i] ^ to_unsigned)];
            exps[i] = (float)exp_value;
            sum += exp_value;
        }
        n->kernels->elements->requantize(exps, (uint8_t *)ulna_data(frame, y) + row * n->length, n->length,
                                         inverse_scale / (float)sum, &epilogue);
    }
}

static void run_layer_normalization(const ulna_work *work, const ulna_frame *frame, size_t item,
                                    void *scratch)
{
    (void)scratch;
    const normalize_state *n = (const normalize_state *)work;
    const ulna_layer *layer = n->layer;
    for (size_t row = ulna_split_start(n->rows, item, work->items);
         row < ulna_split_start(n->rows, item + 1, work->items); row++)
        n->kernels->rows->normalize((const float *)ulna_data(frame, layer->inputs[0]) + row * n->length,
                                    (float *)ulna_data(frame, layer->outputs[0]) + row * n->length, n->length,
                                    ulna_data(frame, ulna_layer_input(layer, 1)),
                                    ulna_data(frame, ulna_layer_input(layer, 2)),
                                    ((const ulna_layer_normalization_params *)layer->params)->epsilon);
}

/* The values from `axis` on. */
static size_t length_of(const ulna_layer *layer, int32_t axis)
{
    const ulna_shape *shape = &layer->inputs[0]->shape;
    return ulna_shape_span(shape, ulna_axis(axis, shape->rank), shape->rank);
}

static normalize_state state_of(const ulna_compiler *compiler, int32_t axis, ulna_item_runner *run)
{
    const ulna_layer *layer = compiler->layers[0];
    const size_t length = length_of(layer, axis), rows = ulna_tensor_count(layer->inputs[0]) / length;
    const double instructions =
        (double)rows * (40 + 16.0 * (double)length / (double)compiler->kernels->gemm_f32->lanes);
    return (normalize_state){.work = {ulna_cpu_items(compiler, instructions, rows), run},
                             .kernels = compiler->kernels,
                             .layer = layer,
                             .rows = rows,
                             .length = length};
}

static ulna_status compile_softmax(const ulna_compiler *compiler)
{
    const ulna_layer *layer = compiler->layers[0];
    const bool is_float = ulna_is_f32(layer->inputs[0]);
    normalize_state n = state_of(compiler, ((const ulna_softmax_params *)layer->params)->axis,
                                 is_float ? run_softmax : run_quantized_softmax);
    if (!is_float)
        ulna_softmax_table(layer, n.table);
    ULNA_TRY(ulna_cpu_simple_step(compiler, is_float ? "softmax_f32" : "softmax_i8", &n, sizeof n,
                                  is_float ? 0 : n.length * sizeof(float)));
    compiler->builder->last->in_place = true;
    return ULNA_OK;
}

static const char *declines_softmax(const ulna_cpu_kernels *kernels, const ulna_layer *layer)
{
    (void)kernels;
    const ulna_softmax_params *params = layer->params;
    if (params->log || !(params->beta > 0))
        return "it is logarithmic, or its beta is not positive";
    if (length_of(layer, params->axis) != ulna_dim(layer->inputs[0], params->axis) ||
        length_of(layer, params->axis) > 1 << 28)
        return "its axis is not the last";
    return ulna_cpu_declines_io_types(layer);
}

const ulna_driver ulna_softmax_driver = {.declines = declines_softmax, .compile = compile_softmax};

static ulna_status compile_layer_normalization(const ulna_compiler *compiler)
{
    const normalize_state n =
        state_of(compiler, ((const ulna_layer_normalization_params *)compiler->layers[0]->params)->axis,
                 run_layer_normalization);
    return ulna_cpu_simple_step(compiler, "normalize_f32", &n, sizeof n, 0);
}

static const char *declines_layer_normalization(const ulna_cpu_kernels *kernels, const ulna_layer *layer)
{
    (void)kernels;
    const ulna_shape *shape = &layer->inputs[0]->shape;
    const int axes =
        shape->rank - ulna_axis(((const ulna_layer_normalization_params *)layer->params)->axis, shape->rank);
    const size_t length = ulna_shape_span(shape, shape->rank - axes, shape->rank);
    for (size_t i = 0; i < layer->input_count; i++) {
        const ulna_tensor *input = layer->inputs[i];
        if (input && (!ulna_is_f32(input) || !ulna_is_f32(layer->outputs[0])))
            return "it takes FP32 tensors";
        if (input && i &&
            (ulna_tensor_count(input) != length ||
             ulna_shape_span(&input->shape, 0, input->shape.rank - axes) != 1))
            return "its scale or offset is not one row";
    }
    return NULL;
}

const ulna_driver ulna_layer_normalization_driver = {.declines = declines_layer_normalization,
                                                     .compile = compile_layer_normalization};
