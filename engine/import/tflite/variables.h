/* What a model keeps between runs: variable tensors and resource variables. One that is read and then
 * assigned becomes a pair of the graph's state ports. Any other is only a name for its value. */
#ifndef ULNA_IMPORT_TFLITE_VARIABLES_H
#define ULNA_IMPORT_TFLITE_VARIABLES_H

#include "engine/import/tflite/model.h"

/* Both return NULL when memory runs out. The name must last as long as the import. */
tflite_variable *tflite_new_variable(tflite_model *model);
tflite_variable *tflite_named_variable(tflite_model *model, const char *name);

/* A variable without a value starts as real zeros, shaped like the tensor that it is read `as`. */
ulna_status tflite_read_variable(tflite_scope *scope, tflite_variable *variable, const tflite_tensor *as,
                                 ulna_tensor **value);
void tflite_assign_variable(const tflite_model *model, tflite_variable *variable, ulna_tensor *value);

/* After all other ports. */
ulna_status tflite_add_state_ports(tflite_model *model, ulna_graph *graph);

void tflite_forget_variables(tflite_model *model);

#endif
