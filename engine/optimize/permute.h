/* Rewrites a layer that reads a transposed tensor as one that reads the tensor before the transpose. */
#ifndef ULNA_OPTIMIZE_PERMUTE_H
#define ULNA_OPTIMIZE_PERMUTE_H

#include "engine/optimize/rewrite.h"

typedef struct {
    ulna_axes order; /* of the transposes that now follow the layer */
    bool costs_more; /* they are larger than the one before, or the layer no longer works along its last axis
                      */

    int32_t axis;      /* the new value of its `axis` parameter, or -1 when it has none */
    size_t list_input; /* the input that becomes `list`, or 0 */
    ulna_axes list;
} ulna_permuted;

/* How many of the layer's first inputs share its layout; 0 for a kind that cannot be rewritten so. */
size_t ulna_permuted_inputs(const ulna_layer *layer);

/* False when this layer cannot be rewritten so after all. */
bool ulna_permute(const ulna_layer *layer, const ulna_axes *order, ulna_permuted *permuted);

/* Gives a clone of the layer the new axis and list. */
void ulna_apply_permuted(ulna_optimizer *run, ulna_layer *clone, const ulna_permuted *permuted);

#endif
