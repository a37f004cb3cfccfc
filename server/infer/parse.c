/* Phase 1: tells a body's kind from its bytes, and takes it apart. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "engine/graph/memory.h"
#include "engine/graph/util.h"
#include "server/codec/inflate.h"
#include "server/codec/multipart.h"
#include "server/codec/npy.h"
#include "server/codec/numbers.h"
#include "server/codec/text.h"
#include "server/infer/parsed.h"

enum { MAX_INPUTS = 4096, MAX_FORM_PARTS = MAX_INPUTS, LONGEST_FIELD = 4096, LONGEST_SEQUENCE_ID = 256 };
enum { LIGHT_BODY = 32 << 10 };

ulna_request *ulna_request_create(ulna_dialect dialect, const ulna_request_limits *limits)
{
    ulna_request *request = ulna_malloc(sizeof *request);
    if (request)
        *request = (ulna_request){dialect, *limits, .options.min_score = NAN};
    return request;
}

void ulna_request_free(ulna_request *request)
{
    if (!request)
        return;
    ulna_region_free(&request->region);
    ulna_free(request->inputs);
    ulna_free(request);
}

const ulna_envelope *ulna_request_envelope(const ulna_request *request)
{
    return &request->envelope;
}

ulna_status ulna_request_hold(ulna_request *request, void *memory, ulna_error *err)
{
    return memory && ulna_region_defer(&request->region, ulna_free, memory) ? ULNA_OK : ulna_no_memory(err);
}

ulna_status ulna_request_add_input(ulna_request *request, const ulna_input *input, ulna_error *err)
{
    const size_t count = request->input_count;
    if (count == MAX_INPUTS)
        return ulna_fail(err, ULNA_TOO_LARGE, "the request is past the limit of %d inputs", MAX_INPUTS);
    if ((count & (count - 1)) == 0) {
        ulna_input *inputs = ulna_realloc(request->inputs, ULNA_MAX(2 * count, 1) * sizeof *inputs);
        if (!inputs)
            return ulna_no_memory(err);
        request->inputs = inputs;
    }
    ulna_input *added = &request->inputs[request->input_count++];
    *added = *input;
    if (!input->name)
        return ULNA_OK;
    request->held += strlen(input->name);
    added->name = ulna_region_copy(&request->region, input->name, strlen(input->name));
    return added->name ? ULNA_OK : ulna_no_memory(err);
}

static ulna_status refuse_kind(ulna_bytes file, ulna_error *err)
{
    static const struct {
        size_t offset;
        const char *mark, *kind;
    } kinds[] = {
        {0, "GIF8", "a GIF picture"},
        {8, "WEBP", "a WebP picture"},
        {4, "ftyp", "a HEIC, AVIF or MP4 file"},
        {0, "BM", "a BMP picture"},
        {0, "II*", "a TIFF picture"},
        {0, "PK\3\4", "a zip or .npz archive"},
        {0, "\xff\xfe", "UTF-16 text"},
        {0, "\xfe\xff", "UTF-16 text"},
        {8, "WAVE", "a WAV file"},
    };
    const char *expected = "JSON in UTF-8, a JPEG or PNG picture, or a .npy file";
    if (!ulna_bytes_trim(file).size)
        return ulna_fail(err, ULNA_INVALID, "nothing came, expected %s", expected);
    for (size_t i = 0; i < ULNA_COUNT(kinds); i++) {
        const size_t offset = ULNA_MIN(kinds[i].offset, file.size);
        if (ulna_bytes_start_with((ulna_bytes){file.at + offset, file.size - offset}, kinds[i].mark))
            return ulna_fail(err, ULNA_UNSUPPORTED, "%s came, expected %s", kinds[i].kind, expected);
    }
    return ulna_fail(err, ULNA_INVALID, "'%s' came, expected %s", ulna_bytes_excerpt(file).text, expected);
}

ulna_status ulna_request_add_file(ulna_request *request, const char *name, ulna_bytes file, ulna_error *err)
{
    ulna_input input = {ULNA_INPUT_ARRAY, name};
    if (ulna_is_npy(file)) {
        ULNA_TRY(ulna_npy_read(file, &input.array, err));
        return ulna_request_add_input(request, &input, err);
    }
    if (ulna_is_picture(file)) {
        input.kind = ULNA_INPUT_PICTURE;
        ULNA_TRY(ulna_picture_open(file, request->limits.pixels, &input.picture, err));
        return ulna_request_add_input(request, &input, err);
    }
    const ulna_bytes text = ulna_bytes_trim(file);
    if (ulna_bytes_start_with(text, "{") || ulna_bytes_start_with(text, "[") ||
        (text.size && ulna_number_length(text) == text.size))
        return ulna_request_add_json(request, name, file, err);
    return refuse_kind(file, err);
}

static ulna_status add_part(ulna_request *request, const ulna_form_part *part, ulna_error *err)
{
    char name[LONGEST_FIELD + 1] = {0}, value[LONGEST_FIELD + 1] = {0};
    memcpy(name, part->name.at, ULNA_MIN(part->name.size, LONGEST_FIELD));
    const ulna_bytes text = ulna_bytes_trim(part->content);
    if (!part->is_file && ulna_is_request_option(name) && text.size <= LONGEST_FIELD) {
        memcpy(value, text.at, text.size);
        return text.size ? ulna_request_set(request, name, value, err) : ULNA_OK;
    }
    const bool is_binary = text.size && text.at[0] >= 0x80 && memchr(text.at, 0, text.size);
    if (!part->is_file && !is_binary && !ulna_bytes_start_with(text, "[") &&
        !ulna_bytes_start_with(text, "{"))
        return ULNA_OK; /* a field that Ulna does not know */

    const size_t first = request->input_count;
    const ulna_status status = ulna_request_add_file(request, name, part->content, err);
    if (status != ULNA_OK)
        return ulna_fail_in(err, status, "form field '%.80s'", name);
    if (request->input_count == first + 1 && !ulna_bytes_start_with(text, "{"))
        request->inputs[first].name_is_hint = true;
    return ULNA_OK;
}

