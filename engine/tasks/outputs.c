#include "engine/tasks/outputs.h"

bool ulna_has_batch_axis(const ulna_task *task, const ulna_tensor *output)
{
    const ulna_shape *shape = &output->shape;
    if (shape->rank < 2 || shape->dims[0] == ULNA_FREE_AXIS)
        return shape->rank >= 2;
    const ulna_shape *pictures =
        ulna_takes_pictures(task) ? &task->model->inputs[task->picture_input].shape : NULL;
    return pictures && pictures->rank == 4 && pictures->dims[0] == shape->dims[0];
}

size_t ulna_list_length(const ulna_task *task, const ulna_tensor *tensor)
{
    const ulna_shape *shape = &tensor->shape;
    int64_t length = 1;
    for (int i = ulna_has_batch_axis(task, tensor); i < shape->rank; i++) {
        if (shape->dims[i] == 1)
            continue;
        if (length != 1)
            return 0;
        length = shape->dims[i];
    }
    return shape->rank > 0 && length > 0 ? (size_t)length : 0;
}

bool ulna_ends_in_shape(const ulna_tensor *tensor, int64_t rows, int64_t columns)
{
    const ulna_shape *shape = &tensor->shape;
    return tensor->type != ULNA_COMPLEX64 && shape->rank >= 3 && shape->dims[shape->rank - 2] == rows &&
           shape->dims[shape->rank - 1] == columns;
}

ulna_status ulna_refuse_shape(const ulna_inference *inference, const ulna_tensor *output,
                              const char *expected, ulna_error *err)
{
    return ulna_fail(err, ULNA_INVALID, "output '%s' is %s, but the decoder '%s' expects %s", output->name,
                     ulna_shape_text(&output->shape).text, inference->task->family->name, expected);
}
