#include "server/infer/decode.h"

#include <stdio.h>
#include <string.h>

#include "engine/graph/memory.h"
#include "engine/graph/util.h"
#include "server/codec/numbers.h"
#include "server/codec/text.h"
#include "server/infer/fit.h"
#include "server/models/noise.h"
#include "server/vision/vision.h"

ulna_tensor_list ulna_list_tensors(const ulna_tensor *tensors, size_t count)
{
    ulna_tensor_list list = {"none"};
    for (size_t i = 0, length = 0; i < count && length < sizeof list.text; i++)
        length += (size_t)snprintf(list.text + length, sizeof list.text - length, "%s'%s' %s %s",
                                   i ? ", " : "", tensors[i].name, ulna_types[tensors[i].type].name,
                                   ulna_shape_text(&tensors[i].shape).text);
    return list;
}

/* The model's input that this one names, or the count of inputs when it is to take the next free place. */
static size_t named_place(const ulna_input *input, const ulna_model_info *info)
{
    return input->name ? ulna_find_input(info, input->name) : info->input_count;
}

/* For each of the model's inputs, finds the request's, or leaves NULL. */
static ulna_status bind(const ulna_request *request, const ulna_model_info *info, const ulna_input **bound,
                        ulna_error *err)
{
    const size_t count = info->input_count;
    for (size_t i = 0; i < request->input_count; i++) {
        const ulna_input *input = &request->inputs[i];
        const size_t place = named_place(input, info);
        if (place == count && input->name && !(input->name_is_hint && request->input_count == 1))
            return ulna_fail(err, ULNA_INVALID, "the model has no input '%.200s', expected %s", input->name,
                             ulna_list_tensors(info->inputs, count).text);
        if (place < count && bound[place])
            return ulna_fail(err, ULNA_INVALID, "input '%s' came twice, expected it once", input->name);
        if (place < count)
            bound[place] = input;
    }
    for (size_t i = 0, next = 0; i < request->input_count; i++) {
        const ulna_input *input = &request->inputs[i];
        const bool is_empty_list = input->kind == ULNA_INPUT_NUMBERS && input->array.data.size == 2;
        if (named_place(input, info) < count || (!count && is_empty_list))
            continue;
        while (next < count && bound[next])
            next++;
        if (next == count)
            return ulna_fail(err, ULNA_INVALID, "%zu inputs came, expected %zu: %s", request->input_count,
                             count, ulna_list_tensors(info->inputs, count).text);
        bound[next] = input;
    }
    return ULNA_OK;
}

/* The type in which an input's numbers are scanned. A complex element is two of them. */
static ulna_type scanned_type(const ulna_input *input, const ulna_tensor *port)
{
    const bool to_quantize =
        input->array.datatype && input->array.datatype->kind == 'f' && ulna_is_quantized(port);
    return to_quantize || port->type == ULNA_COMPLEX64 ? ULNA_FLOAT32 : port->type;
}

static ulna_status check_size(const ulna_request *request, const ulna_tensor *port, uint64_t bytes,
                              ulna_error *err)
{
    if (ulna_shape_is_fixed(&port->shape) || bytes <= request->limits.body)
        return ULNA_OK;
    return ulna_fail(err, ULNA_TOO_LARGE, "the tensor would take %llu bytes, past the limit of %zu",
                     (unsigned long long)bytes, request->limits.body);
}

/* Works out the tensor's shape from what was declared, or else from how the numbers were nested. */
static ulna_status fit_numbers(const ulna_shape *declared, ulna_shape nesting, const ulna_tensor *port,
                               ulna_shape *shape, ulna_error *err)
{
    size_t count = ulna_shape_span(&nesting, 0, nesting.rank);
    if (port->type == ULNA_COMPLEX64) {
        if (count % 2)
            return ulna_fail(err, ULNA_INVALID, "%zu numbers came, expected two for each complex element",
                             count);
        count /= 2;
        nesting = (ulna_shape){1, {(int64_t)count}};
    }
    if (declared->rank == ULNA_UNKNOWN_RANK) {
        const bool is_flat = nesting.rank == 1 || (nesting.rank == 0 && port->shape.rank > 0);
        return is_flat ? ulna_fit_count(count, &port->shape, shape, err)
                       : ulna_fit_shape(&nesting, &port->shape, shape, err);
    }
    ULNA_TRY(ulna_fit_shape(declared, &port->shape, shape, err));
    ulna_shape unused;
    return nesting.rank > 1 ? ulna_fit_shape(&nesting, shape, &unused, err)
                            : ulna_fit_count(count, shape, &unused, err);
}

