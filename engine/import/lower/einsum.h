#ifndef ULNA_IMPORT_LOWER_EINSUM_H
#define ULNA_IMPORT_LOWER_EINSUM_H

#include "engine/import/lower/emit.h"

/* An Einstein sum in NumPy's notation, as transposes, sums and matrix products. `count` is at least 1. */
ulna_tensor *emit_einsum(ulna_emitter *e, const char *equation, ulna_tensor *const *inputs, size_t count);

#endif
