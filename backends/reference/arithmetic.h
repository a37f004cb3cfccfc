/* The functions of two elements, for the binary layer and for scatter. The tensors have their data. */
#ifndef ULNA_REFERENCE_ARITHMETIC_H
#define ULNA_REFERENCE_ARITHMETIC_H

#include "engine/layers/binary.h"

typedef struct {
    ulna_binary_params params;
    const ulna_tensor *a, *b, *y;
    bool is_exact; /* all are plain integers or BOOL */
    float inverse_scale;
    ulna_target target;
} ulna_arithmetic;

ulna_arithmetic ulna_arithmetic_of(ulna_binary_params params, const ulna_tensor *a, const ulna_tensor *b,
                                   const ulna_tensor *y);

/* y[k] from a[i] and b[j]. It fails on an integer division by 0. */
ulna_status ulna_arithmetic_apply(const ulna_arithmetic *arithmetic, size_t i, size_t j, size_t k,
                                  ulna_error *err);

#endif
