#include "engine/import/json/parse.h"

#include <ctype.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

static bool starts_with(const char *text, size_t size, const char *prefix)
{
    return size >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

static ulna_status refuse(const char *text, size_t size, size_t offset, ulna_error *err)
{
    size_t line = 1, column = 1;
    for (size_t i = 0; i < offset; i++) {
        line += text[i] == '\n';
        column = text[i] == '\n' ? 1 : column + 1;
    }
    int shown = 0;
    while (shown < 20 && offset + (size_t)shown < size &&
           isprint((unsigned char)text[offset + (size_t)shown]))
        shown++;
    return ulna_fail(err, ULNA_INVALID, "malformed JSON at line %zu, column %zu, near '%.*s'", line, column,
                     shown, text + offset);
}

ulna_status ulna_json_parse(const char *text, size_t size, cJSON **root, ulna_error *err)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    *root = NULL;
    if (starts_with(text, size, "\xff\xfe") || starts_with(text, size, "\xfe\xff"))
        return ulna_fail(err, ULNA_INVALID, "the text is UTF-16, expected JSON in UTF-8");
    if (starts_with(text, size, "\xef\xbb\xbf"))
        text += 3, size -= 3;
    if (!size)
        return ulna_fail(err, ULNA_INVALID, "the text is empty, expected JSON");

    const char *end = text;
    pthread_mutex_lock(&turn);
    errno = 0;
    cJSON *parsed = cJSON_ParseWithLengthOpts(text, size, &end, false);
    const bool out_of_memory = errno == ENOMEM;
    pthread_mutex_unlock(&turn);

    size_t offset = (size_t)(end - text);
    while (parsed && offset < size && isspace((unsigned char)text[offset]))
        offset++;
    if (parsed && offset == size) {
        *root = parsed;
        return ULNA_OK;
    }
    cJSON_Delete(parsed);
    return out_of_memory ? ulna_no_memory(err) : refuse(text, size, offset, err);
}
