/* What the families of layers share. A layer is a row in its family's table, and a kernel. */
#ifndef ULNA_OPENCL_LAYERS_FAMILY_H
#define ULNA_OPENCL_LAYERS_FAMILY_H

#include "backends/opencl/compiler.h"
#include "backends/opencl/constants.h"
#include "engine/layers/window.h"

typedef struct {
    const ulna_op *op;
    const char *(*declines)(const ulna_layer *layer); /* no tensor is empty */
    ulna_cl_emitter *emit;
} ulna_cl_rule;

/* Each ends with a NULL op. */
extern const ulna_cl_rule ulna_cl_convolutions[], ulna_cl_matrix_products[], ulna_cl_elementwise[],
    ulna_cl_movement[], ulna_cl_sampling[], ulna_cl_line_layers[];

/* NULL when the layer's first `inputs` inputs and its output are all floats of one type, or all quantized
 * bytes with one scale. */
const char *ulna_cl_declines_numbers(const ulna_layer *layer, size_t inputs);

/* NULL when all its inputs and its output are floats of one type. */
const char *ulna_cl_declines_unless_floats(const ulna_layer *layer);

/* For layers that make a table with an entry for each index of the output's axes. */
const char *ulna_cl_declines_long_axes(const ulna_layer *layer);

/* The work items that cover `count` neighbouring elements. */
static inline size_t ulna_cl_tiles(int count)
{
    return ulna_divide_up((size_t)count, ULNA_CL_LANES);
}

ulna_cl_window ulna_cl_window_of(ulna_window_axis axis);

/* Adds an axis inside the others, merged with the last if it can be. There must be room for it. */
void ulna_cl_indexer_add(ulna_cl_indexer *indexer, size_t count, ptrdiff_t first_stride,
                         ptrdiff_t second_stride);

/* Over `shape`, with the offsets in two tensors that broadcast to it. */
ulna_cl_indexer ulna_cl_indexer_broadcast(const ulna_shape *shape, const ulna_shape *first,
                                          const ulna_shape *second);

/* Takes off the innermost axis. */
ulna_cl_axis ulna_cl_indexer_pop(ulna_cl_indexer *indexer);
size_t ulna_cl_indexer_count(const ulna_cl_indexer *indexer);

/* Copies along the first `rank` axes from the cell that `cell_of` gives for each index, or where that is -1
 * fills in `border`, an element of the input's type. */
typedef int64_t ulna_cl_cell_finder(const ulna_layer *layer, int axis, int64_t index);
ulna_status ulna_cl_emit_gather(ulna_cl_compiler *compiler, const ulna_layer *layer, int rank,
                                ulna_cl_cell_finder *cell_of, ulna_cl_operand border, ulna_error *err);

#endif
