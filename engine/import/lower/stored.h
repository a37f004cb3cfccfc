/* Constants as ONNX and TensorFlow store them: little-endian bytes, or a protobuf list of numbers. A type
 * that Ulna lacks is read into a wider one, or refused. */
#ifndef ULNA_IMPORT_LOWER_STORED_H
#define ULNA_IMPORT_LOWER_STORED_H

#include "engine/import/lower/emit.h"
#include "engine/import/protobuf/protobuf.h"

typedef enum {
    ULNA_STORED_UNREADABLE,
    ULNA_STORED_AS_IS,
    ULNA_STORED_SIGNED,
    ULNA_STORED_UNSIGNED,
    ULNA_STORED_HALF, /* computed in FP32, which has the fast kernels, but FP16 as an input of the graph */
    ULNA_STORED_BFLOAT16,
} ulna_stored_kind;

typedef struct ulna_stored_type {
    const char *name;
    ulna_stored_kind kind;
    ulna_type type;
    unsigned bits;       /* of an element; two of 4 bits share a byte, or a list entry */
    uint32_t list_field; /* in the format's tensor message */
    ulna_wire list_wire;
} ulna_stored_type;

/* The entry of a format's table for a type's number. One that is unreadable fails the import as unsupported.
 */
const ulna_stored_type *emit_stored_type(ulna_emitter *e, const ulna_stored_type *table, size_t count,
                                         int64_t number);

/* Appends an axis; a negative length is a free one. */
void emit_append_axis(ulna_emitter *e, ulna_shape *shape, int64_t length);

/* A type that is held in a wider one still rounds to its own precision. */
ulna_tensor *emit_cast_to_stored(ulna_emitter *e, ulna_tensor *x, const ulna_stored_type *stored);

ulna_tensor *emit_input(ulna_emitter *e, const char *name, const ulna_stored_type *stored,
                        const ulna_shape *declared);

/* How many bytes the file holds for a constant of this shape, which is checked. */
uint64_t emit_stored_size(ulna_emitter *e, const ulna_stored_type *stored, const ulna_shape *shape);

ulna_tensor *emit_stored_bytes(ulna_emitter *e, const ulna_stored_type *stored, const ulna_shape *shape,
                               const uint8_t *bytes, size_t size);

/* With `may_be_short` the list's last value repeats, and an empty list gives zeros. */
ulna_tensor *emit_stored_list(ulna_emitter *e, const ulna_stored_type *stored, const ulna_shape *shape,
                              ulna_proto_list list, bool may_be_short);

/* A list as a vector of INT64, or of FP32 if its wire type is FIXED32. */
ulna_tensor *emit_list(ulna_emitter *e, ulna_proto_list list);

/* Copies a list of integers that must fit, in number and in value, and returns its length. */
int emit_read_list(ulna_emitter *e, ulna_proto_list list, const char *name, int32_t *values, int capacity);

#endif
