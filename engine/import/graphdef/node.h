/* A node as an operator's lowering sees it. */
#ifndef ULNA_IMPORT_GRAPHDEF_NODE_H
#define ULNA_IMPORT_GRAPHDEF_NODE_H

#include "engine/import/graphdef/schema.h"
#include "engine/import/lower/formulas.h"
#include "engine/import/lower/stored.h"

typedef struct graphdef_node graphdef_node;

/* `lower` returns the first output. The rest of a row is for it to read. */
typedef struct {
    const char *name;
    ulna_tensor *(*lower)(graphdef_node *n);
    size_t min_inputs;
    const ulna_op *layer;
    int variant, axes; /* the second counts the spatial ones */
    float a, b;
    /* All that it may have besides types and counts, with spaces between. `lower` reads each, or it cannot
     * change the result. A node with any other is refused. */
    const char *attributes;
} graphdef_operator;

struct graphdef_node {
    ulna_emitter *e;
    ulna_proto proto;
    const graphdef_operator *row;
    ulna_tensor **in; /* without the control inputs */
    size_t input_count;
    ulna_tensor **out; /* set by graphdef_outputs, where there are several */
    size_t output_count;
};

/* Gives the node `count` new outputs like `like`. False after a failure. */
bool graphdef_outputs(graphdef_node *n, int64_t count, const ulna_tensor *like);

/* Fails the import as unsupported if an attribute is unknown. */
void graphdef_check_known(const graphdef_node *n);

/* Files leave out attributes that have their default. */
ulna_proto graphdef_attribute(const graphdef_node *n, const char *name);
int32_t graphdef_int(const graphdef_node *n, const char *name, int32_t otherwise);
float graphdef_float(const graphdef_node *n, const char *name, float otherwise);
bool graphdef_bool(const graphdef_node *n, const char *name, bool otherwise);
int graphdef_choice(const graphdef_node *n, const char *name, const char *const *words); /* 0 when absent */
ulna_proto_list graphdef_ints(const graphdef_node *n, const char *name);

enum { GRAPHDEF_FLOAT = 1, GRAPHDEF_INT32 = 3, GRAPHDEF_INT64 = 9 };
const ulna_stored_type *graphdef_type(const graphdef_node *n, const char *name, int otherwise);

/* From a TensorShapeProto, and from a TensorProto. */
ulna_shape graphdef_shape(ulna_emitter *e, ulna_proto shape);
ulna_tensor *graphdef_tensor(ulna_emitter *e, ulna_proto tensor);

/* The value of an input that a layer takes as a parameter, so that it must be a constant. */
double graphdef_number(const graphdef_node *n, size_t input);
int32_t graphdef_axis(const graphdef_node *n, size_t input);

/* The operator tables, one for each family. Each ends with a row without a name. */
extern const graphdef_operator graphdef_arithmetic[], graphdef_array[], graphdef_flow[], graphdef_image[],
    graphdef_reduce[];
extern const graphdef_operator *const graphdef_families[]; /* all of those, and NULL */

#endif
