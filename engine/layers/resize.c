#include "engine/layers/resize.h"

#include "engine/graph/element.h"
#include "engine/layers/rules.h"

static bool has_ratios(const ulna_layer *layer)
{
    return ulna_types[layer->inputs[1]->type].is_float;
}

/* Axis 0 is the height; a list of four has the batch at -1 and the channels at 2. */
static double size_or_ratio(const ulna_layer *layer, int axis)
{
    const ulna_tensor *sizes = layer->inputs[1];
    const int index = ulna_tensor_count(sizes) == 4 ? axis + 1 : axis;
    return ulna_get_number(sizes->type, sizes->data, (size_t)index);
}

bool ulna_resize_goes_by_ratios(const ulna_layer *layer)
{
    return has_ratios(layer) || ulna_layer_input(layer, 2);
}

float ulna_resize_ratio(const ulna_layer *layer, int axis)
{
    const ulna_tensor *ratios = ulna_layer_input(layer, 2);
    if (ratios)
        return (float)ulna_get_number(ratios->type, ratios->data, (size_t)axis);
    const float given = (float)size_or_ratio(layer, axis);
    return has_ratios(layer) ? given : given / (float)layer->inputs[0]->shape.dims[axis + 1];
}

/* In fp32 and in the frameworks' own order of operations, as that decides the nearest cell at a boundary. */
float ulna_resize_position(const ulna_layer *layer, int axis, int32_t index)
{
    const ulna_resize_params *params = layer->params;
    const float input = (float)layer->inputs[0]->shape.dims[axis + 1];
    const float output = (float)layer->outputs[0]->shape.dims[axis + 1],
                ratio = ulna_resize_ratio(layer, axis);
    if (params->coordinates == ULNA_COORDINATES_ALIGN_CORNERS)
        return output > 1 ? (float)index * ((input - 1) / (output - 1)) : 0;

    const float from = (float)index + (params->coordinates == ULNA_COORDINATES_ASYMMETRIC ? 0 : 0.5F);
    const float scaled = ulna_resize_goes_by_ratios(layer) ? from / ratio : from * (input / output);
    switch (params->coordinates) {
    case ULNA_COORDINATES_HALF_PIXEL:
        return scaled - 0.5F;
    case ULNA_COORDINATES_PYTORCH_HALF_PIXEL:
        return output > 1 ? scaled - 0.5F : 0;
    case ULNA_COORDINATES_HALF_PIXEL_SYMMETRIC:
        return scaled - 0.5F + (ulna_resize_goes_by_ratios(layer) ? (input - output / ratio) / 2 : 0);
    default:
        return scaled;
    }
}

static float nearest_cell(ulna_nearest nearest, float position)
{
    const float below = floorf(position), past = position - below;
    const bool up = nearest == ULNA_NEAREST_CEIL        ? past > 0
                    : nearest == ULNA_NEAREST_HALF_DOWN ? past > 0.5F
                                                        : nearest == ULNA_NEAREST_HALF_UP && past >= 0.5F;
    return up ? below + 1 : below;
}

ulna_resize_tap ulna_resize_tap_of(const ulna_layer *layer, int axis, int32_t index)
{
    const ulna_resize_params *params = layer->params;
    const int32_t last = (int32_t)layer->inputs[0]->shape.dims[axis + 1] - 1;
    const float position = fminf(fmaxf(ulna_resize_position(layer, axis, index), 0), (float)last);
    if (params->method == ULNA_RESIZE_NEAREST) {
        const bool ceils = params->nearest == ULNA_NEAREST_BY_RATIO && ulna_resize_ratio(layer, axis) < 1;
        const int32_t cell = (int32_t)nearest_cell(ceils ? ULNA_NEAREST_CEIL : params->nearest, position);
        return (ulna_resize_tap){cell, cell, 0};
    }
    const int32_t first = (int32_t)position;
    return (ulna_resize_tap){first, ULNA_MIN(first + 1, last), position - (float)first};
}

/* Every index of a cell is exact as a float. */
enum { MAX_LENGTH = 1 << 24 };

static ulna_status expect_image(const ulna_layer *layer, bool blends, int shortest, ulna_error *err)
{
    const ulna_tensor *x = layer->inputs[0];
    ULNA_TRY(ulna_expect_through(layer, ULNA_NUMBERS | (blends ? 0 : ULNA_BOOLS), err));
    ULNA_REQUIRE(!blends || (x->type != ULNA_INT64 && x->type != ULNA_UINT32), err,
                 "%s cannot be interpolated", ulna_types[x->type].name);
    ULNA_TRY(ulna_expect_rank(x, 4, 4, err));
    const int64_t height = x->shape.dims[1], width = x->shape.dims[2];
    ULNA_REQUIRE(ULNA_MIN(height, width) >= shortest && ULNA_MAX(height, width) <= MAX_LENGTH, err,
                 "the input has shape %s, expected a height and width of %d to %d",
                 ulna_shape_text(&x->shape).text, shortest, MAX_LENGTH);
    return ULNA_OK;
}

static bool keeps_axis(const ulna_layer *layer, int axis)
{
    const double same = has_ratios(layer) ? 1 : (double)layer->inputs[0]->shape.dims[axis + 1];
    return size_or_ratio(layer, axis) == same;
}

