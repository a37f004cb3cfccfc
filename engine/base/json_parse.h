/* The one way to parse JSON here: cJSON's parser writes a global, so calls to it take turns. Any thread. */
#ifndef ULNA_BASE_JSON_PARSE_H
#define ULNA_BASE_JSON_PARSE_H

#include <cJSON.h>

#include "engine/base/buffer.h"

/* The caller releases *root with cJSON_Delete. After a syntax error, *offset is its place in the text. */
ulna_status ulna_json_parse(ulna_bytes text, cJSON **root, size_t *offset, ulna_error *err);

/* The message for such an error, which names its line and column. */
ulna_status ulna_json_refuse(ulna_bytes text, size_t offset, ulna_error *err);

#endif
