#include "server/infer/outputs.h"

#include <string.h>

#include "engine/graph/element.h"
#include "engine/graph/memory.h"
#include "engine/graph/util.h"
#include "server/codec/json_writer.h"
#include "server/infer/decode.h"
#include "server/vision/rank.h"
#include "server/vision/vision.h"

static ulna_status mark_wanted(const ulna_request *request, const ulna_model_info *info, bool *is_wanted,
                               ulna_error *err)
{
    for (size_t i = 0; i < request->wanted_count; i++) {
        const char *name = request->wanted[i].name;
        const size_t place = ulna_find_output(info, name);
        if (place == info->output_count)
            return ulna_fail(err, ULNA_INVALID, "the model has no output '%.200s', expected any of %s", name,
                             ulna_list_tensors(info->outputs, info->output_count).text);
        if (request->wanted[i].classification && info->outputs[place].type == ULNA_COMPLEX64)
            return ulna_fail(err, ULNA_INVALID, "output '%s' is complex, so it cannot be ranked", name);
        if (is_wanted[place])
            return ulna_fail(err, ULNA_INVALID, "output '%s' was asked for twice, expected once", name);
        is_wanted[place] = true;
    }
    return ULNA_OK;
}

ulna_status ulna_check_wanted(const ulna_request *request, const ulna_served_info *about, ulna_error *err)
{
    if (!request->wanted_count)
        return ULNA_OK;
    bool *is_wanted = ulna_calloc(about->info->output_count + 1, sizeof *is_wanted);
    const ulna_status status =
        is_wanted ? mark_wanted(request, about->info, is_wanted, err) : ulna_no_memory(err);
    ulna_free(is_wanted);
    return status;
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

/* Triton's classification extension: "score:index" or "score:index:label", with the stored value as the
 * score. */
static void write_class(const destination *to, const ulna_tensor *tensor, size_t first, size_t index,
                        const char *label, ulna_buffer *text)
{
    text->size = 0;
    if (ulna_types[tensor->type].is_float)
        ulna_buffer_print(text, "%f", ulna_get_number(tensor->type, tensor->data, first + index));
    else
        ulna_json_integer(text, ulna_get_integer(tensor->type, tensor->data, first + index));
    ulna_buffer_print(text, ":%zu%s%s", index, label ? ":" : "", label ? label : "");
    const uint32_t length = (uint32_t)text->size;
    if (to->binary) {
        ulna_buffer_add(to->binary, &length, sizeof length);
        ulna_buffer_add(to->binary, text->bytes, length);
    } else if (!text->failed) {
        ulna_json_string(to->json, (const char *)text->bytes);
    }
}

/* A model whose first axis is free gets a list for each item of its batch. */
static ulna_status write_classification(const destination *to, const ulna_served_info *about, size_t place,
                                        const ulna_tensor *tensor, uint64_t wanted, ulna_error *err)
{
    const ulna_shape *declared = &about->info->outputs[place].shape;
    const bool has_labels = about->vision->decoder != ULNA_DECODER_CLASSIFY || about->vision->scores == place;
    const bool batches = declared->rank > 1 && declared->dims[0] == ULNA_FREE_AXIS;
    const size_t batch = batches ? (size_t)tensor->shape.dims[0] : 1;
    const size_t count = ulna_shape_span(&tensor->shape, batches, tensor->shape.rank);
    const size_t top = (size_t)ULNA_MIN(wanted, count), start = to->binary ? to->binary->size : 0;
    const ulna_shape shape =
        batches ? (ulna_shape){2, {(int64_t)batch, (int64_t)top}} : (ulna_shape){1, {(int64_t)top}};
    ulna_ranked *best = ulna_calloc(2 * top + 1, sizeof *best);
    if (!best)
        return ulna_no_memory(err);
    ulna_buffer text = {0};
    write_head(to->json, tensor->name, "BYTES", &shape);
    ulna_buffer_text(to->json, to->binary ? "" : ",\"data\":[");
    for (size_t i = 0; i < batch * top; i++) {
        if (i % top == 0)
            ulna_rank_best(tensor, i / top * count, count, top, best);
        const size_t index = best[i % top].index;
        ulna_buffer_text(to->json, i && !to->binary ? "," : "");
        write_class(to, tensor, i / top * count, index,
                    has_labels ? ulna_label(&about->vision->labels, (int64_t)index) : NULL, &text);
    }
    if (to->binary)
        write_binary_size(to->json, to->binary->size - start);
    else
        ulna_buffer_text(to->json, "]}");
    ulna_free(best);
    ulna_free(text.bytes);
    return ulna_buffer_status(&text, err);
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
    ulna_free(real.data);
    return ULNA_OK;
}

ulna_status ulna_pay_for_answer(const ulna_request *request, uint64_t bytes, ulna_error *err)
{
    enum { PETTY = 16 << 10 }; /* never worth losing an inference for */
    return bytes < PETTY ? ULNA_OK : ulna_account_take(request->account, bytes, "the answer", err);
}

/* The most that writing an output takes. Binary data is gathered, and then copied behind the JSON. */
static uint64_t output_memory(const ulna_request *request, const ulna_tensor *tensor, uint64_t classes,
                              bool is_binary)
{
    const uint64_t count = ulna_tensor_count(tensor);
    if (classes) {
        const uint64_t lists = tensor->shape.rank > 1 ? (uint64_t)tensor->shape.dims[0] : 1;
        return ULNA_MIN(lists * ULNA_MIN(classes, count), count) * ULNA_CLASS_MEMORY;
    }
    const bool to_real = request->options.dequantize == ULNA_YES && ulna_is_quantized(tensor);
    const ulna_type type = to_real ? ULNA_FLOAT32 : tensor->type;
    const uint64_t size = ulna_types[type].size;
    return count * (to_real * size + (is_binary ? 2 * size : ulna_json_element_room(type)));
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
        const size_t place = wanted.name ? ulna_find_output(info, wanted.name) : i;
        const bool is_binary =
            (wanted.binary == ULNA_UNSAID ? request->options.binary : wanted.binary) == ULNA_YES;
        const destination to = {json, is_binary ? binary : NULL};
        *has_binary |= is_binary;
        ULNA_TRY(ulna_pay_for_answer(
            request, output_memory(request, &outputs[place], wanted.classification, is_binary), err));
        ulna_buffer_text(json, i ? "," : "");
        if (wanted.classification)
            ULNA_TRY(write_classification(&to, about, place, &outputs[place], wanted.classification, err));
        else
            ULNA_TRY(write_output(request, &to, &outputs[place], err));
    }
    ulna_buffer_text(json, "]");
    return ULNA_OK;
}