/* Refuses a long list by its count alone, before memory is taken for it. Short ones are scanned first, as are
 * nested ones that are nearly right, so that the message can name their shape or their faulty element. */
static ulna_status check_count(const ulna_input *input, const ulna_tensor *port, ulna_error *err)
{
    enum { SHORT_LIST = 8192 };
    if (input->count <= SHORT_LIST)
        return ULNA_OK;
    const ulna_shape *declared = &input->array.shape;
    const ulna_shape *expected =
        ulna_shape_is_fixed(&port->shape) || declared->rank < 0 ? &port->shape : declared;
    const ulna_bytes inside =
        ulna_bytes_trim((ulna_bytes){input->array.data.at + 1, input->array.data.size - 1});
    const bool is_flat = !ulna_bytes_start_with(inside, "[") && port->type != ULNA_COMPLEX64;
    const bool is_far_off =
        ulna_shape_is_fixed(expected) && input->count / 4 > ulna_shape_span(expected, 0, expected->rank);
    ulna_shape unused;
    return is_flat || is_far_off ? ulna_fit_count(input->count, expected, &unused, err) : ULNA_OK;
}

static ulna_status decode_numbers(const ulna_request *request, const ulna_input *input,
                                  const ulna_tensor *port, ulna_tensor *tensor, ulna_error *err)
{
    const ulna_type type = scanned_type(input, port);
    ulna_shape nesting;
    ULNA_TRY(check_count(input, port, err));
    ULNA_TRY(check_size(request, port, (uint64_t)input->count * ulna_types[type].size, err));
    tensor->data = ulna_allocate(input->count * ulna_types[type].size);
    if (!tensor->data)
        return ulna_no_memory(err);
    ulna_status status =
        ulna_numbers_scan(input->array.data, type, tensor->data, input->count, &nesting, err);
    if (status != ULNA_OK && ulna_is_quantized(port) && type == port->type &&
        strstr(err->message, "whole number"))
        ulna_error_prefix(err, "it takes stored values, or real ones with \"datatype\": \"FP32\"");
    ULNA_TRY(status);
    ULNA_TRY(fit_numbers(&input->array.shape, nesting, port, &tensor->shape, err));
    if (type == port->type || port->type == ULNA_COMPLEX64)
        return ULNA_OK;

    void *floats = tensor->data;
    const ulna_array real = {ulna_datatype_of(type), tensor->shape,
                             .data = {floats, ulna_tensor_count(tensor) * sizeof(float)}};
    tensor->data = NULL;
    status = ulna_tensor_allocate(tensor, err);
    if (status == ULNA_OK)
        status = ulna_array_convert(&real, tensor, err);
    ulna_free(floats);
    return status;
}

static ulna_status decode_array(const ulna_request *request, const ulna_input *input, const ulna_tensor *port,
                                ulna_tensor *tensor, ulna_error *err)
{
    ulna_array array = input->array;
    if (input->kind == ULNA_INPUT_RAW) {
        array.datatype = ulna_datatype_of(port->type);
        if (array.data.size % array.datatype->size)
            return ulna_fail(err, ULNA_INVALID, "%zu bytes came, expected whole %s elements for shape %s",
                             array.data.size, array.datatype->name, ulna_shape_text(&port->shape).text);
        ULNA_TRY(ulna_fit_count(array.data.size / array.datatype->size, &port->shape, &array.shape, err));
    }
    ULNA_TRY(ulna_fit_shape(&array.shape, &port->shape, &tensor->shape, err));
    ULNA_TRY(ulna_shape_check(&tensor->shape, tensor->type, err));
    ULNA_TRY(check_size(request, port, ulna_tensor_bytes(tensor), err));
    ULNA_TRY(ulna_tensor_allocate(tensor, err));
    return ulna_array_convert(&array, tensor, err);
}

