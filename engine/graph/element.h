/* One element of any type but complex, read or written at a time: clear, not fast. */
#ifndef ULNA_GRAPH_ELEMENT_H
#define ULNA_GRAPH_ELEMENT_H

#include "engine/graph/tensor.h"

float ulna_float_from_bits(uint32_t bits);
float ulna_half_to_float(uint16_t half);
uint16_t ulna_float_to_half(float value);  /* to nearest, ties to even */
float ulna_round_to_bfloat16(float value); /* likewise */

/* Stored values. From float to integer they truncate and saturate, and NaN gives 0. From integer to
 * a narrower integer they wrap. Anything but 0 is true. */
int64_t ulna_get_integer(ulna_type type, const void *data, size_t index);
double ulna_get_number(ulna_type type, const void *data, size_t index);
void ulna_set_integer(ulna_type type, void *data, size_t index, int64_t value);
void ulna_set_number(ulna_type type, void *data, size_t index, double value);

/* Real values: dequantized and quantized as `tensor` says, per channel too. Otherwise as above. */
float ulna_get_real(const ulna_tensor *tensor, const void *data, size_t index);
void ulna_set_real(const ulna_tensor *tensor, void *data, size_t index, float value);

/* The same for layers that take FP64, whose values these keep whole. Any other type passes through FP32. */
double ulna_get_double(const ulna_tensor *tensor, const void *data, size_t index);
void ulna_set_double(const ulna_tensor *tensor, void *data, size_t index, double value);

#endif
