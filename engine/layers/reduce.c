#include "engine/layers/reduce.h"

#include <inttypes.h>

#include "engine/layers/rules.h"

uint32_t ulna_reduced_axes(const ulna_layer *layer)
{
    const ulna_reduce_params *params = layer->params;
    const ulna_tensor *axes = ulna_layer_input(layer, 1);
    const int rank = layer->inputs[0]->shape.rank;
    if (!rank || !axes || (params->empty_means_all && !ulna_tensor_count(axes)))
        return (1U << rank) - 1;
    return ulna_axes_mask(axes, rank);
}

static ulna_status infer_reduce(ulna_layer *layer, ulna_error *err)
{
    const ulna_reduce_params *params = layer->params;
    const ulna_shape *x = &layer->inputs[0]->shape;
    const bool extreme = params->function == ULNA_REDUCE_MAX || params->function == ULNA_REDUCE_MIN;
    const unsigned kinds =
        params->function >= ULNA_REDUCE_ANY ? ULNA_BOOLS : ULNA_NUMBERS | (extreme ? ULNA_BOOLS : 0);
    ULNA_TRY(ulna_expect_through(layer, kinds, err));
    /* TensorFlow Lite reduces a scalar along axis 0. */
    ULNA_TRY(ulna_expect_axes(ulna_layer_input(layer, 1), ULNA_MAX(x->rank, 1), true, err));
    layer->outputs[0]->shape = ulna_shape_without(x, ulna_reduced_axes(layer), params->keep_dims);
    return ULNA_OK;
}

static const char *const functions[] = {"sum", "mean", "max", "min", "prod", "any", "all", NULL};

const ulna_op ulna_op_reduce = {
    .name = "reduce",
    .summary =
        "Combines the values along axes. Inputs: x; optional axes, all without them. An empty list reduces "
        "none, or all with `empty_means_all`.",
    ULNA_INPUTS(1, 2),
    .shape_inputs = 1 << 1,
    ULNA_DEFAULTS(ulna_reduce_params, 0),
    ULNA_PARAMS(ULNA_CHOICE(ulna_reduce_params, function, functions),
                ULNA_FIELD(ulna_reduce_params, keep_dims), ULNA_FIELD(ulna_reduce_params, empty_means_all)),
    .takes_fp64 = true,
    .infer = infer_reduce,
};

static ulna_status infer_arg_extreme(ulna_layer *layer, ulna_error *err)
{
    const ulna_arg_extreme_params *params = layer->params;
    const ulna_shape *x = &layer->inputs[0]->shape;
    ULNA_TRY(ulna_expect_kind(layer->inputs[0], ULNA_NUMBERS | ULNA_BOOLS, err));
    ULNA_TRY(ulna_expect_kind(layer->outputs[0], ULNA_INDICES, err));
    ULNA_TRY(ulna_expect_axis(params->axis, x->rank, err));
    const int axis = ulna_axis(params->axis, x->rank);
    ULNA_REQUIRE(x->dims[axis], err, "axis %d of shape %s is empty", axis, ulna_shape_text(x).text);
    layer->outputs[0]->shape = ulna_shape_without(x, 1U << axis, params->keep_dims);
    return ULNA_OK;
}

const ulna_op ulna_op_arg_extreme = {
    .name = "arg_extreme",
    .summary =
        "The INT64 or INT32 index of the largest or smallest value along an axis; the first among equals, "
        "unless `last`.",
    ULNA_INPUTS(1, 1),
    ULNA_DEFAULTS(ulna_arg_extreme_params, .axis = -1),
    ULNA_PARAMS(ULNA_FIELD(ulna_arg_extreme_params, axis), ULNA_FIELD(ulna_arg_extreme_params, smallest),
                ULNA_FIELD(ulna_arg_extreme_params, last), ULNA_FIELD(ulna_arg_extreme_params, keep_dims)),
    .takes_fp64 = true,
    .infer = infer_arg_extreme,
};

static ulna_status infer_top_k(ulna_layer *layer, ulna_error *err)
{
    const ulna_top_k_params *params = layer->params;
    ulna_shape shape = layer->inputs[0]->shape;
    ULNA_TRY(ulna_expect_through(layer, ULNA_NUMBERS, err));
    ULNA_TRY(ulna_expect_kind(layer->outputs[1], ULNA_INDICES, err));
    ULNA_TRY(ulna_expect_axis(params->axis, shape.rank, err));
    ULNA_TRY(ulna_expect_list(layer->inputs[1], 1, 1, err));
    int64_t *length = &shape.dims[ulna_axis(params->axis, shape.rank)];
    const int64_t k = ulna_list_of(layer->inputs[1]).at[0];
    ULNA_REQUIRE(k >= 0 && k <= *length, err, "k is %" PRId64 ", expected 0 to %" PRId64, k, *length);
    *length = k;
    layer->outputs[1]->shape = shape;
    return ulna_keep_type(layer, &shape, err);
}

const ulna_op ulna_op_top_k = {
    .name = "top_k",
    .summary =
        "The k largest or smallest values along an axis. Inputs: x, k. Outputs: the values, best first; "
        "their INT64 or INT32 indices, lowest first among equals.",
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 2,
    .max_outputs = 2,
    .shape_inputs = 1 << 1,
    ULNA_DEFAULTS(ulna_top_k_params, .axis = -1),
    ULNA_PARAMS(ULNA_FIELD(ulna_top_k_params, axis), ULNA_FIELD(ulna_top_k_params, smallest)),
    .takes_fp64 = true,
    .infer = infer_top_k,
};

static ulna_status infer_cumulative_sum(ulna_layer *layer, ulna_error *err)
{
    const ulna_shape *x = &layer->inputs[0]->shape;
    ULNA_TRY(ulna_expect_through(layer, ULNA_NUMBERS, err));
    ULNA_TRY(ulna_expect_count(layer->inputs[1], 1, 1, err));
    layer->outputs[0]->shape = *x;
    return ulna_expect_axes(layer->inputs[1], x->rank, false, err);
}

const ulna_op ulna_op_cumulative_sum = {
    .name = "cumulative_sum",
    .summary = "Running sums; an `exclusive` one leaves out its own element, or with `multiplies` running "
               "products. Inputs: x, the axis.",
    ULNA_INPUTS(2, 2),
    .shape_inputs = 1 << 1,
    ULNA_DEFAULTS(ulna_cumulative_sum_params, 0),
    ULNA_PARAMS(ULNA_FIELD(ulna_cumulative_sum_params, exclusive),
                ULNA_FIELD(ulna_cumulative_sum_params, reverse),
                ULNA_FIELD(ulna_cumulative_sum_params, multiplies)),
    .takes_fp64 = true,
    .infer = infer_cumulative_sum,
};
