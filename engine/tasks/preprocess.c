#include "engine/tasks/preprocess.h"

#include <math.h>
#include <string.h>

#include "engine/base/util.h"
#include "engine/graph/element.h"

enum { LEVELS = 256, WHITE = 255 };
enum { DEFAULT_MAX_INPUT_PIXELS = 2100000 }; /* 1920 x 1088 just fits */

/* How much an axis of this length looks like channels. */
static int likeness(int64_t length)
{
    return length == 3 ? 2 : length == 1;
}

/* Pictures are [H, W], or [H, W, C] or [C, H, W] after an optional batch axis, with 1 or 3 channels. */
static size_t find_axes(ulna_preprocess *preprocess, ulna_picture_layout layout, bool planar_wins_ties)
{
    const int rank = preprocess->port->shape.rank;
    const int64_t *dims = preprocess->port->shape.dims;
    if (rank < 2 || rank > 4 || (rank == 4 && !dims[0]) || (rank == 2 && (dims[0] < 2 || dims[1] < 2)))
        return 0;
    int64_t channels = 1;
    preprocess->planar = true;
    if (rank > 2) {
        const int64_t first = rank == 3 && dims[0] == ULNA_FREE_AXIS ? 1 : dims[rank - 3],
                      last = dims[rank - 1];
        preprocess->planar = layout == ULNA_PICTURE_AUTO ? likeness(first) + planar_wins_ties > likeness(last)
                                                         : layout == ULNA_PICTURE_NCHW;
        channels = preprocess->planar ? first : last;
    }
    if (channels == ULNA_FREE_AXIS && layout != ULNA_PICTURE_AUTO)
        channels = 3;
    preprocess->axes[ULNA_X] = rank - (preprocess->planar ? 1 : 2);
    preprocess->axes[ULNA_Y] = preprocess->axes[ULNA_X] - 1;
    return likeness(channels) && dims[preprocess->axes[ULNA_X]] && dims[preprocess->axes[ULNA_Y]]
               ? (size_t)channels
               : 0;
}

static void choose_size(ulna_preprocess *preprocess, const ulna_picture_settings *wanted)
{
    for (int axis = ULNA_X; axis <= ULNA_Y; axis++) {
        const int64_t length = preprocess->port->shape.dims[preprocess->axes[axis]];
        preprocess->size[axis] = length != ULNA_FREE_AXIS ? (size_t)length
                                 : axis == ULNA_X         ? wanted->width
                                                          : wanted->height;
    }
}

static size_t count_free_sides(const ulna_preprocess *preprocess)
{
    const int64_t *dims = preprocess->port->shape.dims;
    return (size_t)(dims[preprocess->axes[ULNA_X]] == ULNA_FREE_AXIS) +
           (dims[preprocess->axes[ULNA_Y]] == ULNA_FREE_AXIS);
}

ulna_preprocess ulna_preprocess_begin(const ulna_model_info *model, size_t input,
                                      const ulna_model_settings *settings, ulna_picture_layout layout)
{
    const ulna_tensor *port = &model->inputs[input];
    ulna_preprocess preprocess = {.port = port};
    if (port->type == ULNA_BOOL || port->type == ULNA_COMPLEX64 || port->quant.channels)
        return preprocess;
    const bool is_onnx = strcmp(model->metadata.format, "onnx") == 0;
    preprocess.channels = find_axes(&preprocess, settings->layout, is_onnx);
    if (!preprocess.channels && !settings->layout && port->shape.rank == 4)
        preprocess.channels = find_axes(&preprocess, layout, is_onnx);
    if (!preprocess.channels)
        return preprocess;
    choose_size(&preprocess, &settings->picture);
    preprocess.max_pixels =
        settings->max_input_pixels ? settings->max_input_pixels : DEFAULT_MAX_INPUT_PIXELS;
    for (size_t i = 0; i < ULNA_COUNT(preprocess.background); i++)
        preprocess.background[i] =
            settings->background.is_set ? (uint8_t)rintf(settings->background.at[i]) : WHITE;
    return preprocess;
}

/* One side is just over a power of two times the multiple, and the other just under it: those are the sizes
 * at which halving and doubling again goes wrong, whichever way the layers round. */
