/* Values as Python prints them, which training tools store where JSON would do. Any thread. */
#ifndef ULNA_BASE_PYTHON_LITERAL_H
#define ULNA_BASE_PYTHON_LITERAL_H

#include <cJSON.h>

#include "engine/base/buffer.h"

/* Parses JSON, or a Python literal of dicts, lists, tuples, strings, decimal numbers, True, False and None.
 * A tuple becomes an array, and a key that is a number becomes its text. The caller releases *root with
 * cJSON_Delete. If the text is neither, the status is ULNA_INVALID, *root is NULL and `err` names the line.
 */
ulna_status ulna_literal_parse(ulna_bytes text, cJSON **root, ulna_error *err);

#endif
