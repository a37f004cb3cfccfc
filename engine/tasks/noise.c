#include "engine/tasks/noise.h"

#include "engine/base/memory.h"
#include "engine/base/util.h"
#include "engine/graph/element.h"

ulna_status ulna_noise(const ulna_model_info *info, size_t input, ulna_tensor *tensor, ulna_error *err)
{
    *tensor = info->inputs[input];
    tensor->shape = info->usual_shapes[input];
    ULNA_TRY(ulna_tensor_allocate(tensor, err));
    const ulna_type type = tensor->type == ULNA_COMPLEX64 ? ULNA_FLOAT32 : tensor->type;
    const ulna_type_info *kind = &ulna_types[type];
    const bool is_index = kind->size > 2 || type == ULNA_BOOL;
    uint64_t seed = input + 1;
    for (size_t i = 0, count = ulna_tensor_bytes(tensor) / kind->size; i < count; i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        if (kind->is_float)
            ulna_set_number(type, tensor->data, i, (double)(int32_t)(seed >> 32) * 0x1p-31);
        else
            ulna_set_integer(type, tensor->data, i, (int64_t)(seed >> (is_index ? 63 : 48)));
    }
    return ULNA_OK;
}

ulna_status ulna_run_on_noise(ulna_model *model, const ulna_run_options *options, int runs,
                              uint64_t *least_ns, ulna_error *err)
{
    const ulna_model_info *info = ulna_model_describe(model);
    ulna_tensor *inputs = ulna_calloc(info->input_count + 1, sizeof *inputs);
    ulna_runner *runner = ulna_runner_create();
    const ulna_tensor *outputs;
    ulna_status status = inputs && runner ? ULNA_OK : ulna_no_memory(err);
    for (size_t i = 0; i < info->input_count && status == ULNA_OK; i++)
        status = ulna_noise(info, i, &inputs[i], err);
    *least_ns = UINT64_MAX;
    for (int i = 0; i < runs && status == ULNA_OK; i++) {
        status = ulna_run(runner, model, inputs, options, &outputs, err);
        *least_ns = ULNA_MIN(*least_ns, ulna_runner_record(runner)->total_ns);
    }
    ulna_runner_free(runner);
    for (size_t i = 0; inputs && i < info->input_count; i++)
        ulna_free(inputs[i].data);
    ulna_free(inputs);
    return status;
}
