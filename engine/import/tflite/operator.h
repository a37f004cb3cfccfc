/* One of the file's operators, and what its lowering to layers is written with.
 *
 * When memory runs out the graph remembers it (graph.h), so a lowering passes on what these functions return
 * and does not look inside. Its inputs and outputs are never NULL for that reason. */
#ifndef ULNA_IMPORT_TFLITE_OPERATOR_H
#define ULNA_IMPORT_TFLITE_OPERATOR_H

#include "engine/base/util.h"
#include "engine/graph/quantize.h"
#include "engine/import/tflite/flexbuffer.h"
#include "engine/import/tflite/model.h"

typedef struct tflite_operator tflite_operator;

enum { TFLITE_NO_OUTPUTS = -1 };

typedef struct {
    const char *name;
    ulna_status (*lower)(tflite_operator *op);
    size_t inputs[2];     /* the least and the most, as for ulna_op */
    int outputs;          /* exactly so many, ULNA_ANY_COUNT or TFLITE_NO_OUTPUTS; one when it is left out */
    const char *options;  /* their type in schema.c; NULL when the lowering needs none */
    const ulna_op *layer; /* these two are for a lowering that serves several rows */
    int variant;
    bool is_custom;
    bool takes_handle; /* to a resource variable */
    bool takes_blocks; /* as its second input */
} tflite_row;

/* Each family's rows, ending with a NULL name. */
extern const tflite_row tflite_elementwise_rows[], tflite_network_rows[], tflite_product_rows[],
    tflite_movement_rows[], tflite_indexing_rows[], tflite_scatter_rows[], tflite_recurrent_rows[],
    tflite_detection_rows[], tflite_control_rows[], tflite_stablehlo_rows[], tflite_audio_rows[];
extern const tflite_row *const tflite_families[]; /* all of those, and NULL */

struct tflite_operator {
    tflite_scope *scope;
    ulna_graph *graph;
    ulna_error *err;
    const tflite_row *row;
    const char *name; /* of its first output */
    flat_table table, options;

    /* The graph's tensors, and the file's. Absent inputs are NULL, up to the most that the row allows. */
    size_t input_count, output_count;
    ulna_tensor **in, **out;
    tflite_tensor **file_in, **file_out;

    const char *unsupported; /* why it is unsupported, or NULL */
};

/* Has a placeholder take the operator's place, for a reason such as "with shuffled weights". Call it before
 * any output has a producer. Its result is a failure, which the lowering passes on. */
__attribute__((format(printf, 2, 3))) ulna_status tflite_unsupported(tflite_operator *op, const char *format,
                                                                     ...);

/* These fail as ULNA_INVALID for an input from `first` up to `end` that is absent, or another count. */
ulna_status tflite_require_inputs(const tflite_operator *op, size_t first, size_t end);
ulna_status tflite_require_outputs(const tflite_operator *op, size_t count);

/* Adds the layer that gives the operator's outputs. */
ulna_status tflite_finish(tflite_operator *op, const ulna_op *kind, const void *params,
                          ulna_tensor *const *inputs, size_t input_count);

/* A tensor between two of the operator's layers. */
ulna_tensor *tflite_temporary(tflite_operator *op, const ulna_tensor *like);
#define TFLITE_PLAIN(element_type) (&(const ulna_tensor){.type = (element_type)})

/* Add a layer on the way, whose output is like `like`, or like its first input. */
ulna_tensor *tflite_step_as(tflite_operator *op, const ulna_tensor *like, const ulna_op *kind,
                            const void *params, ulna_tensor *const *inputs, size_t input_count);
ulna_tensor *tflite_step(tflite_operator *op, const ulna_op *kind, const void *params,
                         ulna_tensor *const *inputs, size_t input_count);
ulna_tensor *tflite_binary(tflite_operator *op, int binary_function, ulna_tensor *a, ulna_tensor *b);
ulna_tensor *tflite_cast(tflite_operator *op, ulna_tensor *x, ulna_type type);

#define TFLITE_INTEGERS(op, ...)                                     \
    ulna_graph_integers((op)->graph, (const int64_t[]){__VA_ARGS__}, \
                        sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
ulna_tensor *tflite_scalar_like(tflite_operator *op, const ulna_tensor *like, double stored);

/* The real values of an input as FP32. NULL when it is absent. */
ulna_tensor *tflite_as_float(tflite_operator *op, size_t input);

/* For a float operator that has quantized or FP16 weights: its inputs from `first` on become FP32. */
void tflite_dequantize_weights(tflite_operator *op, size_t first);

/* Gives `output` the real values of an FP32 tensor. */
void tflite_store(tflite_operator *op, ulna_tensor *real, ulna_tensor *output);

/* Of an input, as the file has it. */
int tflite_rank(const tflite_operator *op, size_t input);

/* An axis that is computed at run time is unsupported, and so is an activation that is no clamp. */
ulna_status tflite_constant_axis(tflite_operator *op, size_t input, int32_t *axis);
ulna_status tflite_fused_clamp(tflite_operator *op, int field, ulna_clamp *clamp);

/* A custom operator's options as bytes, or as a map. A key that is not among `keys`, which have spaces
 * between them, is unsupported. */
flat_vector tflite_custom_options(const tflite_operator *op);
ulna_status tflite_flex_options(tflite_operator *op, const char *keys, flex_value *options);

/* A lowering for a row whose layer takes the operator's inputs as they are, with its default parameters. */
ulna_status tflite_lower_directly(tflite_operator *op);

#endif
