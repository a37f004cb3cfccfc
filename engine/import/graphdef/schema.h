/* The field numbers of TensorFlow's graph.proto and its parts that Ulna reads. */
#ifndef ULNA_IMPORT_GRAPHDEF_SCHEMA_H
#define ULNA_IMPORT_GRAPHDEF_SCHEMA_H

enum { GRAPH_NODE = 1, GRAPH_VERSIONS = 4 };
enum { VERSIONS_PRODUCER = 1 };
enum { NODE_NAME = 1, NODE_OPERATOR, NODE_INPUT, NODE_ATTRIBUTE = 5 };
enum { ENTRY_KEY = 1, ENTRY_VALUE };
enum { SHAPE_AXIS = 2, SHAPE_IS_UNKNOWN };
enum { AXIS_LENGTH = 1 };

/* A list has the same fields as a value, repeated. */
enum {
    VALUE_LIST = 1,
    VALUE_TEXT,
    VALUE_INTEGER,
    VALUE_FLOAT,
    VALUE_BOOL,
    VALUE_TYPE,
    VALUE_SHAPE,
    VALUE_TENSOR
};

enum {
    TENSOR_TYPE = 1,
    TENSOR_SHAPE,
    TENSOR_BYTES = 4,
    TENSOR_FLOATS,
    TENSOR_DOUBLES,
    TENSOR_INT32S,
    TENSOR_INT64S = 10,
    TENSOR_BOOLS,
    TENSOR_HALVES = 13,
    TENSOR_UINT32S = 16,
};

#endif
