/* Where a plan ends. */
#ifndef ULNA_RUNTIME_SPLIT_H
#define ULNA_RUNTIME_SPLIT_H

#include "engine/runtime/plan.h"

/* Sets the results, loop and rest of a plan whose graph is optimized. The layers that are ready stay its own.
 */
ulna_status ulna_plan_split(ulna_plan *plan, const ulna_backend *loop_backend, ulna_error *err);

#endif
