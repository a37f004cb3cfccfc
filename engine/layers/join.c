/* The layers of movement.h that join tensors, or cut one into several. */
#include <inttypes.h>

#include "engine/graph/element.h"
#include "engine/layers/movement.h"
#include "engine/layers/rules.h"

static ulna_status expect_joinable(const ulna_tensor *part, const ulna_tensor *whole, ulna_error *err)
{
    if (ulna_same_encoding(part, whole))
        return ULNA_OK;
    ULNA_TRY(ulna_expect_kind(part, ~0U, err));
    return ulna_is_quantized(part) && ulna_is_quantized(whole) ? ULNA_OK
                                                               : ulna_expect_type(part, whole->type, err);
}

static ulna_status infer_concat(ulna_layer *layer, ulna_error *err)
{
    const ulna_axis_params *params = layer->params;
    ulna_shape shape = layer->inputs[0]->shape;
    ULNA_TRY(ulna_expect_axis(params->axis, shape.rank, err));
    const int axis = ulna_axis(params->axis, shape.rank);
    int64_t length = 0;
    for (size_t i = 0; i < layer->input_count; i++) {
        const ulna_tensor *part = layer->inputs[i];
        ULNA_TRY(ulna_expect_rank(part, shape.rank, shape.rank, err));
        shape.dims[axis] = part->shape.dims[axis];
        length += shape.dims[axis];
        ULNA_TRY(ulna_expect_shape(part, &shape, err));
        ULNA_TRY(expect_joinable(part, layer->outputs[0], err));
    }
    shape.dims[axis] = length;
    layer->outputs[0]->shape = shape;
    return ULNA_OK;
}

static ulna_status infer_stack(ulna_layer *layer, ulna_error *err)
{
    const ulna_axis_params *params = layer->params;
    ulna_shape shape = layer->inputs[0]->shape;
    ULNA_TRY(ulna_expect_axis(params->axis, shape.rank + 1, err));
    for (size_t i = 0; i < layer->input_count; i++) {
        ULNA_TRY(ulna_expect_shape(layer->inputs[i], &shape, err));
        ULNA_TRY(expect_joinable(layer->inputs[i], layer->outputs[0], err));
    }
    ULNA_TRY(
        ulna_shape_insert(&shape, ulna_axis(params->axis, shape.rank + 1), (int64_t)layer->input_count, err));
    layer->outputs[0]->shape = shape;
    return ULNA_OK;
}

/* Gives every output the input's shape, to be cut down. */
static ulna_status begin_cut(ulna_layer *layer, int *axis, ulna_error *err)
{
    const ulna_axis_params *params = layer->params;
    const ulna_tensor *x = layer->inputs[0];
    ULNA_TRY(ulna_expect_axis(params->axis, x->shape.rank, err));
    *axis = ulna_axis(params->axis, x->shape.rank);
    for (size_t i = 0; i < layer->output_count; i++) {
        ULNA_TRY(ulna_expect_type(layer->outputs[i], x->type, err));
        layer->outputs[i]->shape = x->shape;
    }
    return ULNA_OK;
}

static ulna_status infer_split(ulna_layer *layer, ulna_error *err)
{
    const ulna_tensor *lengths = ulna_layer_input(layer, 1);
    const int count = (int)layer->output_count;
    int axis;
    ULNA_TRY(begin_cut(layer, &axis, err));
    ULNA_TRY(ulna_expect_list(lengths, count, count, err));
    const int64_t whole = layer->inputs[0]->shape.dims[axis], even = (whole + count - 1) / count;
    int64_t left = whole, *open = NULL;
    for (size_t i = 0; i < layer->output_count; i++) {
        int64_t *length = &layer->outputs[i]->shape.dims[axis];
        *length = lengths ? ulna_get_integer(lengths->type, lengths->data, i) : ULNA_MIN(even, left);
        if (*length == -1 && !open) {
            open = length;
            continue;
        }
        ULNA_REQUIRE(*length >= 0 && *length <= left, err,
                     "part %zu has length %" PRId64 ", but %" PRId64 " of the axis's %" PRId64 " are left", i,
                     *length, left, whole);
        left -= *length;
    }
    ULNA_REQUIRE(open || !left, err, "the lengths add up to %" PRId64 ", expected %" PRId64, whole - left,
                 whole);
    if (open)
        *open = left;
    return ULNA_OK;
}

static ulna_status infer_unstack(ulna_layer *layer, ulna_error *err)
{
    const ulna_shape *x = &layer->inputs[0]->shape;
    int axis;
    ULNA_TRY(begin_cut(layer, &axis, err));
    ULNA_REQUIRE(x->dims[axis] == (int64_t)layer->output_count, err,
                 "it has %zu outputs, but the axis has length %" PRId64, layer->output_count, x->dims[axis]);
    for (size_t i = 0; i < layer->output_count; i++)
        layer->outputs[i]->shape = ulna_shape_without(x, 1U << axis, false);
    return ULNA_OK;
}

#define AXIS ULNA_DEFAULTS(ulna_axis_params, 0), ULNA_PARAMS(ULNA_FIELD(ulna_axis_params, axis))
#define CUT .min_inputs = 1, .min_outputs = 1, .max_outputs = ULNA_ANY_COUNT, AXIS

const ulna_op ulna_op_concat = {
    .name = "concat",
    .summary = "Joins its inputs along an axis, requantizing those whose scale is not the output's.",
    ULNA_INPUTS(1, ULNA_ANY_COUNT),
    AXIS,
    .takes_fp64 = true,
    .infer = infer_concat,
};

const ulna_op ulna_op_stack = {
    .name = "stack",
    .summary = "Joins inputs of one shape along a new axis, requantizing as concat does.",
    ULNA_INPUTS(1, ULNA_ANY_COUNT),
    AXIS,
    .takes_fp64 = true,
    .infer = infer_stack,
};

const ulna_op ulna_op_split = {
    .name = "split",
    .summary =
        "Cuts an axis into a part for each output. Inputs: x; optional lengths, of which one may be -1. "
        "Without them the parts are equal, rounded up, and the last takes what is left.",
    CUT,
    .max_inputs = 2,
    .shape_inputs = 1 << 1,
    .takes_fp64 = true,
    .infer = infer_split,
};

const ulna_op ulna_op_unstack = {
    .name = "unstack",
    .summary = "An output for each index of an axis, without that axis.",
    CUT,
    .max_inputs = 1,
    .takes_fp64 = true,
    .infer = infer_unstack,
};
