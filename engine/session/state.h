/* Recurrent state that a model leaves to its caller, as an input and an output. */
#ifndef ULNA_SESSION_STATE_H
#define ULNA_SESSION_STATE_H

#include "engine/graph/graph.h"

/* Makes the pair state, which users no longer see. It starts at zero, with free axes of length 1. */
ulna_status ulna_tie_state(ulna_graph *graph, const char *input, const char *output, ulna_error *err);

#endif
