#include "engine/layers/resize.h"
#include "engine/graph/element.h"
#include "engine/import/onnx/node.h"
#include "engine/layers/regions.h"

/* What a node asks for: ratios or sizes, one for each axis of the input. */
typedef struct {
    ulna_resize_params params;
    ulna_tensor *targets;
    ulna_tensor *ratios; /* that place the cells, when sizes were rounded from them; or NULL */
    int rank;
    bool stays[ULNA_MAX_RANK], changes[ULNA_MAX_RANK]; /* neither, when only a run can tell */
} resize_request;

static bool are_ratios(const ulna_tensor *targets)
{
    return ulna_types[targets->type].is_float;
}

static ulna_resize_method method_of(const onnx_node *n, ulna_resize_method otherwise)
{
    static const ulna_resize_method methods[] = {ULNA_RESIZE_NEAREST, ULNA_RESIZE_LINEAR, ULNA_RESIZE_LINEAR,
                                                 ULNA_RESIZE_CUBIC, ULNA_RESIZE_CUBIC};
    const int word = onnx_choice(n, "mode", EMIT_WORDS("nearest", "linear", "bilinear", "cubic", "bicubic"));
    return onnx_has(n, "mode") ? methods[word] : otherwise;
}

/* One ratio for all the listed axes, the largest or smallest that fits their sizes. Returns the sizes that it
 * gives, rounded. */
static ulna_tensor *keep_aspect(ulna_emitter *e, resize_request *r, ulna_tensor *sizes, ulna_tensor *lengths,
                                bool not_larger)
{
    lengths = emit_cast(e, lengths, ULNA_FLOAT32);
    ulna_tensor *ratios = emit_binary(e, ULNA_BINARY_DIV, emit_cast(e, sizes, ULNA_FLOAT32), lengths);
    ulna_tensor *ratio = emit_reduce(e, not_larger ? ULNA_REDUCE_MIN : ULNA_REDUCE_MAX, ratios, NULL, false);
    r->ratios = emit_binary(e, ULNA_BINARY_MUL, emit_fill(e, ULNA_FLOAT32, 1, emit_shape(e, lengths)), ratio);
    return emit_cast(
        e, emit_binary_scalar(e, ULNA_BINARY_ADD, emit_binary(e, ULNA_BINARY_MUL, lengths, ratio), 0.5),
        ULNA_INT64);
}

/* From a value for each listed axis to one for each axis. */
static ulna_tensor *to_all_axes(ulna_emitter *e, const resize_request *r, ulna_tensor *x, ulna_tensor *listed,
                                const int64_t *sources)
{
    ulna_tensor *unchanged =
        are_ratios(listed) ? emit_fill(e, listed->type, 1, EMIT_INTEGERS(e, r->rank)) : emit_shape(e, x);
    return emit_gather(e, emit_concat(e, 0, ULNA_TENSORS(unchanged, listed)), 0,
                       emit_integers(e, sources, (size_t)r->rank));
}

