/* Every kind of layer, and what can be told of any layer from its declaration. Any thread. */
#ifndef ULNA_LAYERS_LAYERS_H
#define ULNA_LAYERS_LAYERS_H

#include <cJSON.h>

#include "engine/graph/graph.h"

/* In the manual's order. Ends with NULL. */
extern const ulna_op *const ulna_ops[];

/* True when two names differ at most in letter case, underscores and spaces, as FullyConnected and
 * fully_connected. */
bool ulna_same_word(const char *a, const char *b);

/* By such a name. NULL when there is none. */
const ulna_op *ulna_op_find(const char *name);

/* An object with all the layer's parameters, as a JSON graph spells them. The caller releases it with
 * cJSON_Delete. NULL when memory runs out. */
cJSON *ulna_params_json(const ulna_layer *layer);

#endif
