/* Constant weights, packed as convolution.cl and depthwise.cl read them. */
#ifndef ULNA_OPENCL_LAYERS_WEIGHTS_H
#define ULNA_OPENCL_LAYERS_WEIGHTS_H

#include "backends/opencl/constants.h"

/* Where a layer's weights lie in its second input, in elements. It has no padding, so it can be a key. */
typedef struct {
    int64_t groups, group_outputs, depth; /* a group makes `group_outputs` outputs of `depth` inputs */
    int64_t rows, columns;                /* of taps */
    int64_t first, output_step, row_step, column_step, input_step;
    int64_t is_depthwise; /* for depthwise.cl; then there is one group of all the channels, and depth is 1 */
} ulna_cl_filter;

/* The weights, and a ulna_cl_channels for each tile. */
ulna_status ulna_cl_pack_weights(ulna_builder *builder, const ulna_layer *layer, const ulna_cl_filter *filter,
                                 cl_mem *weights, cl_mem *channels, ulna_error *err);

#endif
