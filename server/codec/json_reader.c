#include "server/codec/json_reader.h"

#include <string.h>
#include <strings.h>

#include "engine/graph/memory.h"
#include "engine/import/json/parse.h"
#include "server/codec/json_writer.h"
#include "server/codec/numbers.h"
#include "server/codec/text.h"

enum { LONG_PICTURE = 1024 }; /* shorter strings stay in the envelope, whatever they look like */

typedef struct {
    const uint8_t *start, *at, *end;
    const ulna_json_rules *rules;
    size_t bypassed; /* the bytes so far that do not count as envelope */
    ulna_buffer envelope, *spans;
    ulna_error *err;
} reader;

static ulna_bytes rest_of(const reader *in)
{
    return (ulna_bytes){in->at, (size_t)(in->end - in->at)};
}

/* The next byte that is not white space, or 0 at the end. */
static uint8_t peek(reader *in)
{
    while (in->at < in->end && ulna_is_space(*in->at))
        in->at++;
    return in->at < in->end ? *in->at : 0;
}

static void copy(reader *in, size_t size)
{
    ulna_buffer_add(&in->envelope, in->at, size);
    in->at += size;
}

static bool accept(reader *in, uint8_t byte)
{
    const bool found = peek(in) == byte;
    if (found)
        copy(in, 1);
    return found;
}

static ulna_status refuse(const reader *in, const char *expected)
{
    if (in->at == in->end)
        return ulna_fail(in->err, ULNA_INVALID, "the JSON ends too soon, expected %s", expected);
    size_t line = 1;
    const uint8_t *line_start = in->start;
    for (const uint8_t *next; (next = memchr(line_start, '\n', (size_t)(in->at - line_start))); line++)
        line_start = next + 1;
    return ulna_fail(in->err, ULNA_INVALID, "the JSON has '%s' at line %zu, column %zu, expected %s",
                     ulna_bytes_excerpt(rest_of(in)).text, line, (size_t)(in->at - line_start) + 1, expected);
}

static ulna_status check_room(const reader *in, size_t more)
{
    if ((size_t)(in->at - in->start) - in->bypassed + more <= in->rules->max_envelope)
        return ULNA_OK;
    return ulna_fail(in->err, ULNA_TOO_LARGE,
                     "the JSON is past the limit of %zu bytes apart from tensor data and base64 pictures",
                     in->rules->max_envelope);
}

static void add_span(reader *in, size_t size)
{
    const ulna_bytes span = {in->at, size};
    ulna_json_integer(&in->envelope, (int64_t)(in->spans->size / sizeof span));
    ulna_buffer_add(in->spans, &span, sizeof span);
    in->at += size;
}

static bool is_base64_picture(ulna_bytes text)
{
    return ulna_bytes_start_with(text, "/9j/") || ulna_bytes_start_with(text, "\\/9j\\/") ||
           ulna_bytes_start_with(text, "iVBORw0KGgo") || ulna_bytes_start_with(text, "data:");
}

/* cJSON would cut a string at \u0000 or at a malformed escape, and lets control characters through. */
static ulna_status read_string(reader *in)
{
    const uint8_t *const first = in->at++;
    for (; in->at < in->end && *in->at != '"'; in->at++) {
        ULNA_TRY(check_room(in, 0));
        if (*in->at < ' ')
            return refuse(in, "a closing quote or an escape");
        if (*in->at != '\\' || in->at + 1 == in->end)
            continue;
        char escape[7] = {0};
        memcpy(escape, in->at, in->end - in->at < 6 ? 2 : 6);
        if (escape[1] == 'u'
                ? strspn(escape + 2, "0123456789abcdefABCDEF") < 4 || strspn(escape + 2, "0") == 4
                : !escape[1] || !strchr("\"\\/bfnrt", escape[1]))
            return refuse(in, "an escape for a character other than NUL");
        in->at++;
    }
    if (in->at == in->end)
        return refuse(in, "a closing quote");
    ulna_buffer_add(&in->envelope, first, (size_t)(++in->at - first));
    return ULNA_OK;
}

