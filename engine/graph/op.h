/* A kind of layer, declared once. The JSON importer, `inspect`, the dot export and the operator manual all
 * read this declaration. */
#ifndef ULNA_GRAPH_OP_H
#define ULNA_GRAPH_OP_H

#include "engine/graph/tensor.h"

/* A short list of axes. */
typedef struct {
    int32_t count, values[ULNA_MAX_RANK];
} ulna_axes;

typedef enum {
    ULNA_PARAM_INT,   /* int32_t, or `count` of them */
    ULNA_PARAM_FLOAT, /* float, or `count` of them */
    ULNA_PARAM_BOOL,
    ULNA_PARAM_ENUM, /* an enum, whose values index `words` */
    ULNA_PARAM_AXES, /* ulna_axes */
} ulna_param_kind;

typedef struct {
    const char *name;
    ulna_param_kind kind;
    size_t offset;
    int count;                /* 0 for a lone value */
    const char *const *words; /* ends with NULL */
} ulna_param;

enum { ULNA_ANY_COUNT = 1 << 16, ULNA_MAX_SUBGRAPHS = 2 };

typedef struct {
    const char *name;    /* the "type" in JSON graphs and profiles */
    const char *summary; /* for the manual: what it computes, and its inputs in order */

    /* The first `min_inputs` are required, later ones may be NULL. With ULNA_ANY_COUNT none may be. */
    size_t min_inputs, max_inputs, min_outputs, max_outputs;

    /* Bit i: the output shapes follow the values of input i, not only its shape. Such inputs are small, and
     * are constants by the time that `infer` or a backend sees the layer. */
    uint32_t shape_inputs;

    /* Channels come last, after the spatial axes, in input 0 and output 0. */
    bool is_spatial;

    /* Its reference kernel keeps all the digits of FP64 tensors. Without this they are refused. */
    bool takes_fp64;

    const char *subgraphs[ULNA_MAX_SUBGRAPHS]; /* the names of those that it holds */

    /* Parameters are one plain struct without pointers. A new layer starts as a copy of `defaults`. */
    const ulna_param *params; /* ends with a NULL name */
    const void *defaults;
    size_t params_size;

    /* Checks parameters, types and shapes, so that no kernel can go wrong but by its data, and sets each
     * output's shape. All input shapes are known. Types and quantization are the importer's to set.
     * NULL for a layer that never reaches a backend: branches, loops and unsupported operators. */
    ulna_status (*infer)(ulna_layer *layer, ulna_error *err);

    uint64_t (*macs)(const ulna_layer *layer); /* multiply-adds; NULL for none */
} ulna_op;

static inline bool ulna_is_shape_input(const ulna_op *op, size_t index)
{
    return index < 32 && op->shape_inputs >> index & 1;
}

#endif