static void read_targets(const onnx_node *n, resize_request *r, ulna_tensor *given)
{
    ulna_emitter *e = n->e;
    ulna_tensor *x = n->in[0];
    int32_t axes[ULNA_MAX_RANK];
    const int listed = onnx_ints(n, "axes", axes, ULNA_MAX_RANK);
    const int64_t count = emit_count(e, given);
    const int64_t rank = emit_rank(e, x) >= 0 ? emit_rank(e, x) : !listed && count > 0 ? count : 4;
    const int expected = listed ? listed : (int)rank;
    if (rank > ULNA_MAX_RANK || (count >= 0 && count != expected)) {
        emit_invalid(e, "its scales or sizes do not fit the input's axes");
        return;
    }
    r->rank = (int)rank;

    /* Where each axis finds its target, among what leaves the axes alone and then what is given. */
    int64_t sources[ULNA_MAX_RANK], places[ULNA_MAX_RANK];
    for (int axis = 0; axis < r->rank; axis++) {
        sources[axis] = axis;
        r->stays[axis] = true;
    }
    const int policy =
        onnx_choice(n, "keep_aspect_ratio_policy", EMIT_WORDS("stretch", "not_larger", "not_smaller"));
    for (int i = 0; i < expected; i++) {
        const int axis = !listed ? i : axes[i] < 0 ? axes[i] + r->rank : axes[i];
        if (axis < 0 || axis >= r->rank) {
            emit_invalid(e, "axis %d is out of range for %d axes", axis, r->rank);
            return;
        }
        const bool is_known = given->data && are_ratios(given);
        r->changes[axis] = is_known && ulna_get_number(given->type, given->data, (size_t)i) != 1;
        r->stays[axis] = is_known && !r->changes[axis];
        sources[axis] = r->rank + i;
        places[i] = axis;
    }
    if (policy && !are_ratios(given))
        given = keep_aspect(e, r, given,
                            emit_gather(e, emit_shape(e, x), 0, emit_integers(e, places, (size_t)expected)),
                            policy == 1);
    r->targets = listed ? to_all_axes(e, r, x, given, sources) : given;
    if (listed && r->ratios)
        r->ratios = to_all_axes(e, r, x, r->ratios, sources);
}

/* One axis's value, and 1 for the width. Accepts NULL. */
static ulna_tensor *as_height(ulna_emitter *e, ulna_tensor *values, int axis)
{
    if (!values)
        return NULL;
    ulna_tensor *one = emit_fill(e, values->type, 1, EMIT_INTEGERS(e, 1));
    return emit_concat(e, 0, ULNA_TENSORS(emit_slice(e, values, 0, axis, axis + 1), one));
}

/* Every method is separable, so any axis can be resized as the height of [before, length, 1, after]. */
static ulna_tensor *resize_axis(ulna_emitter *e, const resize_request *r, ulna_tensor *x, int axis)
{
    ulna_tensor *before = emit_dims(e, x, 0, axis), *after = emit_dims(e, x, axis + 1, r->rank);
    ulna_tensor *shape = emit_concat(e, 0,
                                     ULNA_TENSORS(emit_reduce(e, ULNA_REDUCE_PROD, before, NULL, true),
                                                  emit_dims(e, x, axis, axis + 1), EMIT_INTEGERS(e, 1, -1)));
    ulna_tensor *y = emit(e, &ulna_op_resize, &r->params,
                          ULNA_TENSORS(emit_reshape(e, x, shape), as_height(e, r->targets, axis),
                                       as_height(e, r->ratios, axis)));
    y = emit_reshape(e, y, emit_concat(e, 0, ULNA_TENSORS(before, emit_dims(e, y, 1, 2), after)));
    emit_set_facts(e, y, (ulna_facts){ulna_shape_of_rank(r->rank), emit_facts(e, y).is_constant});
    return y;
}

/* Resizes two neighbours among four axes, from `first` on, as the height and width of an image. */
static ulna_tensor *resize_pair(ulna_emitter *e, const resize_request *r, ulna_tensor *x, int first)
{
    const ulna_axes to_image = first == 2 ? (ulna_axes){4, {0, 2, 3, 1}} : (ulna_axes){4, {2, 0, 1, 3}};
    const ulna_axes back = first == 2 ? (ulna_axes){4, {0, 3, 1, 2}} : (ulna_axes){4, {1, 2, 0, 3}};
    ulna_tensor *pair = EMIT_INTEGERS(e, first, first + 1);
    ulna_tensor *y = emit(e, &ulna_op_resize, &r->params,
                          ULNA_TENSORS(emit_transpose(e, x, to_image), emit_gather(e, r->targets, 0, pair),
                                       r->ratios ? emit_gather(e, r->ratios, 0, pair) : NULL));
    return emit_transpose(e, y, back);
}

/* The batch and the channels nearly always stay, but with sizes only the input's shape can tell. They get a
 * resize of their own, which the optimizer drops once it sees that. */