static ulna_status read_string_or_picture(reader *in)
{
    const ulna_bytes inside = {in->at + 1, rest_of(in).size - 1};
    const uint8_t *quote = is_base64_picture(inside) ? memchr(inside.at, '"', inside.size) : NULL;
    if (!quote || quote - inside.at < LONG_PICTURE || quote[-1] == '\\')
        return read_string(in);
    const size_t size = (size_t)(quote + 1 - in->at);
    in->bypassed += size;
    add_span(in, size);
    return ULNA_OK;
}

/* Tensor data holds no brace, and no string but the non-finite names, so it ends before the first of those.
 */
static const uint8_t *find_data_stop(const uint8_t *at, const uint8_t *end)
{
    for (;;) {
        const uint8_t *quote = memchr(at, '"', (size_t)(end - at));
        const uint8_t *brace = memchr(at, '}', (size_t)((quote ? quote : end) - at));
        if (brace || !quote)
            return brace ? brace : end;
        const size_t name = ulna_quoted_name_length((ulna_bytes){quote, (size_t)(end - quote)});
        for (at = quote + name; at < end && ulna_is_space(*at);)
            at++;
        if (!name || (at < end && *at == ':'))
            return quote;
    }
}

static bool starts_a_key(const uint8_t *quote, const uint8_t *end)
{
    const uint8_t *at = quote + 1;
    while (at < end && *at != '"')
        at += *at == '\\' && at + 1 < end ? 2 : 1;
    for (at += at < end; at < end && ulna_is_space(*at);)
        at++;
    return at < end && *at == ':';
}

/* Takes the array at hand as tensor data if it can be that; *taken says whether it did. */
static ulna_status take_data(reader *in, bool *taken)
{
    const uint8_t *const stop = find_data_stop(in->at, in->end), *last = stop - 1;
    while (ulna_is_space(*last) || *last == ',')
        last--;
    *taken = *last == ']' && (stop == in->end || *stop == '}' || starts_a_key(stop, in->end));
    if (*taken) {
        in->bypassed += (size_t)(last + 1 - in->at);
        add_span(in, (size_t)(last + 1 - in->at));
    } else if ((size_t)(stop - in->at) > in->rules->max_envelope) {
        in->at = stop;
        return refuse(in, "a number or ']' in tensor data");
    }
    return ULNA_OK;
}

static ulna_status read_value(reader *in, size_t depth, bool under_data, bool may_be_data);

static ulna_status read_object(reader *in, size_t depth, bool under_data)
{
    if (accept(in, '}'))
        return ULNA_OK;
    const size_t data_key_length = strlen(in->rules->data_key);
    do {
        if (peek(in) != '"')
            return refuse(in, "a key in double quotes");
        const uint8_t *key = in->at + 1;
        ULNA_TRY(read_string(in));
        const ulna_bytes name = ulna_bytes_trim((ulna_bytes){key, (size_t)(in->at - key) - 1});
        const bool is_data =
            under_data || (depth == 1 && name.size == data_key_length &&
                           strncasecmp((const char *)name.at, in->rules->data_key, data_key_length) == 0);
        if (!accept(in, ':'))
            return refuse(in, "':'");
        ULNA_TRY(read_value(in, depth, is_data, is_data));
    } while (accept(in, ','));
    return accept(in, '}') ? ULNA_OK : refuse(in, "',' or '}'");
}

static ulna_status read_array(reader *in, size_t depth, bool under_data)
{
    if (accept(in, ']'))
        return ULNA_OK;
    do
        ULNA_TRY(read_value(in, depth, under_data, false));
    while (accept(in, ','));
    return accept(in, ']') ? ULNA_OK : refuse(in, "',' or ']'");
}

static ulna_status read_scalar(reader *in)
{
    static const char *const words[] = {"true", "false", "null", NULL};
    for (const char *const *word = words; *word; word++) {
        if (ulna_bytes_start_with(rest_of(in), *word)) {
            copy(in, strlen(*word));
            return ULNA_OK;
        }
    }
    const size_t length = ulna_number_length(rest_of(in));
    if (!length)
        return refuse(in, "a value");
    add_span(in, length);
    return ULNA_OK;
}