static ulna_status add_form(ulna_request *request, ulna_form *form, ulna_error *err)
{
    for (size_t parts = 0, json = 0; ulna_form_has_more(form); parts++) {
        ulna_form_part part;
        ULNA_TRY(ulna_form_next(form, &part, err));
        json += ulna_bytes_start_with(ulna_bytes_trim(part.content), "{");
        if (parts == MAX_FORM_PARTS)
            return ulna_fail(err, ULNA_TOO_LARGE, "the form is past the limit of %d parts", MAX_FORM_PARTS);
        if (json > 1)
            return ulna_fail(err, ULNA_INVALID, "the form holds several JSON objects, expected one at most");
        ULNA_TRY(add_part(request, &part, err));
    }
    return ULNA_OK;
}

/* Triton's binary extension: so many bytes of JSON and then the tensors, or with none just the only input. */
static ulna_status add_binary(ulna_request *request, ulna_bytes body, const char *header, ulna_error *err)
{
    uint64_t length;
    if (!ulna_text_to_count(header, &length) || length > body.size)
        return ulna_fail(err, ULNA_INVALID,
                         "Inference-Header-Content-Length is '%.40s', expected 0 to the body's %zu bytes",
                         header, body.size);
    if (!length) {
        request->options.binary = ULNA_YES;
        const ulna_input raw = {ULNA_INPUT_RAW, .array = {.shape = ULNA_UNKNOWN_SHAPE, .data = body}};
        return ulna_request_add_input(request, &raw, err);
    }
    request->binary = (ulna_bytes){body.at + length, body.size - (size_t)length};
    ULNA_TRY(ulna_request_add_json(request, NULL, (ulna_bytes){body.at, (size_t)length}, err));
    if (request->binary.size)
        return ulna_fail(err, ULNA_INVALID, "%zu bytes follow the last binary tensor, expected none",
                         request->binary.size);
    return ULNA_OK;
}

