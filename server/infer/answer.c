/* Phase 2: decode, run, encode. */
#include <string.h>

#include "engine/graph/memory.h"
#include "engine/graph/util.h"
#include "server/codec/json_writer.h"
#include "server/infer/decode.h"
#include "server/infer/findings.h"
#include "server/infer/outputs.h"

static void write_text(ulna_buffer *json, const char *key, const char *text)
{
    ulna_buffer_text(json, key);
    ulna_json_string(json, text);
}

static void write_microseconds(ulna_buffer *json, const char *key, uint64_t ns)
{
    ulna_buffer_text(json, key);
    ulna_json_integer(json, (int64_t)((ns + 500) / 1000));
}

static ulna_status write_profile(ulna_buffer *json, const char *model, const ulna_run_record *record,
                                 ulna_error *err)
{
    ulna_profile *profile = ulna_profile_create();
    const ulna_status status = profile ? ulna_profile_add(profile, record, err) : ulna_no_memory(err);
    if (status == ULNA_OK) {
        cJSON *document = ulna_profile_json(profile, model);
        ulna_buffer_text(json, ",\"profile\":");
        ulna_json_document(json, document);
        cJSON_Delete(document);
    }
    ulna_profile_free(profile);
    return status;
}

typedef struct {
    ulna_result result;
    const ulna_run_record *record;
    uint64_t queue_ns;
    ulna_buffer binary;
} job;

static ulna_status write_answer(job *done, ulna_answer *answer, ulna_error *err)
{
    const ulna_result *result = &done->result;
    const ulna_request *request = result->request;
    ulna_buffer *json = &answer->body;
    write_text(json, "{\"model_name\":", result->about->name);
    write_text(json, ",\"model_version\":", result->about->version);
    if (request->envelope.id)
        write_text(json, ",\"id\":", request->envelope.id);

    const size_t before_findings = json->size;
    if (request->dialect == ULNA_DIALECT_ULNA)
        ULNA_TRY(ulna_write_findings(result, json, err));
    const bool by_default =
        request->wanted_count || json->size == before_findings || !result->decoded.has_picture;
    bool has_binary = false;
    if (request->dialect == ULNA_DIALECT_OIP ||
        (request->options.outputs == ULNA_UNSAID ? by_default : request->options.outputs == ULNA_YES)) {
        ulna_buffer_text(json, ",\"outputs\":");
        ULNA_TRY(ulna_write_outputs(request, result->about, result->outputs, json, &done->binary, &has_binary,
                                    err));
    }
    if (request->dialect == ULNA_DIALECT_ULNA) {
        write_microseconds(json, ",\"timing\":{\"queue_us\":", done->queue_ns);
        write_microseconds(json, ",\"decode_us\":", answer->decode_ns);
        write_microseconds(json, ",\"infer_us\":", answer->infer_ns);
        ulna_buffer_text(json, "}");
    }
    if (request->options.profile == ULNA_YES)
        ULNA_TRY(write_profile(json, result->about->name, done->record, err));
    ulna_buffer_text(json, has_binary ? "}" : "}\n");
    if (has_binary) {
        answer->content_type = "application/octet-stream";
        answer->header_length = json->size;
        ulna_buffer_add(json, done->binary.bytes, done->binary.size);
    }
    return ulna_buffer_status(&done->binary, err);
}

static ulna_status encode(job *done, ulna_answer *answer, ulna_error *err)
{
    const ulna_request *request = done->result.request;
    if (request->dialect == ULNA_DIALECT_DEEPSTACK)
        return ulna_write_deepstack(&done->result, answer, err);
    return request->options.png ? ulna_write_mask_file(&done->result, answer, err)
                                : write_answer(done, answer, err);
}

static ulna_status work(job *at_hand, ulna_served *served, ulna_runner *runner,
                        const ulna_run_options *options, ulna_answer *answer, ulna_error *err)
{
    ulna_result *result = &at_hand->result;
    const uint64_t start = ulna_now_ns();
    ULNA_TRY(ulna_check_wanted(result->request, result->about, err));
    ULNA_TRY(ulna_check_task(result->request, result->about, err));
    ULNA_TRY(ulna_decode(result->request, served, false, &result->decoded, err));
    const uint64_t decoded = ulna_now_ns();
    ULNA_TRY(ulna_run(runner, result->about->model, result->decoded.tensors, options, &result->outputs, err));
    const uint64_t ran = ulna_now_ns();
    answer->decode_ns = decoded - start;
    answer->infer_ns = ran - decoded;
    at_hand->record = ulna_runner_record(runner);
    ULNA_TRY(ulna_served_record(served, at_hand->record, err));
    ULNA_TRY(encode(at_hand, answer, err));
    answer->encode_ns = ulna_now_ns() - ran;
    return ulna_buffer_status(&answer->body, err);
}

ulna_status ulna_request_answer(const ulna_request *request, ulna_served *served, ulna_runner *runner,
                                const ulna_run_options *options, uint64_t queue_ns, ulna_answer *answer,
                                ulna_error *err)
{
    job at_hand = {{request, ulna_served_describe(served)}, .queue_ns = queue_ns};
    *answer = (ulna_answer){.content_type = "application/json"};
    const ulna_status status = work(&at_hand, served, runner, options, answer, err);
    ulna_decoded_free(&at_hand.result.decoded);
    ulna_free(at_hand.binary.bytes);
    if (status != ULNA_OK && at_hand.record)
        ulna_runner_undo(runner);
    if (status != ULNA_OK) {
        ulna_free(answer->body.bytes);
        answer->body = (ulna_buffer){0};
    }
    return status;
}
