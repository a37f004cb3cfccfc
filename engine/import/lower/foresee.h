/* Follows ranks, and the few lengths that ranks depend on, through layers whose inputs have free axes. The
 * layer has not been checked, so a wrong one gives wrong or unknown facts; its shape rule refuses it later.
 */
#ifndef ULNA_IMPORT_LOWER_FORESEE_H
#define ULNA_IMPORT_LOWER_FORESEE_H

#include "engine/import/lower/emit.h"

/* What holds for each of the layer's outputs. */
ulna_facts ulna_foresee(const ulna_emitter *e, const ulna_layer *layer);

/* Every axis free; an unknown shape when the rank is out of range. */
ulna_shape ulna_shape_of_rank(int64_t rank);

#endif