static ulna_status undo_encoding(ulna_request *request, const ulna_message *message, ulna_bytes *body,
                                 ulna_error *err)
{
    const char *encoding = message->content_encoding;
    *body = message->body;
    if (!encoding || !*encoding || strcasecmp(encoding, "identity") == 0) {
        if (message->inference_header_content_length || !ulna_is_gzip(*body))
            return ULNA_OK;
    } else if (strcasecmp(encoding, "gzip") != 0 && strcasecmp(encoding, "x-gzip") != 0 &&
               strcasecmp(encoding, "deflate") != 0) {
        return ulna_fail(err, ULNA_UNSUPPORTED, "Content-Encoding is '%.40s', expected gzip or deflate",
                         encoding);
    }
    ulna_buffer inflated = {0};
    ulna_status status = ulna_inflate(*body, request->limits.body, &inflated, err);
    if (status == ULNA_OK)
        status = ulna_account_take(request->account, inflated.size, "the inflated body", err);
    if (status == ULNA_OK && inflated.size > inflated.capacity)
        status = ulna_inflate(*body, request->limits.body, &inflated, err);
    if (status != ULNA_OK) {
        ulna_free(inflated.bytes);
        return status;
    }
    *body = ulna_buffer_bytes(&inflated);
    return ulna_request_hold(request, inflated.bytes, err);
}

static ulna_status settle_envelope(ulna_request *request, ulna_error *err)
{
    ulna_envelope *envelope = &request->envelope;
    envelope->sequence_start = request->options.sequence_start == ULNA_YES;
    envelope->sequence_end = request->options.sequence_end == ULNA_YES;
    if (envelope->sequence_id && (!*envelope->sequence_id || strcmp(envelope->sequence_id, "0") == 0))
        envelope->sequence_id = NULL;
    if (envelope->model && !*envelope->model)
        envelope->model = NULL;
    if (envelope->version && !*envelope->version)
        envelope->version = NULL;
    if (envelope->sequence_id && strlen(envelope->sequence_id) > LONGEST_SEQUENCE_ID)
        return ulna_fail(err, ULNA_INVALID, "sequence_id is longer than the limit of %d bytes",
                         LONGEST_SEQUENCE_ID);
    return ULNA_OK;
}

static ulna_status read_message(ulna_request *request, const ulna_message *message, ulna_error *err)
{
    ulna_bytes body;
    ulna_form form;
    request->account = message->account;
    ULNA_TRY(undo_encoding(request, message, &body, err));
    if (message->inference_header_content_length)
        ULNA_TRY(add_binary(request, body, message->inference_header_content_length, err));
    else if (ulna_form_open(body, &form))
        ULNA_TRY(add_form(request, &form, err));
    else
        ULNA_TRY(ulna_request_add_file(request, NULL, body, err));
    for (size_t i = 0; i < message->query_count; i++) {
        const ulna_query_option *option = &message->query[i];
        ULNA_TRY(ulna_request_set(request, option->key, option->value ? option->value : "", err));
    }
    if (request->dialect == ULNA_DIALECT_DEEPSTACK &&
        (request->input_count != 1 || request->inputs[0].kind != ULNA_INPUT_PICTURE))
        return ulna_fail(err, ULNA_INVALID, "expected one JPEG or PNG picture in the form field 'image'");
    ULNA_TRY(settle_envelope(request, err));
    return ulna_account_take(request->account, request->held + request->input_count * sizeof(ulna_input),
                             "the request", err);
}

bool ulna_message_is_light(const ulna_message *message)
{
    const ulna_bytes body = message->body;
    if (message->content_encoding || ulna_is_gzip(body))
        return false;
    return body.size <= LIGHT_BODY || (ulna_is_npy(body) && !message->inference_header_content_length);
}

ulna_status ulna_request_parse(const ulna_message *message, ulna_request **out, ulna_error *err)
{
    *out = ulna_request_create(message->dialect, &message->limits);
    const ulna_status status = *out ? read_message(*out, message, err) : ulna_no_memory(err);
    if (status != ULNA_OK) {
        ulna_request_free(*out);
        *out = NULL;
    }
    return status;
}
