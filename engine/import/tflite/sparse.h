/* Sparse constants. */
#ifndef ULNA_IMPORT_TFLITE_SPARSE_H
#define ULNA_IMPORT_TFLITE_SPARSE_H

#include "engine/graph/tensor.h"
#include "engine/import/tflite/flatbuffer.h"

/* Fills the data of `dense` with the bytes of `values`, placed as `sparsity` says, and stored zeros. */
ulna_status tflite_densify(flat_table sparsity, flat_vector values, ulna_tensor *dense, ulna_error *err);

#endif
