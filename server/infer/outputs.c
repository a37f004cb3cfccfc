#include "server/infer/outputs.h"

#include <stdlib.h>
#include <string.h>

#include "engine/graph/element.h"
#include "engine/graph/util.h"
#include "server/codec/json_writer.h"
#include "server/infer/decode.h"

ulna_status ulna_check_wanted(const ulna_request *request, const ulna_served_info *about, ulna_error *err)
{
    const ulna_model_info *info = about->info;
    for (size_t i = 0; i < request->wanted_count; i++) {
        const char *name = request->wanted[i].name;
        const size_t place = ulna_find_tensor(info->outputs, info->output_count, name);
        if (place == info->output_count)
            return ulna_fail(err, ULNA_INVALID, "the model has no output '%.200s', expected any of %s", name,
                             ulna_list_tensors(info->outputs, info->output_count).text);
        if (request->wanted[i].classification && info->outputs[place].type == ULNA_COMPLEX64)
            return ulna_fail(err, ULNA_INVALID, "output '%s' is complex, so it cannot be ranked", name);
        for (size_t j = 0; j < i; j++)
            if (ulna_find_tensor(info->outputs, info->output_count, request->wanted[j].name) == place)
                return ulna_fail(err, ULNA_INVALID, "output '%s' was asked for twice, expected once", name);
    }
    return ULNA_OK;
}

ulna_status ulna_dequantize(const ulna_tensor *tensor, ulna_tensor *real, ulna_error *err)
{
    *real = (ulna_tensor){tensor->name, ULNA_FLOAT32, tensor->shape};
    ULNA_TRY(ulna_tensor_allocate(real, err));
    for (size_t i = 0, count = ulna_tensor_count(real); i < count; i++)
        ((float *)real->data)[i] = ulna_get_real(tensor, tensor->data, i);
    return ULNA_OK;
}

/* Where one output goes. */
typedef struct {
    ulna_buffer *json;
    ulna_buffer *binary; /* NULL to give its data as JSON */
} destination;

static void write_head(ulna_buffer *json, const char *name, const char *datatype, const ulna_shape *shape)
{
    ulna_buffer_text(json, "{\"name\":");
    ulna_json_string(json, name);
    ulna_buffer_text(json, ",\"datatype\":");
    ulna_json_string(json, datatype);
    ulna_buffer_text(json, ",\"shape\":");
    ulna_json_shape(json, shape);
}

static void write_binary_size(ulna_buffer *json, size_t size)
{
    ulna_buffer_print(json, ",\"parameters\":{\"binary_data_size\":%zu}}", size);
}

static void write_tensor(const destination *to, const ulna_tensor *tensor)
{
    write_head(to->json, tensor->name, ulna_types[tensor->type].name, &tensor->shape);
    if (to->binary) {
        ulna_buffer_add(to->binary, tensor->data, ulna_tensor_bytes(tensor));
        write_binary_size(to->json, ulna_tensor_bytes(tensor));
        return;
    }
    ulna_buffer_text(to->json, ",\"data\":");
    ulna_json_data(to->json, tensor);
    ulna_buffer_text(to->json, "}");
}

static ulna_status write_output(const ulna_request *request, const destination *to, const ulna_tensor *tensor,
                                ulna_error *err)
{
    if (request->options.dequantize != ULNA_YES || !ulna_is_quantized(tensor)) {
        write_tensor(to, tensor);
        return ULNA_OK;
    }
    ulna_tensor real;
    ULNA_TRY(ulna_dequantize(tensor, &real, err));
    write_tensor(to, &real);
    free(real.data);
    return ULNA_OK;
}

ulna_status ulna_write_outputs(const ulna_request *request, const ulna_served_info *about,
                               const ulna_tensor *outputs, ulna_buffer *json, ulna_buffer *binary,
                               bool *has_binary, ulna_error *err)
{
    const ulna_model_info *info = about->info;
    const size_t count = request->wanted_count ? request->wanted_count : info->output_count;
    ulna_buffer_text(json, "[");
    for (size_t i = 0; i < count; i++) {
        const ulna_wanted_output wanted =
            request->wanted_count ? request->wanted[i] : (ulna_wanted_output){0};
        const size_t place =
            wanted.name ? ulna_find_tensor(info->outputs, info->output_count, wanted.name) : i;
        const bool is_binary =
            (wanted.binary == ULNA_UNSAID ? request->options.binary : wanted.binary) == ULNA_YES;
        const destination to = {json, is_binary ? binary : NULL};
        *has_binary |= is_binary;
        ulna_buffer_text(json, i ? "," : "");
        ULNA_TRY(write_output(request, &to, &outputs[place], err));
    }
    ulna_buffer_text(json, "]");
    return ULNA_OK;
}
