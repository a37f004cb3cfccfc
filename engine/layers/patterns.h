/* Layers that only move elements, as strided copies, for any backend. Each has passed its shape rule. */
#ifndef ULNA_LAYERS_PATTERNS_H
#define ULNA_LAYERS_PATTERNS_H

#include "engine/graph/graph.h"
#include "engine/graph/strided.h"
#include "engine/layers/movement.h"

/* From the first input to the output, for a view, transpose, slice, tile, reverse, broadcast, depth_to_space,
 * space_to_depth or channel_shuffle. False for any other layer. */
bool ulna_layer_as_copy(const ulna_layer *layer, ulna_strided *copy);

/* For concat and stack, from `part`, an input, to the output. For split and unstack, from the input to
 * `part`, an output. Ask for the parts in order: *offset starts at 0 and is moved past each. */
ulna_strided ulna_part_copy(const ulna_layer *layer, const ulna_tensor *part, size_t *offset);

/* For pad, what is left of the input to its place within the border. */
ulna_strided ulna_pad_copy(const ulna_layer *layer);

/* The cell that stands in for `index` beyond the ends of an axis, or -1 under ULNA_PAD_CONSTANT. */
int64_t ulna_border_cell(ulna_pad_mode mode, int64_t index, int64_t length);

#endif
