/* Sums of products with constant weights. They all become convolutions, which take the activation and the
 * residual sum that follow them into their own kernel. */
#ifndef ULNA_OPENCL_LAYERS_PRODUCT_H
#define ULNA_OPENCL_LAYERS_PRODUCT_H

#include "backends/opencl/layers/family.h"
#include "backends/opencl/layers/weights.h"

/* A launch that is being built. */
typedef struct {
    ulna_cl_call call;
    ulna_cl_convolution params;
    ulna_cl_filter filter;
} ulna_cl_product;

/* By its types alone; and by those and whether its weights are constant. */
const char *ulna_cl_declines_product_types(const ulna_layer *layer);
const char *ulna_cl_declines_product(const ulna_layer *layer);

/* Fuses what it can. The caller then fills in the filter, the windows, and the output's pixels and steps. */
ulna_status ulna_cl_product_begin(ulna_cl_compiler *compiler, const ulna_layer *layer, ulna_clamp clamp,
                                  ulna_cl_product *p, ulna_error *err);

/* With convolution.cl, or with depthwise.cl when each group has one input and one output. They take a copy,
 * so that a caller can launch variations. */
ulna_status ulna_cl_emit_tiled(ulna_cl_compiler *compiler, const ulna_layer *layer, ulna_cl_product p,
                               ulna_error *err);
ulna_status ulna_cl_emit_depthwise(ulna_cl_compiler *compiler, const ulna_layer *layer, ulna_cl_product p,
                                   ulna_error *err);

#endif
