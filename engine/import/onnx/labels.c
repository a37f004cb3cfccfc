#include "engine/import/onnx/labels.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/json_parse.h"
#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/import/onnx/schema.h"

enum { MAX_TEXT = 4 << 20 };

/* Changes the quotes around Python's strings, and puts quotes around its numbers. JSON passes as it is. */
static const char *as_json(ulna_reader *reader, const char *text)
{
    char *json = ulna_reader_new(reader, char, 3 * strlen(text) + 1), *end = json, quote = 0;
    for (const char *at = text; json && *at; at++) {
        if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = (char)(quote ? 0 : *at);
            *end++ = '"';
        } else if (!quote && isdigit((unsigned char)*at)) {
            const size_t digits = strspn(at, "0123456789");
            *end++ = '"';
            end = mempcpy(end, at, digits);
            *end++ = '"';
            at += digits - 1;
        } else if (*at == '"' || (*at == '\\' && at[1])) {
            if (*at == '\\')
                at++;
            end = stpcpy(end, *at == '\'' ? "" : *at == 'x' ? "\\u00" : "\\");
            if (*at != 'x')
                *end++ = *at;
        } else {
            *end++ = *at;
        }
    }
    return json ? json : "";
}

static const char *as_lines(ulna_reader *reader, const cJSON *root)
{
    const size_t count = (size_t)cJSON_GetArraySize(root);
    const char **names = ulna_reader_new(reader, const char *, count);
    if (!names || !count)
        return NULL;
    size_t size = 1, position = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, root) {
        char *rest = "";
        const size_t index = item->string ? strtoul(item->string, &rest, 10) : position++;
        if (!cJSON_IsString(item) || *rest || index >= count || names[index] ||
            strpbrk(item->valuestring, "\r\n"))
            return NULL;
        names[index] = item->valuestring;
        size += strlen(item->valuestring) + 1;
    }
    char *lines = ulna_reader_new(reader, char, size), *end = lines;
    for (size_t i = 0; lines && i < count && names[i]; i++)
        end = stpcpy(stpcpy(end, names[i]), "\n");
    return lines;
}

const char *onnx_labels(ulna_proto model)
{
    static const char *const keys[] = {"names", "labels", "class_names", "classes", "id2label"};
    const char *lines = NULL;
    for (size_t i = 0; !lines && i < ULNA_COUNT(keys); i++) {
        const ulna_proto value = ulna_proto_get(ulna_proto_find(model, MODEL_METADATA, keys[i]), ENTRY_VALUE);
        if (!value.size || value.size > MAX_TEXT)
            continue;
        const char *json = as_json(model.reader, ulna_proto_as_text(value));
        cJSON *root;
        ulna_error unused; /* Metadata is free text, so what is no list of names is no fault. */
        const ulna_status status = ulna_json_parse(ulna_bytes_of(json), &root, &(size_t){0}, &unused);
        if (status == ULNA_NO_MEMORY)
            ulna_reader_fail(model.reader, status, "%s", unused.message);
        lines = root ? as_lines(model.reader, root) : NULL;
        cJSON_Delete(root);
    }
    return lines;
}
