#include "engine/media/npy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/text.h"
#include "engine/base/util.h"

static const char magic[] = "\x93NUMPY";

enum { LENGTH_OFFSET = 8, MAX_HEADER = 4096, HEADER_ALIGNMENT = 64 };

bool ulna_is_npy(ulna_bytes file)
{
    return ulna_bytes_start_with(file, magic);
}

/* The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (1, 4), } */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    if (!at)
        return "";
    at += strlen(key);
    return at + strspn(at, "'\": ");
}

static ulna_status read_datatype(const char *text, ulna_array *array, ulna_error *err)
{
    if (text[0] && strchr("<>|=", text[0]) && text[1]) {
        array->is_big_endian = text[0] == '>';
        array->datatype = ulna_datatype_find(text[1], strtoul(text + 2, NULL, 10));
    }
    if (array->datatype)
        return ULNA_OK;
    return ulna_fail(err, ULNA_UNSUPPORTED, "the .npy file holds '%s', expected floats, integers or bools",
                     ulna_bytes_excerpt((ulna_bytes){(const uint8_t *)text, strcspn(text, "'\"")}).text);
}

static ulna_status read_shape(const char *text, ulna_shape *shape, ulna_error *err)
{
    if (*text++ != '(')
        return ulna_fail(err, ULNA_INVALID, "the .npy header has no shape");
    for (text += strspn(text, " "); *text != ')'; text += strspn(text, "L, ")) {
        if (shape->rank == ULNA_MAX_RANK)
            return ulna_fail(err, ULNA_INVALID, "the .npy array has more than %d axes", ULNA_MAX_RANK);
        char *end;
        errno = 0;
        shape->dims[shape->rank++] = strtoll(text, &end, 10);
        if (end == text || errno)
            return ulna_fail(err, ULNA_INVALID, "the .npy header has a malformed shape");
        text = end;
    }
    return ULNA_OK;
}

ulna_status ulna_npy_read(ulna_bytes file, ulna_array *array, ulna_error *err)
{
    uint32_t length = 0;
    if (!ulna_is_npy(file) || file.size < LENGTH_OFFSET + sizeof length)
        return ulna_fail(err, ULNA_INVALID, "the .npy file ends within its header");
    const int version = file.at[sizeof magic - 1];
    if (version < 1 || version > 3)
        return ulna_fail(err, ULNA_UNSUPPORTED, "the .npy file has version %d, expected 1 to 3", version);
    const size_t start = LENGTH_OFFSET + (version == 1 ? 2 : 4);
    memcpy(&length, file.at + LENGTH_OFFSET, start - LENGTH_OFFSET);
    if (length > file.size - start)
        return ulna_fail(err, ULNA_INVALID, "the .npy file ends within its header");

    char header[MAX_HEADER];
    const size_t kept = ULNA_MIN(length, sizeof header - 1);
    memcpy(header, file.at + start, kept);
    header[kept] = 0;
    const char *order = value_of(header, "fortran_order");
    if (*order != 'T' && *order != 'F')
        return ulna_fail(err, ULNA_INVALID, "the .npy header has no fortran_order");
    *array = (ulna_array){.is_column_major = *order == 'T',
                          .data = {file.at + start + length, file.size - start - length}};
    ULNA_TRY(read_datatype(value_of(header, "descr"), array, err));
    ULNA_TRY(read_shape(value_of(header, "shape"), &array->shape, err));
    const ulna_status status = ulna_array_check(array, err);
    return status == ULNA_OK ? ULNA_OK : ulna_fail_in(err, status, "the .npy file");
}

void ulna_npy_write(ulna_buffer *out, const ulna_tensor *tensor)
{
    const ulna_datatype *datatype = ulna_datatype_of(tensor->type);
    const size_t start = out->size;
    ulna_buffer_text(out, magic);
    ulna_buffer_add(out, "\1\0\0\0", 4);
    const size_t header = out->size;
    ulna_buffer_print(out, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                      datatype->size == 1 ? '|' : '<', datatype->kind, datatype->size);
    for (int i = 0; i < tensor->shape.rank; i++)
        ulna_buffer_print(out, "%lld,", (long long)tensor->shape.dims[i]);
    ulna_buffer_text(out, ")}");
    ulna_buffer_print(out, "%*s", (int)(HEADER_ALIGNMENT - (out->size - start) % HEADER_ALIGNMENT), "\n");
    const uint16_t length = (uint16_t)(out->size - header);
    if (!out->failed)
        memcpy(out->bytes + start + LENGTH_OFFSET, &length, sizeof length);
    ulna_buffer_add(out, tensor->data, ulna_tensor_bytes(tensor));
}
