/* The one way to parse JSON here: cJSON's parser writes a global, so calls to it take turns. Any thread. */
#ifndef ULNA_IMPORT_JSON_PARSE_H
#define ULNA_IMPORT_JSON_PARSE_H

#include <cJSON.h>
#include <stddef.h>

#include "engine/graph/error.h"

/* `text` needs no NUL and may start with a UTF-8 byte order mark; only white space may follow its value.
 * The caller releases *root with cJSON_Delete. A syntax error names its line and column. */
ulna_status ulna_json_parse(const char *text, size_t size, cJSON **root, ulna_error *err);

#endif