static ulna_status infer_resize(ulna_layer *layer, ulna_error *err)
{
    const ulna_resize_params *params = layer->params;
    const ulna_tensor *sizes = layer->inputs[1];
    ULNA_TRY(expect_image(layer, params->method != ULNA_RESIZE_NEAREST, 0, err));
    ULNA_TRY(ulna_expect_kind(sizes, ULNA_INDICES | ULNA_FLOATS, err));
    const size_t count = ulna_tensor_count(sizes) == 4 ? 4 : 2;
    ULNA_TRY(ulna_expect_count(sizes, count, count, err));
    ULNA_REQUIRE(count == 2 || (keeps_axis(layer, -1) && keeps_axis(layer, 2)), err,
                 "it would change the batch or the channels, expected only a new height and width");
    ULNA_REQUIRE(isfinite(params->cubic_a), err, "cubic_a is %g, expected a finite number",
                 (double)params->cubic_a);
    const ulna_tensor *ratios = ulna_layer_input(layer, 2);
    if (ratios) {
        ULNA_TRY(ulna_expect_kind(ratios, ULNA_FLOATS, err));
        ULNA_TRY(ulna_expect_count(ratios, 2, 2, err));
    }
    ulna_shape shape = layer->inputs[0]->shape;
    double work = (double)shape.dims[0] * (double)shape.dims[3];
    for (int i = 0; i < 2; i++) {
        const double given = size_or_ratio(layer, i), input = (double)shape.dims[i + 1];
        const double length = has_ratios(layer) ? floorf((float)given * (float)input) : given;
        ULNA_REQUIRE(length >= 0 && length <= MAX_LENGTH, err, "a new length is %g, expected 0 to %d", length,
                     MAX_LENGTH);
        ULNA_REQUIRE(input > 0 || length == 0, err, "an empty axis cannot become %g long", length);
        ULNA_REQUIRE(!ratios || fabs(ulna_resize_ratio(layer, i) * input - length) <= 0.5 + length * 1e-6,
                     err, "a ratio of %g does not round to the new length of %g",
                     (double)ulna_resize_ratio(layer, i), length);
        shape.dims[i + 1] = (int64_t)length;
        work *= 4 * (params->antialias ? fmax(input, length) : length);
    }
    layer->outputs[0]->shape = shape;
    return ulna_expect_work(work, err);
}

static const char *const methods[] = {"nearest", "linear", "cubic", NULL};
static const char *const coordinate_words[] = {
    "asymmetric",           "align_corners",      "half_pixel", "pytorch_half_pixel",
    "half_pixel_symmetric", "half_pixel_forward", NULL};
static const char *const nearest_words[] = {"floor", "ceiling", "half_down", "half_up", "by_ratio", NULL};

const ulna_op ulna_op_resize = {
    .name = "resize",
    .summary =
        "Resamples images. For a ratio r, output i lies at i / r (`asymmetric`), at (i + 0.5) / r "
        "(`half_pixel_forward`), or half a cell before that (`half_pixel`); the other coordinates, and the "
        "last three parameters, are those of ONNX. `by_ratio` rounds up where an axis shrinks, else down. "
        "Inputs: x; the height and width, as integer sizes or "
        "as float ratios, or all four axes, of which the batch and channels must stay; optionally the two "
        "ratios that the sizes were rounded from, to serve as r.",
    ULNA_INPUTS(2, 3),
    .shape_inputs = 1 << 1 | 1 << 2,
    .is_spatial = true,
    ULNA_DEFAULTS(ulna_resize_params, .cubic_a = -0.75F),
    ULNA_PARAMS(ULNA_CHOICE(ulna_resize_params, method, methods),
                ULNA_CHOICE(ulna_resize_params, coordinates, coordinate_words),
                ULNA_CHOICE(ulna_resize_params, nearest, nearest_words),
                ULNA_FIELD(ulna_resize_params, cubic_a), ULNA_FIELD(ulna_resize_params, exclude_outside),
                ULNA_FIELD(ulna_resize_params, antialias)),
    .infer = infer_resize,
};

static ulna_status infer_grid_sample(ulna_layer *layer, ulna_error *err)
{
    const ulna_tensor *grid = layer->inputs[1];
    ULNA_TRY(expect_image(layer, true, 1, err));
    ULNA_TRY(ulna_expect_kind(grid, ULNA_REALS, err));
    ULNA_TRY(ulna_expect_rank(grid, 4, 4, err));
    const int64_t *x = layer->inputs[0]->shape.dims, height = grid->shape.dims[1],
                  width = grid->shape.dims[2];
    layer->outputs[0]->shape = (ulna_shape){4, {x[0], height, width, x[3]}};
    return ulna_expect_shape(grid, &(ulna_shape){4, {x[0], height, width, 2}}, err);
}

static const char *const outside_words[] = {"zeros", "border", "reflect", NULL};

const ulna_op ulna_op_grid_sample = {
    .name = "grid_sample",
    .summary =
        "Samples images at given points. Inputs: x; a grid [batch, height, width, 2] of (x, y) in -1..1.",
    ULNA_INPUTS(2, 2),
    .is_spatial = true,
    ULNA_DEFAULTS(ulna_grid_sample_params, .method = ULNA_RESIZE_LINEAR),
    ULNA_PARAMS(ULNA_CHOICE(ulna_grid_sample_params, method, methods),
                ULNA_CHOICE(ulna_grid_sample_params, outside, outside_words),
                ULNA_FIELD(ulna_grid_sample_params, align_corners)),
    .infer = infer_grid_sample,
};
