#include "backends/opencl/opencl.h"

#include "backends/opencl/layers/family.h"

/* Kernels index with ints, and work-groups overhang their tensors. */
enum { MAX_ELEMENTS = 1 << 30 };

static const ulna_cl_rule *find(const ulna_op *op)
{
    static const ulna_cl_rule *const families[] = {ulna_cl_convolutions, ulna_cl_matrix_products,
                                                   ulna_cl_elementwise,  ulna_cl_movement,
                                                   ulna_cl_sampling,     ulna_cl_line_layers};
    for (size_t i = 0; i < ULNA_COUNT(families); i++)
        for (const ulna_cl_rule *rule = families[i]; rule->op; rule++)
            if (rule->op == op)
                return rule;
    return NULL;
}

static const char *declines_size(const ulna_tensor *tensor)
{
    const size_t count = ulna_tensor_count(tensor);
    if (count == 0)
        return "a tensor is empty";
    return count > MAX_ELEMENTS ? "a tensor is too large" : NULL;
}

static const char *declines(const ulna_backend *backend, const ulna_layer *layer)
{
    (void)backend;
    const ulna_cl_rule *rule = find(layer->op);
    const char *reason = rule ? NULL : "no kernel";
    for (size_t i = 0; !reason && i < layer->input_count; i++)
        if (layer->inputs[i] && !ulna_is_shape_input(layer->op, i))
            reason = declines_size(layer->inputs[i]);
    for (size_t i = 0; !reason && i < layer->output_count; i++)
        reason = declines_size(layer->outputs[i]);
    return reason ? reason : rule->declines(layer);
}

static ulna_status emit(ulna_cl_compiler *compiler, const ulna_layer *layer, ulna_error *err)
{
    return find(layer->op)->emit(compiler, layer, err);
}

static ulna_status compile(ulna_builder *builder, const ulna_layer *const *layers, size_t count,
                           ulna_error *err)
{
    return ulna_cl_compile(builder, layers, count, emit, err);
}

ulna_status ulna_opencl_open(const ulna_opencl_settings *settings, bool fp16, const ulna_backend **out,
                             ulna_error *err)
{
    static const ulna_backend backend = {
        .name = "opencl", .declines = declines, .compile = compile, .wants_plain_layers = true};
    ulna_cl_device *device;
    ULNA_TRY(ulna_cl_device_open(settings, &backend, &device, err));
    *out = &device->backends[fp16][settings->tune].base;
    return ULNA_OK;
}
