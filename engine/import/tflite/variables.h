/* What a model keeps between runs: variable tensors and resource variables. One that is read and then
 * assigned becomes a pair of the graph's state ports. Any other is only a name for its value. One that a
 * branch or loop touches is captured: it becomes a further input and output of that layer and its subgraphs.
 */
#ifndef ULNA_IMPORT_TFLITE_VARIABLES_H
#define ULNA_IMPORT_TFLITE_VARIABLES_H

#include "engine/import/tflite/model.h"

typedef struct tflite_capture {
    tflite_variable *variable;
    const tflite_tensor *as;
    ulna_tensor *at_start[2], *now[2]; /* in each subgraph; NULL until it is read, or has a value there */
    const tflite_call *call;
    struct tflite_capture *next, *outer;
} tflite_capture;

/* A branch or loop whose two subgraphs are being read. */
struct tflite_call {
    tflite_tensor *const *arguments;
    size_t argument_count;
    int side; /* which subgraph is being read */
    tflite_capture *captures;
    size_t capture_count;
};

/* NULL when memory runs out. The name must last as long as the import. */
tflite_variable *tflite_named_variable(tflite_model *model, const char *name);

/* A variable without a value starts as real zeros, shaped like the tensor that it is read `as`. */
ulna_status tflite_read_variable(tflite_scope *scope, tflite_variable *variable, const tflite_tensor *as,
                                 ulna_tensor **value);
ulna_status tflite_assign_variable(tflite_scope *scope, tflite_variable *variable, const tflite_tensor *as,
                                   ulna_tensor *value);

/* The present value of any tensor: a variable, a constant or a result. */
ulna_status tflite_read_tensor(tflite_scope *scope, tflite_tensor *tensor, ulna_tensor **value);

/* Its variables are the caller's again. */
void tflite_end_call(const tflite_call *call);

/* After all other ports. */
ulna_status tflite_add_state_ports(tflite_model *model, ulna_graph *graph);

#endif
