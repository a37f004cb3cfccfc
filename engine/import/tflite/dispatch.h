/* Hands each operator to the lowering in its row, or puts a stand-in in its place. */
#ifndef ULNA_IMPORT_TFLITE_DISPATCH_H
#define ULNA_IMPORT_TFLITE_DISPATCH_H

#include "engine/import/tflite/model.h"

/* The scope's inputs must have their values. */
ulna_status tflite_read_operators(tflite_scope *scope);

/* True when the model may have resource variables. */
bool tflite_has_handles(tflite_model *model);

#endif
