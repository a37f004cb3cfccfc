/* Where a plan ends. */
#ifndef ULNA_RUNTIME_SPLIT_H
#define ULNA_RUNTIME_SPLIT_H

#include "engine/runtime/plan.h"

/* Sets the results, loop and rest of a plan whose graph is optimized. It keeps the layers that are ready. */
ulna_status ulna_plan_split(ulna_plan *plan, const ulna_backend *loop_backend, ulna_error *err);

#endif
