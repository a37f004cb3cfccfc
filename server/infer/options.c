/* A request's options. They may come in the query, in a form, in the JSON or its "parameters", or as flags.
 */
#include <string.h>

#include "engine/graph/util.h"
#include "server/codec/numbers.h"
#include "server/codec/text.h"
#include "server/infer/parsed.h"

typedef enum { TEXT, FORMAT, CHOICE, COUNT, POSITIVE, FRACTION } option_kind;

typedef struct {
    const char *key;
    option_kind kind;
    size_t offset;
} option;

#define AT(field) offsetof(ulna_request, field)

static const option options[] = {
    {"model", TEXT, AT(envelope.model)},
    {"version", TEXT, AT(envelope.version)},
    {"id", TEXT, AT(envelope.id)},
    {"api_key", TEXT, AT(envelope.api_key)},
    {"priority", COUNT, AT(envelope.priority)},
    {"timeout", COUNT, AT(envelope.timeout_us)},
    {"sequence_id", TEXT, AT(envelope.sequence_id)},
    {"sequence_start", CHOICE, AT(options.sequence_start)},
    {"sequence_end", CHOICE, AT(options.sequence_end)},
    {"top", POSITIVE, AT(options.top)},
    {"min_score", FRACTION, AT(options.min_score)},
    {"min_confidence", FRACTION, AT(options.min_score)},
    {"outputs", CHOICE, AT(options.outputs)},
    {"dequantize", CHOICE, AT(options.dequantize)},
    {"profile", CHOICE, AT(options.profile)},
    {"binary_data_output", CHOICE, AT(options.binary)},
    {"format", FORMAT, AT(options.png)},
};

static const option *find(const char *key)
{
    for (size_t i = 0; i < ULNA_COUNT(options); i++)
        if (ulna_is_word(key, options[i].key))
            return &options[i];
    return NULL;
}

bool ulna_is_request_option(const char *key)
{
    return find(key) != NULL;
}

/* Some clients write every number as a float: 5.0, or 1e6. */
static bool read_count(const char *text, uint64_t *count)
{
    int64_t whole;
    ulna_shape shape;
    ulna_error unused;
    if (ulna_text_to_count(text, count))
        return true;
    const ulna_bytes number = {(const uint8_t *)text, strlen(text)};
    if (ulna_numbers_scan(number, ULNA_INT64, &whole, 1, &shape, &unused) != ULNA_OK || shape.rank ||
        whole < 0)
        return false;
    *count = (uint64_t)whole;
    return true;
}

/* NULL when the value was stored, else what was expected. */
static const char *store(option_kind kind, const char *value, void *field)
{
    bool yes = true;
    switch (kind) {
    case FORMAT:
        *(bool *)field = ulna_is_word(value, "png");
        return *(bool *)field || ulna_is_word(value, "json") ? NULL : "json or png";
    case CHOICE:
        if (*value && !ulna_text_to_bool(value, &yes))
            return "1 or 0, true or false";
        *(ulna_choice *)field = yes ? ULNA_YES : ULNA_NO;
        return NULL;
    case COUNT:
        return read_count(value, field) ? NULL : "a whole number, 0 or more";
    case POSITIVE:
        return read_count(value, field) && *(uint64_t *)field ? NULL : "a whole number, 1 or more";
    default:
        yes = ulna_text_to_float(value, field) && *(float *)field >= 0 && *(float *)field <= 1;
        return yes ? NULL : "a number from 0 to 1";
    }
}

ulna_status ulna_request_set(ulna_request *request, const char *key, const char *value, ulna_error *err)
{
    const option *known = find(key);
    if (!known)
        return ULNA_OK;
    void *field = (char *)request + known->offset;
    if (known->kind != TEXT) {
        const char *expected = store(known->kind, value, field);
        return expected
                   ? ulna_fail(err, ULNA_INVALID, "%s is '%.40s', expected %s", known->key, value, expected)
                   : ULNA_OK;
    }
    const char **text = field;
    if (*text && strcmp(*text, value) != 0)
        return ulna_fail(err, ULNA_INVALID, "%s came twice with different values, expected one", known->key);
    *text = ulna_region_copy(&request->region, value, strlen(value));
    return *text ? ULNA_OK : ulna_no_memory(err);
}
