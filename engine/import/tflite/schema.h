/* The numbers of the fields that the importer reads in TFLite's schema. Those of an operator's options stand
 * where they are read. */
#ifndef ULNA_IMPORT_TFLITE_SCHEMA_H
#define ULNA_IMPORT_TFLITE_SCHEMA_H

#include <stdint.h>

enum { MODEL_VERSION, MODEL_CODES, MODEL_SUBGRAPHS, MODEL_BUFFERS = 4, MODEL_METADATA = 6, MODEL_SIGNATURES };
enum { CODE_OLD_BUILTIN, CODE_CUSTOM, CODE_VERSION, CODE_BUILTIN };
enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE };
enum { SIGNATURE_INPUTS, SIGNATURE_OUTPUTS, SIGNATURE_NAME, SIGNATURE_SUBGRAPH = 4 };
enum { ENTRY_NAME, ENTRY_INDEX }; /* of a signature's tensors, and of the metadata's buffers */
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS };

enum {
    TENSOR_SHAPE,
    TENSOR_TYPE,
    TENSOR_BUFFER,
    TENSOR_NAME,
    TENSOR_QUANTIZATION,
    TENSOR_IS_VARIABLE,
    TENSOR_SPARSITY,
    TENSOR_SHAPE_SIGNATURE,
    TENSOR_HAS_RANK,
    TENSOR_EXTERNAL_BUFFER = 10
};
enum { TYPE_INT8 = 9, TYPE_RESOURCE = 13, TYPE_INT4 = 17 }; /* among the values of TENSOR_TYPE */
enum {
    QUANTIZATION_SCALES = 2,
    QUANTIZATION_ZERO_POINTS,
    QUANTIZATION_DETAILS_TYPE,
    QUANTIZATION_DETAILS,
    QUANTIZATION_AXIS
};
enum { DETAILS_OF_BLOCKS = 2 };
enum { BLOCKS_SCALES, BLOCKS_ZERO_POINTS, BLOCKS_SIZE };
enum { SPARSITY_ORDER, SPARSITY_BLOCK_MAP, SPARSITY_LEVELS };
enum { LEVEL_IS_COMPRESSED, LEVEL_LENGTH, LEVEL_SEGMENTS_TYPE, LEVEL_INDICES_TYPE = 4 };

enum {
    OPERATOR_CODE,
    OPERATOR_INPUTS,
    OPERATOR_OUTPUTS,
    OPERATOR_OPTIONS_TYPE,
    OPERATOR_CUSTOM_OPTIONS = 5,
    OPERATOR_INTERMEDIATES = 8,
    OPERATOR_LARGE_OPTIONS_OFFSET,
    OPERATOR_LARGE_OPTIONS_SIZE,
    OPERATOR_LATER_OPTIONS_TYPE
};

enum { BUILTIN_CUSTOM = 32, BUILTIN_VAR_HANDLE = 142 };

/* NULL for a code that is newer than Ulna. */
const char *tflite_builtin_name(int32_t code);

/* Of the operator of this name, builtin or custom. A later version may change the result, so it is refused.
 */
int32_t tflite_newest_version(const char *name);

/* By the number in BuiltinOptions, or that in BuiltinOptions2 plus TFLITE_LATER_OPTIONS. */
enum { TFLITE_LATER_OPTIONS = 256 };
typedef struct {
    const char *name; /* NULL for a type without fields */
    int known_fields; /* a later one is refused too */
} tflite_options_type;
tflite_options_type tflite_options_type_of(int number);

#endif
