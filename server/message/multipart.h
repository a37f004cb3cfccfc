/* multipart/form-data. The boundary is read from the body's first line, so no header is needed. */
#ifndef ULNA_MESSAGE_MULTIPART_H
#define ULNA_MESSAGE_MULTIPART_H

#include "engine/base/buffer.h"

/* All bytes here lie in the body. */
typedef struct {
    ulna_bytes delimiter, rest;
} ulna_form;

typedef struct {
    ulna_bytes name, content;
    bool is_file; /* it has a file name */
} ulna_form_part;

/* False when the body does not start as a form does. */
bool ulna_form_open(ulna_bytes body, ulna_form *form);

bool ulna_form_has_more(const ulna_form *form);
ulna_status ulna_form_next(ulna_form *form, ulna_form_part *part, ulna_error *err);

#endif
