/* Tensor data in files beside the model. Once links are followed, such a file must lie in or below the folder
 * of the model's path, or that of the file which the path links to, as in Hugging Face's cache. */
#ifndef ULNA_IMPORT_ONNX_EXTERNAL_H
#define ULNA_IMPORT_ONNX_EXTERNAL_H

#include "engine/import/protobuf/protobuf.h"

/* The tensor's `size` bytes, which the caller frees. NULL when the reading has failed. */
uint8_t *onnx_read_external(const char *model_path, ulna_proto tensor, uint64_t size);

#endif
