#include "engine/tasks/pictures.h"

#include <string.h>

#include "engine/base/util.h"
#include "engine/tasks/draw.h"
#include "engine/tasks/place.h"

static bool has_batch_axis(const ulna_preprocess *preprocess)
{
    const ulna_shape *shape = &preprocess->port->shape;
    return shape->rank == 4 || (shape->rank == 3 && shape->dims[0] == ULNA_FREE_AXIS && preprocess->planar);
}

/* The first picture decides any free size, and the others are fitted to that. */
static ulna_placement place(const ulna_preprocess *preprocess, const ulna_value *values, size_t index)
{
    const ulna_picture_settings *fit = &preprocess->recipe.values;
    const ulna_placement first =
        ulna_place_picture(&values[0].picture, fit, preprocess->size, preprocess->max_pixels);
    const size_t size[2] = {first.axes[ULNA_X].input, first.axes[ULNA_Y].input};
    const ulna_picture *picture = &values[index].picture;
    const ulna_placement own = ulna_place_picture(picture, fit, preprocess->size, preprocess->max_pixels);
    return own.axes[ULNA_X].input == size[ULNA_X] && own.axes[ULNA_Y].input == size[ULNA_Y]
               ? own
               : ulna_place_picture(picture, fit, size, preprocess->max_pixels);
}

static ulna_status refuse_to_guess(const ulna_task *task, ulna_error *err)
{
    ulna_error_set(
        err,
        "nothing tells how the model wants its pixels scaled, and a guess would give wrong answers. "
        "Add ?preprocess=NAME to the request, or preprocess = NAME to the model's settings. NAME is "
        "imagenet for classifiers from torchvision or timm; signed (-1 to 1) for TensorFlow's MobileNets and "
        "Teachable Machine; unit (0 to 1) for most other models; or raw (0 to 255) for Keras models that "
        "rescale by themselves. The web page shows the answer under each");
    return task->hint ? ulna_fail_in(err, ULNA_INVALID, "%s. Without that", task->hint) : ULNA_INVALID;
}

static ulna_status choose_shape(const ulna_request *request, const ulna_preprocess *preprocess,
                                const ulna_value *values, size_t count, ulna_tensor *tensor, ulna_error *err)
{
    const ulna_tensor *port = preprocess->port;
    const int64_t rows = has_batch_axis(preprocess) ? port->shape.dims[0] : 1;
    if (rows != ULNA_FREE_AXIS && (int64_t)count > rows)
        return ulna_fail(err, ULNA_INVALID, "%zu pictures came, but its shape %s has room for %lld", count,
                         ulna_shape_text(&port->shape).text, (long long)rows);
    const ulna_placement first = place(preprocess, values, 0);
    ulna_shape *shape = &tensor->shape;
    *shape = port->shape;
    if (shape->rank == 4)
        shape->dims[preprocess->planar ? 1 : 3] = (int64_t)preprocess->channels;
    if (shape->dims[0] == ULNA_FREE_AXIS)
        shape->dims[0] = (int64_t)count;
    for (int axis = ULNA_X; axis <= ULNA_Y; axis++)
        shape->dims[preprocess->axes[axis]] = (int64_t)first.axes[axis].input;
    ULNA_TRY(ulna_shape_check(shape, port->type, err));
    if (count > 1 && request->max_tensor_bytes && ulna_tensor_bytes(tensor) > request->max_tensor_bytes)
        return ulna_fail(err, ULNA_TOO_LARGE,
                         "%zu pictures would take %zu bytes as a tensor, past the limit of %zu", count,
                         ulna_tensor_bytes(tensor), request->max_tensor_bytes);
    return ULNA_OK;
}

static size_t area_of(const ulna_placement *placement)
{
    return placement->axes[ULNA_X].input * placement->axes[ULNA_Y].input;
}