static ulna_status read_value(reader *in, size_t depth, bool under_data, bool may_be_data)
{
    const uint8_t first = peek(in);
    ULNA_TRY(check_room(in, 0));
    if (first == '"')
        return read_string_or_picture(in);
    if (first != '{' && first != '[')
        return read_scalar(in);
    bool taken = false;
    if (first == '[' && may_be_data)
        ULNA_TRY(take_data(in, &taken));
    if (taken)
        return ULNA_OK;
    if (depth >= in->rules->max_nesting || depth >= CJSON_NESTING_LIMIT)
        return ulna_fail(in->err, ULNA_INVALID, "the JSON is nested deeper than the limit of %zu", depth);
    copy(in, 1);
    return first == '{' ? read_object(in, depth + 1, under_data) : read_array(in, depth + 1, under_data);
}

static ulna_status read_document(reader *in, ulna_json *json)
{
    ULNA_TRY(read_value(in, 0, peek(in) == '[', true));
    peek(in);
    if (in->at < in->end)
        return refuse(in, "nothing after the value");
    ULNA_TRY(check_room(in, 0));
    ULNA_TRY(ulna_buffer_status(&in->envelope, in->err));
    ULNA_TRY(ulna_buffer_status(in->spans, in->err));
    return ulna_json_parse((const char *)in->envelope.bytes, in->envelope.size, &json->root, in->err);
}

ulna_status ulna_json_read(ulna_bytes text, const ulna_json_rules *rules, ulna_json *json, ulna_error *err)
{
    const ulna_bytes trimmed = ulna_bytes_trim(text);
    *json = (ulna_json){0};
    reader in = {text.at, trimmed.at, trimmed.at + trimmed.size, rules, .spans = &json->spans, .err = err};
    const ulna_status status = read_document(&in, json);
    ulna_free(in.envelope.bytes);
    return status;
}

void ulna_json_free(ulna_json *json)
{
    cJSON_Delete(json->root);
    ulna_free(json->spans.bytes);
    *json = (ulna_json){0};
}

static ulna_bytes text_of(const ulna_json *json, const cJSON *node)
{
    if (cJSON_IsNumber(node))
        return ((const ulna_bytes *)json->spans.bytes)[node->valueint];
    const char *text = cJSON_IsString(node)  ? node->valuestring
                       : cJSON_IsTrue(node)  ? "true"
                       : cJSON_IsFalse(node) ? "false"
                                             : "";
    return (ulna_bytes){(const uint8_t *)text, strlen(text)};
}

ulna_bytes ulna_json_numbers(const ulna_json *json, const cJSON *node)
{
    const ulna_bytes text = text_of(json, node);
    const bool is_text = cJSON_IsString(node) ? ulna_number_length(text) != text.size || !text.size ||
                                                    ulna_is_digit(text.at[text.size - 1])
                                              : ulna_bytes_start_with(text, "\"");
    return is_text ? (ulna_bytes){0} : text;
}

ulna_bytes ulna_json_picture(const ulna_json *json, const cJSON *node)
{
    ulna_bytes text = text_of(json, node);
    if (cJSON_IsNumber(node) && text.at[0] == '"')
        text = (ulna_bytes){text.at + 1, text.size - 2};
    return is_base64_picture(text) ? text : (ulna_bytes){0};
}

ulna_status ulna_json_member(const cJSON *object, const char *key, const cJSON **member, ulna_error *err)
{
    const cJSON *found = NULL;
    *member = NULL;
    for (const cJSON *item = cJSON_IsObject(object) ? object->child : NULL; item; item = item->next) {
        if (!ulna_is_word(item->string, key))
            continue;
        if (found)
            return ulna_fail(err, ULNA_INVALID, "the key \"%s\" came twice, expected it once", key);
        found = item;
    }
    *member = cJSON_IsNull(found) ? NULL : found;
    return ULNA_OK;
}

const char *ulna_json_kind(const ulna_json *json, const cJSON *node)
{
    const ulna_bytes span = cJSON_IsNumber(node) ? text_of(json, node) : (ulna_bytes){0};
    return cJSON_IsObject(node)                                        ? "an object"
           : cJSON_IsArray(node) || ulna_bytes_start_with(span, "[")   ? "an array"
           : cJSON_IsString(node) || ulna_bytes_start_with(span, "\"") ? "a string"
           : cJSON_IsNumber(node)                                      ? "a number"
           : cJSON_IsBool(node)                                        ? "a boolean"
                                                                       : "null";
}