static ulna_tensor *resize_image(ulna_emitter *e, const resize_request *r, ulna_tensor *x)
{
    if (r->stays[0] && r->stays[1])
        return resize_pair(e, r, x, 2);
    if (r->params.coordinates != ULNA_COORDINATES_HALF_PIXEL_FORWARD)
        return resize_pair(e, r, resize_pair(e, r, x, 0), 2);
    /* These coordinates would shift an axis that stays, so the layer gets all four sizes to check. */
    ulna_tensor *sizes = emit_gather(e, r->targets, 0, EMIT_INTEGERS(e, 0, 2, 3, 1));
    ulna_tensor *ratios = r->ratios ? emit_gather(e, r->ratios, 0, EMIT_INTEGERS(e, 2, 3)) : NULL;
    return emit_channels_first(
        e, emit(e, &ulna_op_resize, &r->params, ULNA_TENSORS(emit_channels_last(e, x, 2), sizes, ratios)), 2);
}

static ulna_tensor *resize_to(const onnx_node *n, ulna_resize_params params, ulna_tensor *given)
{
    ulna_emitter *e = n->e;
    resize_request r = {params};
    if (!given)
        return emit_invalid(e, "it has neither scales nor sizes");
    read_targets(n, &r, given);
    ulna_tensor *x = n->in[0];
    if (!r.targets)
        return x;
    if (r.rank == 4 && !r.changes[0] && !r.changes[1])
        return resize_image(e, &r, x);
    for (int axis = 0; axis < r.rank; axis++)
        x = r.stays[axis] ? x : resize_axis(e, &r, x, axis);
    return x;
}

/* Upsample, and Resize in opset 10. */
static ulna_tensor *upsample(onnx_node *n)
{
    const ulna_proto list = onnx_attribute(n, "scales", ATTRIBUTE_FLOATS);
    ulna_tensor *scales = list.present
                              ? emit_list(n->e, (ulna_proto_list){list, ATTRIBUTE_FLOATS, ULNA_WIRE_FIXED32})
                              : n->in[1];
    const ulna_resize_params params = {method_of(n, ULNA_RESIZE_NEAREST), ULNA_COORDINATES_ASYMMETRIC,
                                       ULNA_NEAREST_BY_RATIO};
    return resize_to(n, params, scales);
}

static ulna_tensor *resize(onnx_node *n)
{
    if (n->opset < 11)
        return upsample(n);
    const char *coordinates = "coordinate_transformation_mode";
    const int place =
        onnx_choice(n, coordinates,
                    EMIT_WORDS("asymmetric", "align_corners", "half_pixel", "pytorch_half_pixel",
                               "half_pixel_symmetric", "tf_half_pixel_for_nn"));
    const int nearest = onnx_choice(n, "nearest_mode",
                                    EMIT_WORDS("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"));
    const ulna_resize_params params = {
        .method = method_of(n, ULNA_RESIZE_NEAREST),
        .coordinates = onnx_has(n, coordinates) ? place : ULNA_COORDINATES_HALF_PIXEL,
        .nearest = onnx_has(n, "nearest_mode") ? nearest : ULNA_NEAREST_HALF_DOWN,
        .cubic_a = onnx_float(n, "cubic_coeff_a", -0.75f),
        .exclude_outside = onnx_int(n, "exclude_outside", 0),
        .antialias = onnx_int(n, "antialias", 0),
    };
    return resize_to(n, params, n->in[3] && emit_count(n->e, n->in[3]) ? n->in[3] : n->in[2]);
}

static ulna_tensor *grid_sample(onnx_node *n)
{
    ulna_emitter *e = n->e;
    const ulna_grid_sample_params params = {
        method_of(n, ULNA_RESIZE_LINEAR),
        onnx_choice(n, "padding_mode", EMIT_WORDS("zeros", "border", "reflection")),
        onnx_int(n, "align_corners", 0)};
    if (emit_rank(e, n->in[0]) > 4)
        return emit_unsupported(e, "volumes");
    return emit_channels_first(
        e, emit(e, &ulna_op_grid_sample, &params, ULNA_TENSORS(emit_channels_last(e, n->in[0], 2), n->in[1])),
        2);
}