static ulna_status decode_input(const ulna_request *request, const ulna_input *input,
                                const ulna_served *served, size_t place, ulna_decoded *decoded,
                                ulna_error *err)
{
    const ulna_served_info *about = ulna_served_describe(served);
    const ulna_tensor *port = &about->info->inputs[place];
    ulna_tensor *tensor = &decoded->tensors[place];
    if (input->kind == ULNA_INPUT_PICTURE) {
        ulna_placement later;
        ulna_placement *placement = decoded->has_picture ? &later : &decoded->placement;
        decoded->has_picture = true;
        return ulna_intake_fill(&about->vision->intakes[place], &input->picture, tensor, placement, err);
    }
    if (input->array.datatype)
        ULNA_TRY(ulna_fit_datatype(input->array.datatype, port, request->dialect == ULNA_DIALECT_OIP, err));
    return input->kind == ULNA_INPUT_NUMBERS ? decode_numbers(request, input, port, tensor, err)
                                             : decode_array(request, input, port, tensor, err);
}

static ulna_status decode_bound(const ulna_request *request, const ulna_input *const *bound,
                                const ulna_served *served, bool fill_missing, ulna_decoded *decoded,
                                ulna_error *err)
{
    const ulna_model_info *info = ulna_served_describe(served)->info;
    for (size_t i = 0; i < info->input_count; i++)
        if (!bound[i] && !fill_missing)
            return ulna_fail(err, ULNA_INVALID, "input '%s' is missing, expected \"inputs\": %s",
                             info->inputs[i].name, ulna_list_tensors(info->inputs, info->input_count).text);
    for (size_t i = 0; i < info->input_count; i++) {
        decoded->tensors[decoded->count++] = info->inputs[i];
        const ulna_status status = bound[i] ? decode_input(request, bound[i], served, i, decoded, err)
                                            : ulna_noise(info, i, &decoded->tensors[i], err);
        if (status != ULNA_OK)
            return ulna_fail_in(err, status, "input '%s'", info->inputs[i].name);
    }
    return ULNA_OK;
}

ulna_status ulna_decode(const ulna_request *request, const ulna_served *served, bool fill_missing,
                        ulna_decoded *decoded, ulna_error *err)
{
    const ulna_model_info *info = ulna_served_describe(served)->info;
    const ulna_input **bound =
        (const ulna_input **)ulna_calloc(info->input_count + 1, sizeof(const ulna_input *));
    *decoded = (ulna_decoded){ulna_calloc(info->input_count + 1, sizeof(ulna_tensor))};
    ulna_status status = bound && decoded->tensors ? bind(request, info, bound, err) : ulna_no_memory(err);
    if (status == ULNA_OK)
        status = decode_bound(request, bound, served, fill_missing, decoded, err);
    ulna_free((void *)bound);
    return status;
}

void ulna_decoded_free(ulna_decoded *decoded)
{
    for (size_t i = 0; i < decoded->count; i++)
        ulna_free(decoded->tensors[i].data);
    ulna_free(decoded->tensors);
    *decoded = (ulna_decoded){0};
}

/* The most that decoding an input for this place can take. What will be refused takes nothing. */
static uint64_t input_memory(const ulna_request *request, const ulna_input *input,
                             const ulna_served_info *about, size_t place)
{
    const ulna_tensor *port = &about->info->inputs[place];
    const uint64_t size = ulna_types[port->type].size;
    ulna_error unused;
    uint64_t bytes = input->array.data.size;
    if (input->kind == ULNA_INPUT_PICTURE)
        return ulna_intake_memory(&about->vision->intakes[place], &input->picture);
    if (input->kind == ULNA_INPUT_ARRAY)
        bytes = bytes / input->array.datatype->size * size;
    if (input->kind == ULNA_INPUT_NUMBERS)
        bytes = check_count(input, port, &unused) != ULNA_OK
                    ? 0
                    : (uint64_t)input->count * ulna_types[scanned_type(input, port)].size;
    return check_size(request, port, bytes, &unused) == ULNA_OK ? bytes : 0;
}

size_t ulna_request_memory(const ulna_request *request, const ulna_served *served)
{
    const ulna_served_info *about = ulna_served_describe(served);
    const size_t count = about->info->input_count;
    const ulna_input **bound = (const ulna_input **)ulna_calloc(count + 1, sizeof(const ulna_input *));
    ulna_error unused;
    uint64_t total = 0;
    if (bound && bind(request, about->info, bound, &unused) == ULNA_OK)
        for (size_t i = 0; i < count; i++)
            total += bound[i] ? input_memory(request, bound[i], about, i) : 0;
    ulna_free((void *)bound);
    return (size_t)ULNA_MIN(total, SIZE_MAX / 2);
}
