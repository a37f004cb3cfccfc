#include "engine/session/options.h"

#include "engine/base/text.h"
#include "engine/media/numbers.h"

const ulna_option ulna_request_options[] = {
    {"top", ULNA_OPTION_POSITIVE, offsetof(ulna_request, top)},
    {"min_score", ULNA_OPTION_FRACTION, offsetof(ulna_request, min_score)},
    {"min_confidence", ULNA_OPTION_FRACTION, offsetof(ulna_request, min_score)},
    {"outputs", ULNA_OPTION_SWITCH, offsetof(ulna_request, gives_outputs)},
    {"findings", ULNA_OPTION_SWITCH, offsetof(ulna_request, gives_findings)},
    {"dequantize", ULNA_OPTION_SWITCH, offsetof(ulna_request, dequantize)},
    {"profile", ULNA_OPTION_SWITCH, offsetof(ulna_request, profile)},
    {0},
};

const ulna_option *ulna_option_find(const ulna_option *options, const char *key)
{
    while (options->key && !ulna_is_word(key, options->key))
        options++;
    return options->key ? options : NULL;
}

/* Some clients write every number as a float: 5.0, or 1e6. */
static bool read_count(const char *text, uint64_t *count)
{
    int64_t whole;
    ulna_shape shape;
    ulna_error unused;
    if (ulna_text_to_count(text, count))
        return true;
    if (ulna_numbers_scan(ulna_bytes_of(text), ULNA_INT64, &whole, 1, &shape, &unused) != ULNA_OK ||
        shape.rank || whole < 0)
        return false;
    *count = (uint64_t)whole;
    return true;
}

/* NULL when the value was stored, else what was expected. */
static const char *store(ulna_option_kind kind, const char *value, void *field)
{
    bool is_on = true;
    ulna_fraction *fraction = field;
    switch (kind) {
    case ULNA_OPTION_SWITCH:
        if (*value && !ulna_text_to_bool(value, &is_on))
            return "1 or 0, true or false";
        *(ulna_switch *)field = is_on ? ULNA_SWITCH_ON : ULNA_SWITCH_OFF;
        return NULL;
    case ULNA_OPTION_COUNT:
        return read_count(value, field) ? NULL : "a whole number, 0 or more";
    case ULNA_OPTION_POSITIVE:
        return read_count(value, field) && *(uint64_t *)field ? NULL : "a whole number, 1 or more";
    default:
        fraction->is_set =
            ulna_text_to_float(value, &fraction->value) && fraction->value >= 0 && fraction->value <= 1;
        return fraction->is_set ? NULL : "a number from 0 to 1";
    }
}

ulna_status ulna_option_store(const ulna_option *option, const char *value, void *owner, ulna_region *region,
                              ulna_error *err)
{
    void *field = (char *)owner + option->offset;
    if (option->kind != ULNA_OPTION_TEXT) {
        const char *expected = store(option->kind, value, field);
        return expected
                   ? ulna_fail(err, ULNA_INVALID, "%s is '%.40s', expected %s", option->key, value, expected)
                   : ULNA_OK;
    }
    const char **text = field;
    if (*text && strcmp(*text, value) != 0)
        return ulna_fail(err, ULNA_INVALID, "%s came twice with different values, expected one", option->key);
    *text = ulna_region_copy(region, value, strlen(value));
    return *text ? ULNA_OK : ulna_no_memory(err);
}
