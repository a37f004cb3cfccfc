/* Work on single elements that several kernels share. The tensors have their data. */
#ifndef ULNA_REFERENCE_VALUES_H
#define ULNA_REFERENCE_VALUES_H

#include "backends/reference/kernel.h"

static inline void *ulna_element(const ulna_tensor *tensor, size_t index)
{
    return (char *)tensor->data + index * ulna_types[tensor->type].size;
}

static inline float ulna_real_at(const ulna_tensor *tensor, size_t index)
{
    return ulna_get_real(tensor, tensor->data, index);
}

/* For kernels of layers that take FP64. Other types pass through FP32, as above. */
static inline double ulna_double_at(const ulna_tensor *tensor, size_t index)
{
    return ulna_get_double(tensor, tensor->data, index);
}

/* A result as arithmetic in the tensor's precision would round it. */
static inline double ulna_rounded_like(const ulna_tensor *tensor, double value)
{
    return tensor->type == ULNA_FLOAT64 ? value : (float)value;
}

static inline int64_t ulna_integer_at(const ulna_tensor *tensor, size_t index)
{
    return ulna_get_integer(tensor->type, tensor->data, index);
}

/* A float's value, or an integer less its one zero point. */
static inline double ulna_steps_at(const ulna_tensor *tensor, size_t index)
{
    return ulna_get_number(tensor->type, tensor->data, index) - tensor->quant.zero_point;
}

/* NaN passes through. */
static inline double ulna_clamped(double value, ulna_clamp clamp)
{
    if (value < clamp.min)
        return clamp.min;
    return value > clamp.max ? clamp.max : value;
}

/* Writes a plain integer: it wraps, then is clamped. */
void ulna_store_integer(const ulna_tensor *tensor, size_t index, uint64_t value, ulna_clamp clamp);

/* Writes real 0 to `count` elements. */
void ulna_store_zeros(const ulna_tensor *tensor, size_t first, size_t count);

/* Copies an element, requantizing it if the encodings differ. */
void ulna_move_value(const ulna_tensor *to, size_t to_index, const ulna_tensor *from, size_t from_index);

/* Below, at or above 0 as element i is less than, equal to or more than element j. NaN is the largest. */
int ulna_compare_at(const ulna_tensor *tensor, size_t i, size_t j);

#endif
