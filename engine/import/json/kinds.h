/* What a JSON graph needs to know of each kind of layer: its names, its parameters, and the types of the
 * tensors that a user need not spell out. */
#ifndef ULNA_IMPORT_JSON_KINDS_H
#define ULNA_IMPORT_JSON_KINDS_H

#include "engine/import/json/values.h"

/* Another name for a layer, with the parameters that it fixes as a JSON object. */
typedef struct {
    const char *name;
    const char *type, *params;
} ulna_jsongraph_alias;

extern const ulna_jsongraph_alias ulna_jsongraph_aliases[]; /* ends with a NULL name */

/* Finds the kind of a layer and checks its keys. What an alias fixes is added to `layer`. */
ulna_status ulna_jsongraph_kind(cJSON *layer, const ulna_op **op, ulna_error *err);

/* Changes the defaults in `params` where the layer gives values. */
ulna_status ulna_jsongraph_params(const cJSON *layer, const ulna_op *op, void *params, ulna_error *err);

/* For a layer on FP64 tensors: refuses a parameter that FP32 cannot hold exactly. */
ulna_status ulna_jsongraph_check_fp64_params(const cJSON *layer, const ulna_op *op, ulna_error *err);

/* True for an input that holds indices, axes or lengths, whatever the type of the layer's data. */
bool ulna_jsongraph_takes_integers(const ulna_op *op, size_t index);

/* Without a name or shape, the encoding that an output has unless the graph says otherwise. */
ulna_tensor ulna_jsongraph_default_output(const ulna_layer *layer, size_t index);

#endif
