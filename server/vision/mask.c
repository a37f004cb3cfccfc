#include "server/vision/mask.h"

#include <math.h>

#include "engine/graph/element.h"
#include "engine/graph/memory.h"
#include "engine/graph/util.h"
#include "server/codec/png.h"

typedef struct {
    int64_t size[2], channels;
    bool planar;
} grid;

/* An output has its channels where the input has, unless its shape plainly says otherwise. */
static bool find_grid(const ulna_shape *shape, const ulna_intake *intake, grid *found)
{
    const int64_t *dims = shape->dims;
    if ((shape->rank != 3 && shape->rank != 4) || (dims[0] != 1 && dims[0] != ULNA_FREE_AXIS))
        return false;
    const grid planar = {
        {dims[shape->rank - 1], dims[shape->rank - 2]}, shape->rank == 4 ? dims[1] : 1, true};
    const grid packed = shape->rank == 4 ? (grid){{dims[2], dims[1]}, dims[3]} : planar;
    const grid *usual = intake->planar ? &planar : &packed, *other = intake->planar ? &packed : &planar;
    const int64_t width = (int64_t)intake->size[ULNA_X], height = (int64_t)intake->size[ULNA_Y];
    const bool is_other = other->size[ULNA_X] == width && other->size[ULNA_Y] == height &&
                          (usual->size[ULNA_X] != width || usual->size[ULNA_Y] != height);
    *found = is_other ? *other : *usual;
    return found->channels >= 1 && found->channels <= ULNA_MASK_CLASSES;
}

static bool holds_indices(const ulna_tensor *output)
{
    return !ulna_types[output->type].is_float && !ulna_is_quantized(output);
}

bool ulna_looks_like_mask(const ulna_tensor *output, const ulna_intake *intake, size_t label_count)
{
    grid map;
    if (!find_grid(&output->shape, intake, &map))
        return false;
    const int64_t *input = intake->port->shape.dims;
    const bool covers_input =
        map.size[ULNA_X] == input[intake->axes[ULNA_X]] && map.size[ULNA_Y] == input[intake->axes[ULNA_Y]];
    if (map.channels == 1)
        return covers_input && holds_indices(output) && (label_count || ulna_types[output->type].size >= 4);
    /* The labels were counted without a background class. */
    const bool has_labels =
        label_count && (map.channels == (int64_t)label_count || map.channels == (int64_t)label_count + 1);
    return has_labels || (covers_input && map.channels > 4 && !holds_indices(output));
}

static uint8_t class_at(const ulna_tensor *output, const grid *map, size_t place)
{
    const size_t channels = (size_t)map->channels, area = (size_t)(map->size[ULNA_X] * map->size[ULNA_Y]);
    size_t winner = 0;
    float best = -INFINITY;
    for (size_t channel = 0; channel < channels; channel++) {
        const size_t at = map->planar ? channel * area + place : place * channels + channel;
        const float score = output->type == ULNA_FLOAT32 ? ((const float *)output->data)[at]
                                                         : ulna_get_real(output, output->data, at);
        winner = score > best ? channel : winner;
        best = score > best ? score : best;
    }
    if (channels > 1)
        return (uint8_t)winner;
    return holds_indices(output) ? (uint8_t)fminf(fmaxf(best, 0), UINT8_MAX) : best > 0.5F;
}

typedef struct {
    const ulna_placement *placement;
    grid map;
    uint8_t *classes; /* on the grid */
    int32_t *columns; /* the grid's, for each of the picture's */
    uint64_t *areas;
} painter;

/* The cell of the grid under a pixel of the picture, or -1 when that was cropped off. */
static int32_t cell_under(const painter *paint, int axis, size_t pixel)
{
    const ulna_extent *extent = &paint->placement->axes[axis];
    const double place =
        ((double)pixel + 0.5) / (double)extent->picture * (double)extent->length + (double)extent->start;
    const double cell = floor(place / (double)extent->input * (double)paint->map.size[axis]);
    return cell >= 0 && cell < (double)paint->map.size[axis] ? (int32_t)cell : -1;
}

static void paint_row(void *context, size_t y, uint8_t *row)
{
    const painter *paint = context;
    const int64_t line = cell_under(paint, ULNA_Y, y);
    for (size_t x = 0; x < paint->placement->axes[ULNA_X].picture; x++) {
        row[x] = line < 0 || paint->columns[x] < 0
                     ? 0
                     : paint->classes[line * paint->map.size[ULNA_X] + paint->columns[x]];
        paint->areas[row[x]]++;
    }
}

ulna_status ulna_mask_write(const ulna_tensor *output, const ulna_intake *intake,
                            const ulna_placement *placement, ulna_buffer *png,
                            uint64_t areas[ULNA_MASK_CLASSES], ulna_error *err)
{
    painter paint = {placement, .areas = areas};
    if (!find_grid(&output->shape, intake, &paint.map))
        return ulna_fail(err, ULNA_INVALID,
                         "output '%s' is %s, expected one picture's map of 1 to %d classes", output->name,
                         ulna_shape_text(&output->shape).text, ULNA_MASK_CLASSES);
    const size_t width = placement->axes[ULNA_X].picture, height = placement->axes[ULNA_Y].picture;
    const size_t cells = (size_t)(paint.map.size[ULNA_X] * paint.map.size[ULNA_Y]);
    paint.classes = ulna_malloc(cells + 1);
    paint.columns = ulna_calloc(width, sizeof *paint.columns);
    ulna_status status = paint.classes && paint.columns ? ULNA_OK : ulna_no_memory(err);
    if (status == ULNA_OK) {
        for (size_t i = 0; i < cells; i++)
            paint.classes[i] = class_at(output, &paint.map, i);
        for (size_t x = 0; x < width; x++)
            paint.columns[x] = cell_under(&paint, ULNA_X, x);
        status = ulna_png_write_indexed(png, width, height, paint_row, &paint, err);
    }
    ulna_free(paint.classes);
    ulna_free(paint.columns);
    return status;
}