/* The centres of `count` cells in -1..1, or points that run from one end to the other. */
static ulna_tensor *grid_line(ulna_emitter *e, ulna_tensor *count, ulna_type type, bool align_corners)
{
    ulna_tensor *doubled = emit_scaled(e, emit_iota(e, count), 2),
                *last = emit_binary_scalar(e, ULNA_BINARY_SUB, count, 1);
    ulna_tensor *divisor = align_corners ? emit_binary_scalar(e, ULNA_BINARY_MAX, last, 1) : count;
    return emit_binary(e, ULNA_BINARY_DIV, emit_cast(e, emit_binary(e, ULNA_BINARY_SUB, doubled, last), type),
                       emit_cast(e, divisor, type));
}

/* Each point is theta [batch, 2, 3] times (x, y, 1), worked out a column of theta at a time. */
static ulna_tensor *affine_grid(onnx_node *n)
{
    ulna_emitter *e = n->e;
    if (emit_count(e, n->in[1]) > 4)
        return emit_unsupported(e, "volumes");
    ulna_tensor *theta = emit_reshape(
        e, n->in[0],
        emit_concat(e, 0, ULNA_TENSORS(emit_dims(e, n->in[0], 0, 1), EMIT_INTEGERS(e, 1, 1, 2, 3))));
    ulna_tensor *grid = emit_gather(e, theta, -1, emit_scalar(e, ULNA_INT64, 2));
    for (int i = 0; i < 2; i++) {
        ulna_tensor *line =
            grid_line(e, emit_index(e, n->in[1], 3 - i), theta->type, onnx_int(n, "align_corners", 0));
        ulna_tensor *column = emit_gather(e, theta, -1, emit_scalar(e, ULNA_INT64, i));
        grid = emit_add(e, grid,
                        emit_binary(e, ULNA_BINARY_MUL, column, emit_along_axis(e, line, column, 2 - i)));
    }
    return grid;
}

static ulna_tensor *roi_align(onnx_node *n)
{
    ulna_emitter *e = n->e;
    const char *coordinates = "coordinate_transformation_mode";
    onnx_choice(n, "mode", EMIT_WORDS("avg"));
    const bool is_shifted = !onnx_choice(n, coordinates, EMIT_WORDS("half_pixel", "output_half_pixel"));
    const ulna_roi_align_params params = {.rows = onnx_int(n, "output_height", 1),
                                          .columns = onnx_int(n, "output_width", 1),
                                          .samples = onnx_int(n, "sampling_ratio", 0),
                                          .scale = onnx_float(n, "spatial_scale", 1),
                                          .half_pixel = is_shifted && n->opset >= 16};
    ulna_tensor *images = emit_channels_last(e, n->in[0], 2);
    return emit_channels_first(
        e, emit(e, &ulna_op_roi_align, &params, ULNA_TENSORS(images, n->in[1], n->in[2])), 2);
}

const onnx_operator onnx_resize[] = {
    {"AffineGrid", affine_grid, 2, .attributes = "align_corners"},
    {"GridSample", grid_sample, 2, .attributes = "align_corners mode padding_mode"},
    {"Resize", resize, 1, ONNX_KEEPS_SCALE,
     .attributes = "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
                   "extrapolation_value keep_aspect_ratio_policy mode nearest_mode"},
    {"RoiAlign", roi_align, 3,
     .attributes =
         "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"},
    {"Upsample", upsample, 1, ONNX_KEEPS_SCALE, .attributes = "mode scales"},
    {"com.microsoft.GridSample", grid_sample, 2, .attributes = "align_corners mode padding_mode"},
    {0},
};