static ulna_status try_multiple(const ulna_preprocess *preprocess, ulna_model *model, size_t input,
                                size_t multiple, ulna_error *err)
{
    ulna_shape shape = ulna_model_describe(model)->usual_shapes[input];
    if (shape.rank > 2)
        shape.dims[preprocess->planar ? shape.rank - 3 : shape.rank - 1] = (int64_t)preprocess->channels;
    size_t count = 4;
    while (count * multiple < 256)
        count *= 2;
    for (int axis = ULNA_X; axis <= ULNA_Y; axis++) {
        const size_t side = axis == ULNA_X ? (count + 1) * multiple : (count - 1) * multiple;
        shape.dims[preprocess->axes[axis]] =
            (int64_t)(preprocess->size[axis] ? preprocess->size[axis] : side);
    }
    return ulna_model_try_shape(model, input, &shape, err);
}

/* The least of which the graph takes every multiple as a free side: its stride, or a transformer's patch. */
static ulna_status find_multiple(ulna_preprocess *preprocess, ulna_model *model, size_t input,
                                 ulna_error *err)
{
    static const size_t multiples[] = {1, 2, 4, 8, 14, 16, 28, 32, 64, 128};
    for (size_t i = 0; i < ULNA_COUNT(multiples); i++) {
        const ulna_status status = try_multiple(preprocess, model, input, multiples[i], err);
        if (status == ULNA_OK)
            preprocess->sources[ULNA_FROM_GRAPH].free_size.multiple = multiples[i];
        if (status == ULNA_OK || status == ULNA_NO_MEMORY)
            return status;
    }
    return ULNA_OK;
}

/* The real values that the darkest and the brightest pixel get, over all colours. */
static void find_range(const ulna_picture_settings *scaling, float *low, float *high)
{
    *low = INFINITY;
    *high = -INFINITY;
    for (size_t i = 0; i < 3; i++) {
        *low = fminf(*low, (0 - scaling->mean.at[i]) / scaling->std.at[i]);
        *high = fmaxf(*high, (WHITE - scaling->mean.at[i]) / scaling->std.at[i]);
    }
}

/* A quantizer has seen the real inputs, so a range that is one of the usual ones shows the scaling. */
static const ulna_picture_settings *scaling_of_range(const ulna_input_evidence *evidence)
{
    static const ulna_picture_settings usual[] = {
        {ULNA_IMAGENET_SCALING}, {ULNA_SCALING(0, 255)}, {ULNA_SCALING(127.5F, 127.5F)},
        {ULNA_SCALING(0, 1)},    {ULNA_SCALING(128, 1)}, {ULNA_SCALING(127.5F, 255)}};
    for (size_t i = 0; i < ULNA_COUNT(usual); i++) {
        float low, high;
        find_range(&usual[i], &low, &high);
        const float tolerance = 0.02F * (high - low);
        if (fabsf(evidence->low - low) <= tolerance && fabsf(evidence->high - high) <= tolerance)
            return &usual[i];
    }
    return NULL;
}

static void ask_graph_for_scaling(ulna_preprocess *preprocess, const ulna_input_evidence *evidence)
{
    static const ulna_picture_settings raw = {ULNA_SCALING(0, 1)};
    const ulna_tensor *port = preprocess->port;
    const bool holds_reals = ulna_types[port->type].is_float || ulna_is_quantized(port);
    const ulna_picture_settings *scaling =
        !holds_reals || evidence->rescales_pixels ? &raw : scaling_of_range(evidence);
    ulna_picture_settings *graph = &preprocess->sources[ULNA_FROM_GRAPH];
    if (!scaling)
        return;
    graph->mean = scaling->mean;
    graph->std = scaling->std;
    if (port->type == ULNA_INT8 && !holds_reals) {
        graph->mean = (ulna_triple)ULNA_ALL_THREE(128);
    } else if (ulna_is_byte_type(port->type) && holds_reals && scaling->mean.at[0] == scaling->mean.at[2]) {
        /* Exactly the scaling that stores the pixels as they are. */
        const float mean = (float)(port->quant.zero_point - ulna_types[port->type].min),
                    std = 1 / port->quant.scale;
        if (fabsf(std / scaling->std.at[0] - 1) < 0.05F) {
            graph->mean = (ulna_triple)ULNA_ALL_THREE(mean);
            graph->std = (ulna_triple)ULNA_ALL_THREE(std);
        }
    }
}

