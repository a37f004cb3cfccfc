/* JSON written straight into a buffer. */
#ifndef ULNA_CODEC_JSON_WRITER_H
#define ULNA_CODEC_JSON_WRITER_H

#include <cjson/cJSON.h>

#include "engine/graph/tensor.h"
#include "server/codec/buffer.h"

/* A quoted string. Bytes that are not UTF-8 become U+FFFD, so text from anywhere gives valid JSON. */
void ulna_json_string(ulna_buffer *out, const char *text);

/* A cJSON document without spaces, made valid UTF-8 likewise. NULL marks the buffer as failed. */
void ulna_json_document(ulna_buffer *out, const cJSON *document);

/* The shortest digits that read back as this float; NaN and the infinities as quoted names. */
void ulna_json_float(ulna_buffer *out, float value);
void ulna_json_integer(ulna_buffer *out, int64_t value);
void ulna_json_shape(ulna_buffer *out, const ulna_shape *shape);

/* A flat array of the stored values. A complex element is two numbers. */
void ulna_json_data(ulna_buffer *out, const ulna_tensor *tensor);

/* The most that one element of such data takes, with its comma. */
size_t ulna_json_element_room(ulna_type type);

#endif
