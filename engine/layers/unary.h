/* Layers that map each element by itself. */
#ifndef ULNA_LAYERS_UNARY_H
#define ULNA_LAYERS_UNARY_H

#include "engine/graph/graph.h"

typedef enum {
    ULNA_UNARY_CLAMP,  /* min(max(x, a), b) */
    ULNA_UNARY_LINEAR, /* a x + b */
    ULNA_UNARY_ABS,
    ULNA_UNARY_NEG,
    ULNA_UNARY_SIGN,
    ULNA_UNARY_FLOOR,
    ULNA_UNARY_CEIL,
    ULNA_UNARY_ROUND, /* half to even */
    ULNA_UNARY_SQUARE,
    ULNA_UNARY_SQRT,
    ULNA_UNARY_RSQRT,
    ULNA_UNARY_RECIPROCAL,
    ULNA_UNARY_EXP,
    ULNA_UNARY_LOG,
    ULNA_UNARY_SIN,
    ULNA_UNARY_COS,
    ULNA_UNARY_ERF,
    ULNA_UNARY_SIGMOID,
    ULNA_UNARY_TANH,
    ULNA_UNARY_SCALED_TANH,  /* a tanh(b x) */
    ULNA_UNARY_LEAKY_RELU,   /* a x below 0 */
    ULNA_UNARY_ELU,          /* a (exp(x) - 1) below 0 */
    ULNA_UNARY_SELU,         /* b elu(x) */
    ULNA_UNARY_CELU,         /* a (exp(x / a) - 1) below 0 */
    ULNA_UNARY_HARD_SIGMOID, /* a x + b, clamped to 0..1 */
    ULNA_UNARY_HARD_SWISH,
    ULNA_UNARY_SILU,
    ULNA_UNARY_MISH,
    ULNA_UNARY_GELU,
    ULNA_UNARY_GELU_TANH,
    ULNA_UNARY_SOFTPLUS,
    ULNA_UNARY_SOFTSIGN,
    ULNA_UNARY_TAN,
    ULNA_UNARY_ASIN,
    ULNA_UNARY_ACOS,
    ULNA_UNARY_ATAN,
    ULNA_UNARY_SINH,
    ULNA_UNARY_COSH,
    ULNA_UNARY_ASINH,
    ULNA_UNARY_ACOSH,
    ULNA_UNARY_ATANH,
    ULNA_UNARY_EXPM1,
    ULNA_UNARY_LOG1P,
    ULNA_UNARY_ROUND_TO_BFLOAT16,
    ULNA_UNARY_NOT,
    ULNA_UNARY_IS_NAN,
    ULNA_UNARY_IS_INF, /* these three give BOOL */
} ulna_unary_function;

/* Quantized: ulna_set_real of the function of ulna_get_real. On plain integers clamp, and the functions from
 * abs to square, are exact and wrap. */
typedef struct {
    ulna_unary_function function;
    float a, b;
} ulna_unary_params;

extern const ulna_op ulna_op_unary;
extern const char *const ulna_unary_words[]; /* by function; ends with NULL */

/* With the a and b that the function usually has. */
ulna_unary_params ulna_unary_defaults(ulna_unary_function function);

float ulna_unary_apply(const ulna_unary_params *params, float x);

/* These keep real values. `quantize` goes from float, or from another quantization, to its output's;
 * `dequantize` from a quantized type or FP16 to a float type. */
extern const ulna_op ulna_op_quantize, ulna_op_dequantize;

/* Keeps stored values, by the rules of element.h; of a complex number, the real part. */
extern const ulna_op ulna_op_cast;

/* Computes the first `count` elements of a unary, quantize, dequantize or cast layer. */
void ulna_unary_map(const ulna_layer *layer, const void *x, void *y, size_t count);

/* What a unary, quantize, dequantize or cast layer with 8-bit input makes of each input byte: 256 elements
 * of the output's type, indexed by the byte read as unsigned. Neither side is quantized per channel. */
void ulna_unary_table(const ulna_layer *layer, void *table);

/* Rounds to 2^bits levels between min and max, nudged so that 0 is one of them. */
typedef struct {
    float min, max;
    int32_t bits;
    bool narrow_range;
} ulna_fake_quantize_params;

extern const ulna_op ulna_op_fake_quantize;

#endif
