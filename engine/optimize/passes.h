/* The passes, each in the file of its name. optimize.c has their order. */
#ifndef ULNA_OPTIMIZE_PASSES_H
#define ULNA_OPTIMIZE_PASSES_H

#include "engine/optimize/rewrite.h"

ulna_pass ulna_resolve_branch; /* branches.c */
ulna_pass ulna_fold_constants; /* constants.c */

#endif
