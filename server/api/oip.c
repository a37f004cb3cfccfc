/* The Open Inference Protocol's metadata, with Triton's configuration and statistics. */
#include <inttypes.h>

#include "server/api/describe.h"
#include "server/api/routes.h"

/* Ulna sets no limit but that on memory; clients need a number. */
enum { MAX_BATCH_SIZE = 1024 };

ulna_outcome ulna_get_oip_server(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    (void)call, (void)err;
    ulna_buffer_text(out, "{\"name\":\"ulna\",\"version\":\"" ULNA_VERSION
                          "\",\"extensions\":[\"binary_tensor_data\","
                          "\"classification\",\"sequence\",\"sequence(string_id)\",\"schedule_policy\","
                          "\"model_configuration\",\"model_repository\",\"statistics\"]}\n");
    return ULNA_HTTP_OK;
}

/* An object that starts with the model's name, and goes on as `write` has it. */
static ulna_outcome describe(const ulna_call *call, ulna_buffer *out, ulna_error *err,
                             void (*write)(ulna_buffer *out, const ulna_served_info *about,
                                           const ulna_settings *settings))
{
    ulna_slot *slot;
    const ulna_outcome outcome = ulna_call_model(call, &slot, err);
    if (outcome != ULNA_HTTP_OK)
        return outcome;
    ulna_write_text(out, "{\"name\":", slot->name);
    write(out, ulna_served_describe(slot->served), call->api->settings);
    ulna_buffer_text(out, "}\n");
    return ULNA_HTTP_OK;
}

static void write_metadata(ulna_buffer *out, const ulna_served_info *about, const ulna_settings *settings)
{
    (void)settings;
    ulna_write_signature(out, about, true);
}

static void write_ready(ulna_buffer *out, const ulna_served_info *about, const ulna_settings *settings)
{
    (void)about, (void)settings;
    ulna_buffer_text(out, ",\"ready\":true");
}

static bool have_batch_axis(const ulna_tensor *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (tensors[i].shape.rank < 2 || tensors[i].shape.dims[0] != ULNA_FREE_AXIS)
            return false;
    return count > 0;
}

static void write_ports(ulna_buffer *out, const ulna_tensor *tensors, size_t count, bool batches,
                        const char *format)
{
    for (size_t i = 0; i < count; i++) {
        const ulna_shape *shape = &tensors[i].shape;
        ulna_write_text(out, i ? ",{\"name\":" : "{\"name\":", tensors[i].name);
        ulna_buffer_print(out, ",\"data_type\":\"TYPE_%s\",\"dims\":[%s", ulna_types[tensors[i].type].name,
                          shape->rank == ULNA_UNKNOWN_RANK ? "-1" : "");
        for (int axis = batches; axis < shape->rank; axis++)
            ulna_buffer_print(out, "%s%" PRId64, axis > (int)batches ? "," : "", shape->dims[axis]);
        ulna_buffer_text(out, "]");
        if (format)
            ulna_buffer_print(out, ",\"format\":\"FORMAT_%s\"", format);
        ulna_buffer_text(out, "}");
    }
}

static void write_config(ulna_buffer *out, const ulna_served_info *about, const ulna_settings *settings)
{
    const ulna_model_info *info = about->info;
    const bool batches = !info->has_state && have_batch_axis(info->inputs, info->input_count) &&
                         have_batch_axis(info->outputs, info->output_count);
    ulna_write_text(out, ",\"platform\":", info->metadata.format);
    ulna_buffer_print(out, ",\"backend\":\"ulna\",\"max_batch_size\":%d,\"input\":[",
                      batches ? MAX_BATCH_SIZE : 0);
    write_ports(out, info->inputs, info->input_count, batches,
                about->picture_layout && info->input_count == 1 ? about->picture_layout : "NONE");
    ulna_buffer_text(out, "],\"output\":[");
    write_ports(out, info->outputs, info->output_count, batches, NULL);
    ulna_buffer_text(out, "]");
    if (info->has_state)
        ulna_buffer_print(out, ",\"sequence_batching\":{\"max_sequence_idle_microseconds\":%" PRIu64 "}",
                          settings->sequence_timeout_ns / 1000);
}

ulna_outcome ulna_get_oip_model(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    return describe(call, out, err, write_metadata);
}

ulna_outcome ulna_get_oip_ready(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    return describe(call, out, err, write_ready);
}

ulna_outcome ulna_get_oip_config(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    return describe(call, out, err, write_config);
}

static void write_statistics(ulna_buffer *out, const ulna_slot *slot)
{
    const ulna_statistics *sums = &slot->statistics;
    const uint64_t count = sums->total.count;
    const struct {
        const char *key;
        uint64_t count, ns;
    } durations[] = {{"success", count, sums->total.ns},
                     {"fail", sums->failures, sums->failure_ns},
                     {"queue", count, sums->queue.ns},
                     {"compute_input", count, sums->decode_ns},
                     {"compute_infer", count, sums->infer_ns},
                     {"compute_output", count, sums->encode_ns},
                     {"cache_hit"},
                     {"cache_miss"},
                     {0}};
    ulna_write_text(out, "{\"name\":", slot->name);
    ulna_write_text(out, ",\"version\":", ulna_served_describe(slot->served)->version);
    ulna_buffer_print(out,
                      ",\"last_inference\":%" PRIu64 ",\"inference_count\":%" PRIu64
                      ",\"execution_count\":%" PRIu64 ",\"inference_stats\":{",
                      sums->latest_ms, count, count);
    for (size_t i = 0; durations[i].key; i++)
        ulna_buffer_print(out, "%s\"%s\":{\"count\":%" PRIu64 ",\"ns\":%" PRIu64 "}", i ? "," : "",
                          durations[i].key, durations[i].count, durations[i].ns);
    ulna_buffer_text(out, "},\"batch_stats\":[]}");
}

ulna_outcome ulna_get_oip_statistics(ulna_call *call, ulna_buffer *out, ulna_error *err)
{
    ulna_slot *named = NULL;
    const ulna_outcome outcome = call->name ? ulna_call_model(call, &named, err) : ULNA_HTTP_OK;
    size_t count = 0;
    ulna_buffer_text(out, "{\"model_stats\":[");
    for (const ulna_slot *slot = call->api->registry->first; slot; slot = slot->next) {
        if (slot->served && (!call->name || slot == named)) {
            ulna_buffer_text(out, count++ ? "," : "");
            write_statistics(out, slot);
        }
    }
    ulna_buffer_text(out, "]}\n");
    return outcome;
}
