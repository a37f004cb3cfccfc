/* Sums of products, for convolutions and matrix products. A kernel loads the inputs of one output place into
 * a row, then has each output channel made from that row and its weights. */
#ifndef ULNA_REFERENCE_PRODUCT_H
#define ULNA_REFERENCE_PRODUCT_H

#include "backends/reference/kernel.h"

typedef struct {
    ulna_tensor x, weights, bias, y;
    ulna_clamp clamp;
    ulna_target target;
    float *multipliers; /* for each channel */
    void *row; /* floats or doubles; or less the zero point, 32-bit integers for 8-bit input, else 64-bit */
    size_t row_length;
} ulna_product;

/* `length` values of the row in turn meet the weights from `first` on. */
typedef struct {
    size_t first, length;
} ulna_product_run;

/* The scratch that a product takes from the start of the call's: a multiple of 8. */
uint64_t ulna_product_scratch(size_t channels, size_t depth);
ulna_product ulna_product_begin(const ulna_call *call, size_t channels, ulna_clamp clamp);

/* Appends `count` inputs to the row. Set `row_length` to 0 to start another. */
void ulna_product_load(ulna_product *product, size_t first, size_t count, size_t stride);

/* Writes output `index`. The runs count from weight `base`, in steps of `stride`. */
void ulna_product_store(const ulna_product *product, const ulna_product_run *runs, size_t run_count,
                        size_t base, size_t stride, size_t channel, size_t index);

#endif
