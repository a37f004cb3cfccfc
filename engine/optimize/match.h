/* Questions that passes ask about tensors and layers. None changes anything, and all are safe on layers that
 * are not ready. */
#ifndef ULNA_OPTIMIZE_MATCH_H
#define ULNA_OPTIMIZE_MATCH_H

#include "engine/layers/binary.h"
#include "engine/layers/unary.h"

static inline bool ulna_has_shape(const ulna_tensor *tensor)
{
    return tensor->shape.rank >= 0;
}

/* Its shape rule has run, so its parameters and inputs have been checked. */
static inline bool ulna_is_inferred(const ulna_layer *layer)
{
    return layer->output_count && ulna_has_shape(layer->outputs[0]);
}

static inline bool ulna_is_constant(const ulna_tensor *tensor)
{
    return tensor && tensor->data;
}

static inline bool ulna_is_float_constant(const ulna_tensor *tensor)
{
    return tensor->data && tensor->type == ULNA_FLOAT32;
}

/* Not FP64: patterns put constants into parameters, which are FP32. */
static inline bool ulna_is_fp32_or_fp16(const ulna_tensor *tensor)
{
    return tensor->type == ULNA_FLOAT32 || tensor->type == ULNA_FLOAT16;
}

/* A constant, or one that is still to be dequantized and arranged. */
bool ulna_is_weights(const ulna_tensor *tensor);

/* A constant of floats that all have this value. */
bool ulna_is_all(const ulna_tensor *tensor, double value);

/* One tensor, both absent, or equal constants. Large ones count as equal only when they share their data. */
bool ulna_same_values(const ulna_tensor *a, const ulna_tensor *b);

/* Of two layers of one kind. */
bool ulna_same_params(const ulna_layer *a, const ulna_layer *b);

/* True, with its values, for an INT32 or INT64 constant that fits the list. Accepts NULL for the tensor. */
bool ulna_read_constant_list(const ulna_tensor *tensor, ulna_axes *list);

/* These accept NULL for the layer. A binary layer matches whatever its clamp, unless it is to be plain. */
bool ulna_is_unary(const ulna_layer *layer, ulna_unary_function function);
bool ulna_is_binary(const ulna_layer *layer, ulna_binary_function function);
bool ulna_is_plain_binary(const ulna_layer *layer, ulna_binary_function function);

/* For a binary layer with an unquantized constant of one element on `side` that is sure not to add axes: the
 * other operand, and the constant in *value. Otherwise NULL. */
ulna_tensor *ulna_match_scalar(const ulna_layer *layer, size_t side, double *value);
ulna_tensor *ulna_match_any_scalar(const ulna_layer *layer, double *value);

/* Squares, roots, quotients and exponentials are none: they make statistics, which need FP32's range. */
bool ulna_is_activation(const ulna_layer *layer);

/* Its outputs are elements of its first input, or real zeros. */
bool ulna_only_moves(const ulna_layer *layer);

/* The fused clamp among the layer's parameters, or NULL for a kind without one. */
ulna_clamp *ulna_fused_clamp(const ulna_layer *layer);

/* The bounds of a unary clamp; false for any other layer. */
bool ulna_is_clamp(const ulna_layer *layer, ulna_clamp *bounds);

/* For a convolution or a fully connected layer with well-formed weights, the axis of the weights that runs
 * over its output channels. Otherwise -1. */
int ulna_weights_axis(const ulna_layer *layer);

/* A 1x1 convolution of known shape without groups, stride or padding. Accepts NULL. */
bool ulna_is_pointwise(const ulna_layer *layer);

/* True, with its order, for a sound transpose whose rank is known. Accepts NULL for the layer. */
bool ulna_is_transpose(const ulna_layer *layer, ulna_axes *order);
bool ulna_is_identity_order(const ulna_axes *order);
ulna_axes ulna_inverse_order(const ulna_axes *order);

/* False when a transpose leaves the bytes of a tensor of this shape as they are. */
bool ulna_moves_data(const ulna_shape *shape, const ulna_axes *order);

/* The first input and output have one encoding, which has no scales for each channel. */
bool ulna_keeps_encoding(const ulna_layer *layer);

#endif
