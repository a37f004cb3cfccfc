/* Layers that combine tensors element by element, broadcast as in NumPy. */
#ifndef ULNA_LAYERS_BINARY_H
#define ULNA_LAYERS_BINARY_H

#include "engine/graph/graph.h"
#include "engine/graph/quantize.h"

typedef enum {
    ULNA_BINARY_ADD,
    ULNA_BINARY_SUB,
    ULNA_BINARY_MUL,
    ULNA_BINARY_DIV, /* integers truncate; an integer division by 0 is an error, here and below */
    ULNA_BINARY_MAX,
    ULNA_BINARY_MIN,
    ULNA_BINARY_SQUARED_DIFFERENCE,
    ULNA_BINARY_PRELU, /* a where it is not negative, else a b */
    ULNA_BINARY_POW,   /* the one whose inputs may differ in type */
    ULNA_BINARY_FLOOR_DIV,
    ULNA_BINARY_FLOOR_MOD, /* has the divisor's sign */
    ULNA_BINARY_MOD,       /* has the dividend's sign */
    /* These take plain integers. A shift by a negative amount, or past the width, leaves only the sign. */
    ULNA_BINARY_BIT_AND,
    ULNA_BINARY_BIT_OR,
    ULNA_BINARY_BIT_XOR,
    ULNA_BINARY_SHIFT_LEFT,
    ULNA_BINARY_SHIFT_RIGHT,
    /* From here on the output is BOOL. */
    ULNA_BINARY_EQUAL,
    ULNA_BINARY_NOT_EQUAL,
    ULNA_BINARY_LESS,
    ULNA_BINARY_LESS_EQUAL,
    ULNA_BINARY_GREATER,
    ULNA_BINARY_GREATER_EQUAL,
    ULNA_BINARY_AND,
    ULNA_BINARY_OR,
    ULNA_BINARY_XOR,
} ulna_binary_function;

/* Quantized: both sides by ulna_get_real, the function in fp32, times ulna_inverse_scale, ulna_round_steps.
 * Plain integers are exact and wrap. */
typedef struct {
    ulna_binary_function function;
    ulna_clamp clamp;
} ulna_binary_params;

extern const ulna_op ulna_op_binary;
extern const char *const ulna_binary_words[]; /* by function; ends with NULL */

/* Inputs: a BOOL condition, the values where it is true, the values where it is false. */
extern const ulna_op ulna_op_select;

#endif
