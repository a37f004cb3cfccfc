/* Where each tensor of a plan lives. */
#ifndef ULNA_RUNTIME_PLACES_H
#define ULNA_RUNTIME_PLACES_H

#include "engine/runtime/plan.h"

/* Sets the places and arena size of a plan that has its steps and results, and each step's scratch offset. A
 * view shares the place of its input; a constant that nothing reads at run time gets none. */
ulna_status ulna_plan_places(ulna_plan *plan, size_t threads, size_t max_bytes, ulna_error *err);

#endif
