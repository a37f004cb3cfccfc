#include "engine/layers/pooling.h"

static ulna_status resolve_axis(const ulna_layer *layer, int axis, ulna_window_axis *out, ulna_error *err)
{
    const ulna_pooling_params *params = layer->params;
    const ulna_shape *x = &layer->inputs[0]->shape;
    const int64_t input = x->dims[axis + 1];
    bool global = true;
    for (int i = 0; i < x->rank - 2; i++)
        global = global && params->window.stride[i] == 0;
    if (global)
        return ulna_window_slide(&(ulna_window)ULNA_PLAIN_WINDOW, axis, input, input, false, out, err);
    return ulna_window_slide(&params->window, axis, input, params->size[axis] ? params->size[axis] : input,
                             params->rounding == ULNA_ROUND_CEILING, out, err);
}

ulna_window_axis ulna_pooling_axis(const ulna_layer *layer, int axis)
{
    ulna_window_axis resolved;
    ulna_error unused;
    resolve_axis(layer, axis, &resolved, &unused);
    return resolved;
}

static ulna_status infer_shape(ulna_layer *layer, ulna_error *err)
{
    const int rank = layer->op == &ulna_op_pooling2d || layer->op == &ulna_op_arg_max_pooling2d ? 4 : 5;
    ULNA_TRY(ulna_expect_rank(layer->inputs[0], rank, rank, err));
    ulna_shape shape = layer->inputs[0]->shape;
    double cells = 1, windows = (double)shape.dims[0] * (double)shape.dims[rank - 1];
    for (int i = 0; i < rank - 2; i++) {
        ulna_window_axis axis;
        ULNA_TRY(resolve_axis(layer, i, &axis, err));
        shape.dims[i + 1] = axis.output;
        cells *= axis.size;
        windows *= axis.output;
    }
    ULNA_REQUIRE(cells <= ULNA_MAX_WINDOW_SPAN, err, "the window has %.0f cells, expected at most %d", cells,
                 ULNA_MAX_WINDOW_SPAN);
    layer->outputs[0]->shape = shape;
    return ulna_expect_work(cells * windows, err);
}

static ulna_status infer_values(ulna_layer *layer, ulna_error *err)
{
    const ulna_pooling_params *params = layer->params;
    ULNA_TRY(ulna_expect_through(layer, ULNA_NUMBERS, err));
    ULNA_REQUIRE(layer->inputs[0]->type != ULNA_UINT32, err, "UINT32 cannot be pooled");
    ULNA_REQUIRE(layer->inputs[0]->type != ULNA_INT64, err, "INT64 cannot be pooled");
    ULNA_TRY(ulna_expect_clamp(params->clamp, err));
    return infer_shape(layer, err);
}

static ulna_status infer_indices(ulna_layer *layer, ulna_error *err)
{
    ULNA_TRY(ulna_expect_kind(layer->inputs[0], ULNA_NUMBERS, err));
    ULNA_TRY(ulna_expect_type(layer->outputs[0], ULNA_INT64, err));
    return infer_shape(layer, err);
}

static const char *const algorithms[] = {"max", "average", "l2", NULL};
static const char *const roundings[] = {"floor", "ceiling", NULL};

#define WINDOW(axes)                                                       \
    {"window", ULNA_PARAM_INT, offsetof(ulna_pooling_params, size), axes}, \
        ULNA_WINDOW_FIELDS(offsetof(ulna_pooling_params, window), axes),   \
        ULNA_CHOICE(ulna_pooling_params, rounding, roundings)
#define VALUES(axes)                                                                             \
    ULNA_INPUTS(1, 1),                                                                           \
        .is_spatial = true, .takes_fp64 = true, .infer = infer_values,                           \
        ULNA_DEFAULTS(ulna_pooling_params, .window = ULNA_PLAIN_WINDOW, .clamp = ULNA_NO_CLAMP), \
        ULNA_PARAMS(ULNA_CHOICE(ulna_pooling_params, algorithm, algorithms), WINDOW(axes),       \
                    ULNA_FIELD(ulna_pooling_params, count_padding), ULNA_CLAMP_FIELD(ulna_pooling_params))
#define INDICES(axes)                                                                            \
    ULNA_INPUTS(1, 1),                                                                           \
        .is_spatial = true, .takes_fp64 = true, .infer = infer_indices,                          \
        ULNA_DEFAULTS(ulna_pooling_params, .window = ULNA_PLAIN_WINDOW, .clamp = ULNA_NO_CLAMP), \
        ULNA_PARAMS(WINDOW(axes))

const ulna_op ulna_op_pooling2d = {
    .name = "pooling2d",
    .summary =
        "The maximum, mean or root mean square of each window. A window length of 0, like strides that "
        "are all 0, is the whole axis. Padding is never the maximum, and counts towards a mean only "
        "with `count_padding`. Under `ceiling`, a last window that starts beyond the input is dropped. "
        "A window without a real cell gives 0.",
    VALUES(2),
};

const ulna_op ulna_op_pooling3d = {.name = "pooling3d", .summary = "As pooling2d, for volumes.", VALUES(3)};

const ulna_op ulna_op_arg_max_pooling2d = {
    .name = "arg_max_pooling2d",
    .summary = "The INT64 place of each window's first largest cell among the cells of its image, counted "
               "row by row; -1 for a window without a real cell.",
    INDICES(2),
};

const ulna_op ulna_op_arg_max_pooling3d = {
    .name = "arg_max_pooling3d", .summary = "As arg_max_pooling2d, for volumes.", INDICES(3)};
