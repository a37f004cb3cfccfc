/* Arrays as clients store them, in more element types than the engine has, and their way into a tensor. */
#ifndef ULNA_MEDIA_ARRAY_H
#define ULNA_MEDIA_ARRAY_H

#include "engine/base/buffer.h"
#include "engine/graph/tensor.h"

typedef struct {
    const char *name; /* as the Open Inference Protocol spells it */
    char kind;        /* as NumPy spells it: f, i, u, b or c */
    size_t size;
} ulna_datatype;

/* There is one static entry for each, so pointers compare. NULL when there is none. */
const ulna_datatype *ulna_datatype_of(ulna_type type);
const ulna_datatype *ulna_datatype_named(const char *name);
const ulna_datatype *ulna_datatype_find(char kind, size_t size);

typedef struct {
    const ulna_datatype *datatype;
    ulna_shape shape;
    bool is_big_endian, is_column_major;
    ulna_bytes data; /* need not be aligned */
    bool is_lent;    /* kernels may read it in place */
} ulna_array;

/* Refuses a shape that is past the limit for a tensor, or that disagrees with the size of the data. */
ulna_status ulna_array_check(const ulna_array *array, ulna_error *err);

/* Whether its data can be that of a tensor of this type, with no copy. */
bool ulna_array_can_stand_in(const ulna_array *array, ulna_type type);

/* Fills a tensor that has as many elements. Floats are quantized if the tensor is; integers must fit its
 * type. */
ulna_status ulna_array_convert(const ulna_array *array, const ulna_tensor *tensor, ulna_error *err);

#endif
