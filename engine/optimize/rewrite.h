/* What the passes share: the state of one run, and ways to change a graph that keep it tidy.
 * A pass may meet layers that are not ready, which nothing has checked yet: it trusts only what it tests. */
#ifndef ULNA_OPTIMIZE_REWRITE_H
#define ULNA_OPTIMIZE_REWRITE_H

#include "engine/graph/util.h"
#include "engine/optimize/optimize.h"

/* What a run has learnt about a tensor. */
typedef struct {
    bool is_port;   /* an input or an initial state: it keeps its data, read or not */
    bool not_taken; /* it follows from the side of a switch that is not taken */
} ulna_facts;

typedef struct {
    ulna_graph *graph;
    ulna_evaluator *evaluate;
    size_t bytes_left;     /* for new constants */
    size_t inlined_layers; /* so far */
    ulna_layer *visited;   /* the sweep goes on after this layer; NULL at its start */
    ulna_facts *facts;     /* by tensor id */
    size_t fact_count;
    ulna_facts no_facts; /* stands in when memory runs out */
    ulna_status status;  /* a failure that ends the run */
    ulna_error *err;
} ulna_optimizer;

/* Looks at a layer and what leads to it, and returns true when it changed the graph. New layers go directly
 * before `layer`, where the sweep visits them next. */
typedef bool ulna_pass(ulna_optimizer *run, ulna_layer *layer);

/* Valid until the next call. */
ulna_facts *ulna_facts_of(ulna_optimizer *run, const ulna_tensor *tensor);

/* Takes room for a new constant from the budget; false when there is none. */
bool ulna_afford(ulna_optimizer *run, size_t bytes);

bool ulna_is_dead(const ulna_layer *layer);

/* Frees a constant that nothing reads. */
void ulna_drop_if_unused(ulna_optimizer *run, ulna_tensor *tensor);

/* Removes a layer, and with it the layers and constants that only it needed. Returns true, as do the
 * functions below, so that a pass can end with the call. */
bool ulna_discard(ulna_optimizer *run, ulna_layer *layer);

/* What read the layer's only output reads `replacement` instead. */
bool ulna_bypass(ulna_optimizer *run, ulna_layer *layer, ulna_tensor *replacement);

/* A new layer called `name` takes the place and the outputs of `layer`. */
bool ulna_rewrite(ulna_optimizer *run, ulna_layer *layer, const char *name, const ulna_op *op,
                  const void *params, ulna_tensor *const *inputs, size_t input_count);

static inline bool ulna_has_shape(const ulna_tensor *tensor)
{
    return tensor->shape.rank >= 0;
}

static inline bool ulna_is_constant(const ulna_tensor *tensor)
{
    return tensor && tensor->data;
}

#endif