/* Exporters often put the scaling into the graph and give it an integer input, but leave the metadata as it
 * was. A scaling that the input could not even store is then not the input's. */
static void drop_scaling_unless_storable(const ulna_tensor *port, const ulna_input_evidence *evidence,
                                         ulna_picture_settings *source)
{
    if (ulna_types[port->type].is_float || !source->std.is_set)
        return;
    float low, high;
    find_range(source, &low, &high);
    const float share = (high - low) / (evidence->high - evidence->low);
    if (!ulna_is_quantized(port) || !(share > 0.25F && share < 4))
        source->mean = source->std = (ulna_triple){0};
}

bool ulna_takes_plain_pixels(const ulna_preprocess *preprocess)
{
    const ulna_tensor *port = preprocess->port;
    return preprocess->recipe.from.scaling == ULNA_FROM_GRAPH && !ulna_types[port->type].is_float &&
           !ulna_is_quantized(port);
}

void ulna_store_pixel(const ulna_preprocess *preprocess, size_t channel, float pixel, void *data,
                      size_t index)
{
    const ulna_tensor *port = preprocess->port;
    const ulna_picture_settings *values = &preprocess->recipe.values;
    const size_t color = values->colors == ULNA_COLORS_BGR ? preprocess->channels - 1 - channel : channel;
    const float real = (pixel - values->mean.at[color]) / values->std.at[color];
    ulna_set_real(port, data, index,
                  ulna_types[port->type].is_float || ulna_is_quantized(port) ? real : rintf(real));
}

static void settle(ulna_preprocess *preprocess)
{
    preprocess->recipe = ulna_settle_recipe(preprocess->sources);
    choose_size(preprocess, &preprocess->recipe.values);
    if (!count_free_sides(preprocess))
        preprocess->recipe.from.size = ULNA_FROM_GRAPH;
    else if (!preprocess->recipe.from.size)
        preprocess->recipe.from.size = ULNA_FROM_DEFAULT;
    preprocess->table = NULL;
}

static ulna_status make_table(ulna_preprocess *preprocess, ulna_region *region, ulna_error *err)
{
    if (!preprocess->recipe.from.scaling)
        return ULNA_OK;
    void *table =
        ulna_region_array(region, preprocess->channels * LEVELS, ulna_types[preprocess->port->type].size);
    if (!table)
        return ulna_no_memory(err);
    for (size_t i = 0; i < preprocess->channels * LEVELS; i++)
        ulna_store_pixel(preprocess, i / LEVELS, (float)(i % LEVELS), table, i);
    preprocess->table = table;
    return ULNA_OK;
}

ulna_status ulna_preprocess_finish(ulna_preprocess *preprocess, ulna_model *model, size_t input,
                                   ulna_region *region, ulna_error *err)
{
    const ulna_input_evidence *evidence = &ulna_model_describe(model)->input_evidence[input];
    drop_scaling_unless_storable(preprocess->port, evidence, &preprocess->sources[ULNA_FROM_METADATA]);
    drop_scaling_unless_storable(preprocess->port, evidence, &preprocess->sources[ULNA_FROM_DECODER]);
    ask_graph_for_scaling(preprocess, evidence);
    settle(preprocess);
    const bool follows_picture = !preprocess->size[ULNA_X] || !preprocess->size[ULNA_Y];
    if (follows_picture && preprocess->port->shape.rank == 4) {
        ULNA_TRY(find_multiple(preprocess, model, input, err));
        settle(preprocess);
    }
    return make_table(preprocess, region, err);
}

ulna_status ulna_preprocess_override(ulna_preprocess *preprocess, const ulna_model_settings *request,
                                     ulna_region *region, ulna_error *err)
{
    if (!request->given)
        return ULNA_OK;
    preprocess->sources[ULNA_FROM_REQUEST] = request->picture;
    settle(preprocess);
    return region ? make_table(preprocess, region, err) : ULNA_OK;
}
