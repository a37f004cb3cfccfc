/* Strict reading of a JSON graph's values. A failure says what came and what was expected; the caller adds
 * where. */
#ifndef ULNA_IMPORT_JSON_VALUES_H
#define ULNA_IMPORT_JSON_VALUES_H

#include <cJSON.h>

#include "engine/layers/rules.h"

/* Parses a graph's text. Bare NaN and Infinity, which Python writes, and integers too long for a double
 * become strings, which the functions below read as numbers. The tree may take up to `max_bytes`. */
ulna_status ulna_jsongraph_parse(const char *text, size_t size, size_t max_bytes, cJSON **root,
                                 ulna_error *err);

/* True for such a string. */
bool ulna_jsongraph_is_quoted_number(const cJSON *value);

/* Keys and words match by ulna_same_word. NULL when the member is absent or null. */
cJSON *ulna_jsongraph_member(const cJSON *object, const char *key);

/* An object whose keys are among these, which end with NULL, or "comment"; none is given twice. */
enum { ULNA_JSON_MAX_KEYS = 64 };
ulna_status ulna_jsongraph_expect_keys(const cJSON *object, const char *const *keys, ulna_error *err);

void ulna_jsongraph_explain(const cJSON *value, const char *expected, ulna_error *err);
#define ulna_jsongraph_refuse(value, expected, err) \
    (ulna_jsongraph_explain(value, expected, err), ULNA_INVALID)

ulna_status ulna_jsongraph_integer(const cJSON *value, int64_t min, int64_t max, int64_t *out,
                                   ulna_error *err);
ulna_status ulna_jsongraph_int32(const cJSON *value, int32_t *out, ulna_error *err);
ulna_status ulna_jsongraph_double(const cJSON *value, double *out, ulna_error *err);
ulna_status ulna_jsongraph_float(const cJSON *value, float *out, ulna_error *err);
ulna_status ulna_jsongraph_bool(const cJSON *value, bool *out, ulna_error *err);
ulna_status ulna_jsongraph_word(const cJSON *value, const char *const *words, int *index, ulna_error *err);

/* Returns a failure from the calling function, with the key before its message. */
#define ULNA_TRY_KEY(key, call, err)                       \
    do {                                                   \
        const ulna_status keyed_ = (call);                 \
        if (keyed_ != ULNA_OK)                             \
            return ulna_fail_in(err, keyed_, "'%s'", key); \
    } while (0)

#endif
