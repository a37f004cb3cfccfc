#include "server/api/describe.h"

#include "server/codec/json_writer.h"

void ulna_write_text(ulna_buffer *out, const char *before, const char *text)
{
    ulna_buffer_text(out, before);
    ulna_json_string(out, text);
}

const char *ulna_state_name(const ulna_slot *slot)
{
    return slot->served ? "READY" : slot->state == ULNA_MODEL_LOADING ? "LOADING" : "UNAVAILABLE";
}

const char *ulna_state_reason(const ulna_slot *slot)
{
    return slot->state == ULNA_MODEL_UNLOADED ? "unloaded" : slot->reason.message;
}

static void write_quantization(ulna_buffer *out, const ulna_quant *quant)
{
    ulna_buffer_text(out, quant->channels ? ",\"scale\":[" : ",\"scale\":");
    ulna_json_float(out, quant->scale);
    for (int i = 1; i < quant->channels; i++) {
        ulna_buffer_text(out, ",");
        ulna_json_float(out, quant->scales[i]);
    }
    ulna_buffer_print(out, quant->channels ? "],\"zero_point\":[%d" : ",\"zero_point\":%d",
                      (int)quant->zero_point);
    for (int i = 1; i < quant->channels; i++)
        ulna_buffer_print(out, ",%d", (int)quant->zero_points[i]);
    if (quant->channels)
        ulna_buffer_print(out, "],\"axis\":%d", quant->axis);
}

static void write_tensors(ulna_buffer *out, const char *key, const ulna_tensor *tensors, size_t count,
                          bool is_plain)
{
    ulna_buffer_print(out, ",\"%s\":[", key);
    for (size_t i = 0; i < count; i++) {
        ulna_write_text(out, i ? ",{\"name\":" : "{\"name\":", tensors[i].name);
        ulna_buffer_print(out, ",\"datatype\":\"%s\",\"shape\":", ulna_types[tensors[i].type].name);
        if (tensors[i].shape.rank == ULNA_UNKNOWN_RANK)
            ulna_buffer_text(out, is_plain ? "[-1]" : "null");
        else
            ulna_json_shape(out, &tensors[i].shape);
        if (!is_plain && ulna_is_quantized(&tensors[i]))
            write_quantization(out, &tensors[i].quant);
        ulna_buffer_text(out, "}");
    }
    ulna_buffer_text(out, "]");
}

void ulna_write_signature(ulna_buffer *out, const ulna_served_info *about, bool is_plain)
{
    ulna_write_text(out, ",\"versions\":[", about->version);
    ulna_write_text(out, "],\"platform\":", about->info->metadata.format);
    write_tensors(out, "inputs", about->info->inputs, about->info->input_count, is_plain);
    write_tensors(out, "outputs", about->info->outputs, about->info->output_count, is_plain);
}

ulna_outcome ulna_call_model(const ulna_call *call, ulna_slot **slot, ulna_error *err)
{
    return ulna_registry_choose(call->api->registry, call->name, call->version, slot, err);
}
