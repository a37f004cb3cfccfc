#include "engine/import/graphdef/node.h"

static ulna_tensor *reduce(graphdef_node *n)
{
    return emit_reduce(n->e, n->row->variant, n->in[0], n->in[1], graphdef_bool(n, "keep_dims", false));
}

enum { LARGEST, SMALLEST };

static ulna_tensor *arg_extreme(graphdef_node *n)
{
    return emit_as(n->e, EMIT_PLAIN(graphdef_type(n, "output_type", GRAPHDEF_INT64)->type),
                   &ulna_op_arg_extreme,
                   &(ulna_arg_extreme_params){graphdef_axis(n, 1), n->row->variant == SMALLEST}, n->in, 1);
}

static ulna_tensor *top_k(graphdef_node *n)
{
    if (!graphdef_outputs(n, 2, n->in[0]))
        return emit_dummy(n->e);
    n->out[1]->type = graphdef_type(n, "index_type", GRAPHDEF_INT32)->type;
    emit_layer(n->e, &ulna_op_top_k, &(ulna_top_k_params){-1}, n->in, 2, n->out, 2);
    return n->out[0];
}

static ulna_tensor *cumulative_sum(graphdef_node *n)
{
    const ulna_cumulative_sum_params params = {graphdef_bool(n, "exclusive", false),
                                               graphdef_bool(n, "reverse", false)};
    return emit(n->e, &ulna_op_cumulative_sum, &params, n->in, 2);
}

const graphdef_operator graphdef_reduce[] = {
    {"All", reduce, 2, .variant = ULNA_REDUCE_ALL, .attributes = "keep_dims"},
    {"Any", reduce, 2, .variant = ULNA_REDUCE_ANY, .attributes = "keep_dims"},
    {"ArgMax", arg_extreme, 2, .variant = LARGEST},
    {"ArgMin", arg_extreme, 2, .variant = SMALLEST},
    {"Cumsum", cumulative_sum, 2, .attributes = "exclusive reverse"},
    {"Max", reduce, 2, .variant = ULNA_REDUCE_MAX, .attributes = "keep_dims"},
    {"Mean", reduce, 2, .variant = ULNA_REDUCE_MEAN, .attributes = "keep_dims"},
    {"Min", reduce, 2, .variant = ULNA_REDUCE_MIN, .attributes = "keep_dims"},
    {"Prod", reduce, 2, .variant = ULNA_REDUCE_PROD, .attributes = "keep_dims"},
    {"Sum", reduce, 2, .variant = ULNA_REDUCE_SUM, .attributes = "keep_dims"},
    {"TopKV2", top_k, 2, .attributes = "sorted"},
    {0},
};
