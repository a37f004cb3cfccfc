/* Models that give a vector, by which things are compared. It is scaled to length 1, so a dot product is a
 * cosine. */
#include "engine/base/util.h"
#include "engine/tasks/inputs.h"
#include "engine/tasks/scores.h"

enum { VECTOR, CLASS_TOKEN };

/* A vision transformer that has no pooled output gives [1, tokens, size], whose first token stands for the
 * picture. */
static const char *match(ulna_task *task)
{
    const ulna_model_info *model = task->model;
    for (size_t i = 0; i < model->output_count; i++) {
        const ulna_tensor *output = &model->outputs[i];
        task->outputs[0] = i;
        if (output->type != ULNA_COMPLEX64 && (ulna_list_length(task, output) > 1 || output->shape.rank == 2))
            return NULL;
    }
    task->outputs[0] = 0;
    task->variant = CLASS_TOKEN;
    const bool has_tokens = model->outputs[0].shape.rank == 3 && model->outputs[0].type != ULNA_COMPLEX64;
    return has_tokens && ulna_takes_pictures(task) ? NULL : "a vector";
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    const ulna_tensor *output = ulna_task_output(inference, 0);
    ulna_result *result = inference->result;
    const size_t count = ulna_tensor_count(output);
    const size_t size = inference->task->variant == CLASS_TOKEN && output->shape.rank == 3
                            ? ULNA_MIN((size_t)output->shape.dims[2], count)
                            : count;
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += (double)ulna_real(output, i) * ulna_real(output, i);
    if (!(sum > 0 && isfinite(sum)))
        return ulna_fail(err, ULNA_INVALID, "output '%s' has a length of %g, so it is no embedding",
                         output->name, sqrt(sum));
    result->embedding = ulna_region_new(&result->region, float, size);
    if (!result->embedding)
        return ulna_no_memory(err);
    for (size_t i = 0; i < size; i++)
        result->embedding[i] = (float)(ulna_real(output, i) / sqrt(sum));
    result->embedding_size = size;
    result->kind = ULNA_EMBEDDING;
    return ULNA_OK;
}

const ulna_task_family ulna_embedding_family = {
    .name = "embedding",
    .gives = ULNA_EMBEDDING,
    .match = match,
    .prepare = ulna_prepare_inputs,
    .interpret = interpret,
};
