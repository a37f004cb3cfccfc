/* Constants, and the operators that only pass values on. */
#include "engine/import/graphdef/node.h"
#include "engine/layers/control.h"

static ulna_tensor *constant(graphdef_node *n)
{
    return graphdef_tensor(n->e, ulna_proto_get(graphdef_attribute(n, "value"), VALUE_TENSOR));
}

static ulna_tensor *identity(graphdef_node *n)
{
    return n->in[0];
}

static ulna_tensor *identities(graphdef_node *n)
{
    n->out = n->in;
    n->output_count = n->input_count;
    return n->in[0];
}

static ulna_tensor *switch_sides(graphdef_node *n)
{
    if (!graphdef_outputs(n, 2, n->in[0]))
        return emit_dummy(n->e);
    /* Weights pass to both sides, so that they stay constants; what reads them is guarded all the same. A
     * condition may not, as the guards of an inner branch hang on it. */
    if (n->in[0]->data && n->in[0]->type != ULNA_BOOL)
        n->out[0] = n->out[1] = n->in[0];
    else
        emit_layer(n->e, &ulna_op_switch, NULL, n->in, 2, n->out, 2);
    return n->out[0];
}

static ulna_tensor *merge(graphdef_node *n)
{
    if (!graphdef_outputs(n, 2, n->in[0]))
        return emit_dummy(n->e);
    n->out[1]->type = ULNA_INT32;
    emit_layer(n->e, &ulna_op_merge, NULL, n->in, n->input_count, n->out, 2);
    int rank = emit_rank(n->e, n->in[0]);
    for (size_t i = 1; i < n->input_count; i++)
        rank = emit_rank(n->e, n->in[i]) == rank ? rank : ULNA_UNKNOWN_RANK;
    emit_set_facts(n->e, n->out[0], (ulna_facts){ulna_shape_of_rank(rank)});
    return n->out[0];
}

const graphdef_operator graphdef_flow[] = {
    {"CheckNumerics", identity, 1, .attributes = "message"},
    {"Const", constant, 0, .attributes = "value"},
    {"EnsureShape", identity, 1, .attributes = "shape"},
    {"Identity", identity, 1},
    {"IdentityN", identities, 1},
    {"Merge", merge, 1},
    {"Placeholder"}, /* becomes an input before any node is lowered */
    {"PlaceholderWithDefault", identity, 1, .attributes = "shape"},
    {"PreventGradient", identity, 1, .attributes = "message"},
    {"Snapshot", identity, 1},
    {"StopGradient", identity, 1},
    {"Switch", switch_sides, 2},
    {0},
};