/* Notes in a picture's result where it lies, and with `preview` makes room for its pixels. */
static ulna_status note_picture(const ulna_request *request, const ulna_preprocess *preprocess,
                                const ulna_placement *placement, ulna_result *result, ulna_error *err)
{
    result->placement = *placement;
    if (request->preview != ULNA_SWITCH_ON)
        return ULNA_OK;
    result->recipe = preprocess->recipe;
    result->preview = ulna_region_array(&result->region, area_of(placement), 3);
    return result->preview ? ULNA_OK : ulna_no_memory(err);
}

ulna_status ulna_prepare_pictures(ulna_inference *inference, size_t input, const ulna_value *values,
                                  size_t count, ulna_error *err)
{
    const ulna_request *request = inference->request;
    ulna_preprocess preprocess = inference->task->preprocess[input];
    ulna_tensor *tensor = &inference->inputs[input];
    if (!preprocess.channels)
        return ulna_fail(err, ULNA_INVALID, "a picture came, expected %s %s, which has no place for one",
                         ulna_types[tensor->type].name, ulna_shape_text(&tensor->shape).text);
    ULNA_TRY(ulna_preprocess_override(&preprocess, &request->settings, &inference->region, err));
    if (!preprocess.table)
        return refuse_to_guess(inference->task, err);
    ULNA_TRY(choose_shape(request, &preprocess, values, count, tensor, err));
    ULNA_TRY(ulna_tensor_allocate(tensor, err));

    const size_t rows = has_batch_axis(&preprocess) ? (size_t)tensor->shape.dims[0] : 1,
                 row_bytes = ulna_tensor_bytes(tensor) / rows;
    const bool is_first = !inference->picture_rows;
    if (is_first)
        inference->picture_rows = rows;
    if (is_first && count > 1)
        ULNA_TRY(ulna_result_begin_batch(inference->result, count, err));
    memset((uint8_t *)tensor->data + count * row_bytes, 0, (rows - count) * row_bytes);
    for (size_t i = 0; i < count; i++) {
        const ulna_placement placement = place(&preprocess, values, i);
        ulna_result *result = is_first && count > 1 ? inference->result->batch[i] : inference->result;
        if (is_first)
            ULNA_TRY(note_picture(request, &preprocess, &placement, result, err));
        const ulna_status status =
            ulna_draw(&preprocess, &values[i].picture, &placement, inference->threads,
                      (uint8_t *)tensor->data + i * row_bytes, is_first ? result->preview : NULL, err);
        if (status != ULNA_OK)
            return count > 1 ? ulna_fail_in(err, status, "picture %zu of %zu", i + 1, count) : status;
    }
    return ULNA_OK;
}

uint64_t ulna_pictures_memory(const ulna_task *task, const ulna_request *request, size_t input,
                              const ulna_value *values, size_t count)
{
    ulna_preprocess preprocess = task->preprocess[input];
    ulna_tensor tensor = *preprocess.port;
    ulna_error unused;
    if (!preprocess.channels || ulna_preprocess_override(&preprocess, &request->settings, NULL, &unused) ||
        !preprocess.recipe.from.scaling ||
        choose_shape(request, &preprocess, values, count, &tensor, &unused))
        return 0;
    uint64_t drawing = 0, previews = 0;
    for (size_t i = 0; i < count; i++) {
        const ulna_placement placement = place(&preprocess, values, i);
        drawing = ULNA_MAX(drawing, ulna_draw_memory(&preprocess, &values[i].picture, &placement));
        previews += request->preview == ULNA_SWITCH_ON
                        ? (uint64_t)area_of(&placement) * ULNA_PREVIEW_BYTES_PER_PIXEL
                        : 0;
    }
    return ulna_tensor_bytes(&tensor) + drawing + previews;
}

ulna_placement ulna_placement_of_tensor(const ulna_preprocess *preprocess, const ulna_tensor *tensor)
{
    ulna_placement placement = {0};
    for (int axis = ULNA_X; axis <= ULNA_Y; axis++) {
        const int64_t length =
            preprocess->channels ? ULNA_MAX(tensor->shape.dims[preprocess->axes[axis]], 1) : 1;
        placement.axes[axis] = (ulna_extent){(size_t)length, (size_t)length, 0, length};
    }
    return placement;
}
