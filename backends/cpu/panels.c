/* Weight packing for GEMM. A panel's memory holds its biases, scales, weights and segments, in that order.
 *
 * A uint8 weight less its zero point needs nine bits, but most kernels multiply bytes. So a weight is stored
 * as a sum of terms. The first pass over the units stores what fits of each weight. Each further pass stores
 * the remainders, as extra segments, for only those units that have any. Real models have very few. */
#include "backends/cpu/panels.h"

#include <string.h>

#include "engine/base/memory.h"

/* 255 is 127 + 127 + 1. Under ULNA_PAIR_LIMIT, two such weights side by side need up to two more terms. */
enum { MAX_TERMS = 5 };

/* A filter as the kernel walks it: taps, each a run of values padded to whole units. */
typedef struct {
    size_t taps, values, units;
} tap_shape;

static tap_shape tap_shape_of(const ulna_gemm_family *family, const ulna_filter_layout *layout)
{
    const size_t joined = layout->contiguous_rows ? layout->width : 1, values = joined * layout->channels;
    return (tap_shape){layout->height * layout->width / joined, values,
                       ulna_divide_up(values, family->depth)};
}

const ulna_gemm_family *ulna_gemm_family_of(const ulna_cpu_kernels *kernels, const ulna_filter *filter)
{
    enum { FEW_COLUMNS = 2, MANY_CHANNELS = 16 };
    const size_t columns = filter->layout.columns / filter->layout.groups;
    if (ulna_is_f16(filter->input))
        return kernels->halves->gemm;
    if (ulna_is_f32(filter->input) && columns <= FEW_COLUMNS && filter->layout.channels >= MANY_CHANNELS)
        return kernels->gemm_column;
    kernels = ulna_kernels_for(kernels, filter->input, columns);
    if (ulna_is_f32(filter->input))
        return kernels->gemm_f32;
    if (filter->input->type == ULNA_INT16)
        return kernels->gemm_i16;
    return filter->suits_pairs ? kernels->gemm_pairs : kernels->gemm_i8;
}

size_t ulna_panels_per_group(const ulna_gemm_family *family, const ulna_filter_layout *layout)
{
    return ulna_divide_up(layout->columns / layout->groups, family->max_vectors * family->lanes);
}

size_t ulna_panel_first_column(const ulna_gemm_family *family, const ulna_filter_layout *layout, size_t panel)
{
    const size_t per_group = ulna_panels_per_group(family, layout);
    return panel / per_group * (layout->columns / layout->groups) +
           panel % per_group * family->max_vectors * family->lanes;
}

uint64_t ulna_panel_max_bytes(const ulna_gemm_family *family, const ulna_filter_layout *layout)
{
    const tap_shape shape = tap_shape_of(family, layout);
    const size_t width = ulna_round_up(
        ULNA_MIN(layout->columns / layout->groups, family->max_vectors * family->lanes), family->lanes);
    const uint64_t unit = width * family->depth;
    if (family->depth == 1)
        return width * sizeof(float) +
               shape.taps * (shape.units * unit * sizeof(float) + sizeof(ulna_segment));
    /* This includes workspace: the weights in 16 bits, and the segments before their place is known. */
    return width * 2 * sizeof(float) +
           shape.taps * shape.units *
               (unit * (MAX_TERMS + sizeof(int16_t)) + sizeof(ulna_segment) * 2 * MAX_TERMS);
}

static ptrdiff_t tap_index(const ulna_filter_layout *layout, size_t column, size_t y, size_t x)
{
    return layout->first + (ptrdiff_t)column * layout->column_step + (ptrdiff_t)y * layout->y_step +
           (ptrdiff_t)x * layout->x_step;
}

/* The bias, and constant weights, are FP32 for either precision. They are laid out so, and then narrowed. */
static size_t pack_floats(const ulna_cpu_kernels *kernels, const ulna_filter *filter, size_t first,
                          float *memory, ulna_panel *panel)
{
    const ulna_filter_layout *layout = &filter->layout;
    const ulna_gemm_family *family = ulna_gemm_family_of(kernels, filter);
    const tap_shape shape = tap_shape_of(family, layout);
    const size_t columns = panel->columns, width = ulna_round_up(columns, family->lanes),
                 size = ulna_element_size(filter->weights), count = shape.taps * shape.values * width;
    memset(memory, 0, width * sizeof(float) + (columns < width ? count * size : 0));
    if (filter->bias)
        memcpy(memory, (const float *)filter->bias->data + first, columns * sizeof(float));

    uint8_t *const weights = (uint8_t *)(memory + width), *to = weights;
    panel->weights = weights;
    for (size_t tap = 0; tap < layout->height * layout->width; tap++, to += layout->channels * width * size) {
        const uint8_t *from =
            (const uint8_t *)filter->data +
            tap_index(layout, first, tap / layout->width, tap % layout->width) * (ptrdiff_t)size;
        if (layout->column_step == 1) {
            for (size_t channel = 0; channel < layout->channels; channel++)
                memcpy(to + channel * width * size, from + (ptrdiff_t)(channel * size) * layout->channel_step,
                       columns * size);
        } else {
            kernels->rows->transpose[size](from, (size_t)layout->column_step * size, to, width * size,
                                           columns, layout->channels);
        }
    }
    if (ulna_is_f16(filter->input))
        kernels->halves->narrow(memory, memory, width);
    if (size != family->weight_size)
        kernels->halves->narrow((const float *)weights, weights, count);
    ulna_segment *segments = (ulna_segment *)(weights + count * family->weight_size);
    for (size_t tap = 0; tap < shape.taps; tap++)
        segments[tap] = (ulna_segment){(int32_t)tap, 0, (int32_t)(shape.values * family->input_size)};
    panel->segments = segments;
    panel->segment_count = shape.taps;
    return (size_t)((uint8_t *)(segments + shape.taps) - (uint8_t *)memory);
}

/* Whole units of any family. Loops of this fixed length are vectorized, which matters where weights are
 * computed, and so packed for each run. */
enum { BLOCK = 8 };

/* As ulna_filter_weight, for BLOCK channels of 8-bit weights. It adds them to the sums. */
static inline void read_block(const ulna_filter *filter, ptrdiff_t index, int32_t zero_point,
                              int16_t weights[BLOCK], ulna_weight_sums *sums)
{
    const uint8_t *data = (const uint8_t *)filter->data + index;
    const int16_t flip = filter->weights->type == ULNA_UINT8 ? 0 : ULNA_FLIP;
    const ptrdiff_t step = filter->layout.channel_step;
    if (step == 1)
        for (int i = 0; i < BLOCK; i++)
            weights[i] = data[i];
    else
        _Pragma("GCC unroll 8") for (int i = 0; i < BLOCK; i++) weights[i] = data[i * step];
    int16_t total = 0, magnitude = 0;
    for (int i = 0; i < BLOCK; i++) {
        weights[i] = (int16_t)((weights[i] ^ flip) - (zero_point + flip));
        total = (int16_t)(total + weights[i]);
        magnitude = (int16_t)(magnitude + ULNA_MAX(weights[i], (int16_t)-weights[i]));
    }
    sums->total += total;
    sums->magnitude += magnitude;
}

/* Puts a column's weights, less their zero point, where the kernel wants them in each unit. */
static ulna_weight_sums scatter_column(const ulna_gemm_family *family, const ulna_filter *filter,
                                       size_t column, size_t panel_column, size_t width, int16_t *units)
{
    const ulna_filter_layout *layout = &filter->layout;
    const size_t depth = family->depth, lanes = family->lanes, values = tap_shape_of(family, layout).values;
    const int32_t zero_point = ulna_zero_point_of(filter->weights, (int)column);
    /* A split unit's second half lies half a vector further on. */
    const size_t half = depth / 2, gap = family->split_units ? (lanes - 1) * half : 0;
    size_t places[BLOCK];
    for (size_t i = 0, in_unit = 0, start = 0; i < BLOCK; i++) {
        places[i] = start + in_unit + (in_unit < half ? 0 : gap);
        in_unit = in_unit + 1 < depth ? in_unit + 1 : 0;
        start += in_unit ? 0 : width * depth;
    }
    const bool has_blocks = ulna_is_byte_type(filter->weights->type) && places[1] == places[0] + 1;
    int16_t *unit = units + ulna_place_in_unit(family, panel_column, 0);
    ulna_weight_sums sums = {0};
    for (size_t tap = 0, in_unit = 0, in_run = 0; tap < layout->height * layout->width; tap++) {
        ptrdiff_t index = tap_index(layout, column, tap / layout->width, tap % layout->width);
        size_t left = layout->channels;
        for (; has_blocks && !in_unit && left >= BLOCK;
             left -= BLOCK, index += BLOCK * layout->channel_step) {
            int16_t weights[BLOCK];
            read_block(filter, index, zero_point, weights, &sums);
            for (size_t i = 0; i < BLOCK; i += 2)
                memcpy(unit + places[i], weights + i, 2 * sizeof *weights);
            in_run = in_run + BLOCK == values ? 0 : in_run + BLOCK;
            unit += width * BLOCK;
        }
        for (; left; left--, index += layout->channel_step) {
            const int32_t weight = ulna_filter_weight(filter, index, zero_point);
            unit[places[in_unit]] = (int16_t)weight;
            ulna_add_weight(&sums, weight);
            in_run = in_run + 1 == values ? 0 : in_run + 1;
            in_unit++;
            if (in_unit == depth || in_run == 0) {
                in_unit = 0;
                unit += width * depth;
            }
        }
    }
    return sums;
}

/* Moves what fits of each weight to `to`, and returns the bits of all that is left. */
static int split_block(int16_t *restrict weights, uint8_t *restrict to)
{
    int16_t left = 0;
    for (int i = 0; i < BLOCK; i++) {
        to[i] = (uint8_t)ulna_split_weight(&weights[i], 1);
        left = (int16_t)(left | weights[i]);
    }
    return left;
}

/* Moves what fits of a unit's weights to `to`, and tells whether any is left. */
static bool pack_unit(const ulna_gemm_family *family, int16_t *unit, size_t count, uint8_t *to)
{
    if (family->weight_size == sizeof *unit) {
        memcpy(to, unit, count * sizeof *unit);
        return false;
    }
    int left = 0;
    if (!family->small_pairs) {
        for (size_t i = 0; i < count; i += BLOCK)
            left |= split_block(unit + i, to + i);
        return left != 0;
    }
    for (size_t i = 0; i < count; i += 2) {
        const int first = ulna_split_weight(&unit[i], 1), second = ulna_split_weight(&unit[i + 1], 1),
                  sum = first + second,
                  excess = sum - ULNA_MAX(ULNA_MIN(sum, ULNA_PAIR_LIMIT), -ULNA_PAIR_LIMIT);
        unit[i + 1] = (int16_t)(unit[i + 1] + excess);
        to[i] = (uint8_t)first;
        to[i + 1] = (uint8_t)(second - excess);
        left |= unit[i] | unit[i + 1];
    }
    return left != 0;
}

/* All are 0 when the first is, and each equals the next. */
static bool any_weight(const int16_t *unit, size_t count)
{
    return unit[0] || memcmp(unit, unit + 1, (count - 1) * sizeof *unit) != 0;
}

static size_t pack_bytes(const ulna_gemm_family *family, const ulna_filter *filter, size_t first,
                         uint8_t *memory, ulna_panel *panel)
{
    const tap_shape shape = tap_shape_of(family, &filter->layout);
    const size_t width = ulna_round_up(panel->columns, family->lanes), unit = width * family->depth,
                 units = shape.taps * shape.units;
    int32_t *bias = memset(memory, 0, width * 2 * sizeof(float));
    float *scales = (float *)(bias + width);
    uint8_t *to = (uint8_t *)(scales + width);
    ulna_segment *segments = (ulna_segment *)(to + units * MAX_TERMS * (unit + sizeof(ulna_segment)));
    int16_t *wide = memset(segments + units * MAX_TERMS, 0, units * unit * sizeof *wide);
    panel->scales = scales;
    panel->weights = to;
    panel->is_bounded = true;
    for (size_t i = 0; i < panel->columns; i++) {
        const ulna_weight_sums sums = scatter_column(family, filter, first + i, i, width, wide);
        bias[i] = ulna_filter_bias(filter, first + i, (int32_t)sums.total, family->input_flip);
        panel->is_bounded &= ulna_filter_is_bounded(filter, first + i, sums);
        scales[i] = ulna_product_multiplier(filter->input, filter->weights, (int)(first + i), filter->output);
    }

    const int32_t size = (int32_t)(family->depth * family->input_size);
    size_t count = 0;
    for (bool first_term = true, left = true; left; first_term = false) {
        left = false;
        for (size_t i = 0; i < units; i++) {
            if (!first_term && !any_weight(wide + i * unit, unit))
                continue;
            left |= pack_unit(family, wide + i * unit, unit, to);
            to += unit * family->weight_size;
            const ulna_segment next = {(int32_t)(i / shape.units), (int32_t)(i % shape.units) * size, size};
            if (count && segments[count - 1].tap == next.tap &&
                segments[count - 1].start + segments[count - 1].size == next.start)
                segments[count - 1].size += size;
            else
                segments[count++] = next;
        }
    }
    panel->segments = memmove(to, segments, count * sizeof *segments);
    panel->segment_count = count;
    return (size_t)(to - memory) + count * sizeof *segments;
}

size_t ulna_panel_pack(const ulna_cpu_kernels *kernels, const ulna_filter *filter, size_t index, void *memory,
                       ulna_panel *panel)
{
    const ulna_gemm_family *family = ulna_gemm_family_of(kernels, filter);
    const size_t first = ulna_panel_first_column(family, &filter->layout, index);
    *panel = (ulna_panel){.bias = memory,
                          .columns = ulna_panel_first_column(family, &filter->layout, index + 1) - first};
    return ulna_is_float(filter->input) ? pack_floats(kernels, filter, first, memory, panel)
                                        : pack_bytes(family, filter, first, memory, panel);
}

static size_t offset_in(const void *part, const void *workspace, size_t start)
{
    return part ? start + (size_t)((const uint8_t *)part - (const uint8_t *)workspace) : 0;
}

/* The bytes of all the panels, unless a weight needs several terms. Narrow groups and short runs are mostly
 * padding, so this may be hundreds of times the filter's size. */
static double usual_packed_bytes(const ulna_gemm_family *family, const ulna_filter_layout *layout)
{
    const tap_shape shape = tap_shape_of(family, layout);
    const double columns = (double)ulna_round_up(layout->columns / layout->groups, family->lanes),
                 column =
                     (double)shape.taps * (double)shape.units * (double)(family->depth * family->weight_size),
                 overhead =
                     (double)ulna_panels_per_group(family, layout) *
                     ((double)shape.taps * sizeof(ulna_segment) + sizeof(ulna_stored_panel) + ULNA_ALIGNMENT);
    return (double)layout->groups * (columns * (column + 2 * sizeof(float)) + overhead) + 2 * ULNA_ALIGNMENT;
}

/* Frees `panels`. NULL when memory runs out. */
static ulna_panels *moved_to_room_for(ulna_panels *panels, double capacity)
{
    ulna_panels *moved = capacity < (double)(SIZE_MAX / 2) ? ulna_allocate((size_t)capacity) : NULL;
    if (moved)
        memcpy(moved, panels, panels->bytes);
    ulna_free_for_good(panels);
    return moved;
}

ulna_panels *ulna_panels_create(const ulna_cpu_kernels *kernels, const ulna_filter *filter)
{
    const ulna_gemm_family *family = ulna_gemm_family_of(kernels, filter);
    const size_t per_group = ulna_panels_per_group(family, &filter->layout),
                 count = per_group * filter->layout.groups,
                 table_bytes =
                     ulna_round_up(sizeof(ulna_panels) + count * sizeof(ulna_stored_panel), ULNA_ALIGNMENT);
    double capacity = usual_packed_bytes(family, &filter->layout);
    void *workspace = ulna_allocate((size_t)ulna_panel_max_bytes(family, &filter->layout));
    ulna_panels *panels = workspace ? ulna_allocate((size_t)capacity) : NULL;
    if (panels) {
        memset(panels, 0, table_bytes);
        *panels = (ulna_panels){count, per_group, table_bytes};
    }
    for (size_t i = 0; panels && i < count; i++) {
        ulna_panel panel;
        const size_t size = ulna_panel_pack(kernels, filter, i, workspace, &panel), start = panels->bytes,
                     padded = ulna_round_up(size, ULNA_ALIGNMENT);
        if ((double)start + (double)padded > capacity) {
            capacity = (double)start + (double)padded * (double)(count - i) * 1.125;
            if (!(panels = moved_to_room_for(panels, capacity)))
                break;
        }
        memset(mempcpy((uint8_t *)panels + start, workspace, size), 0, padded - size);
        panels->bytes += padded;
        panels->at[i] = (ulna_stored_panel){.bias = start,
                                            .scales = offset_in(panel.scales, workspace, start),
                                            .weights = offset_in(panel.weights, workspace, start),
                                            .segments = offset_in(panel.segments, workspace, start),
                                            .segment_count = panel.segment_count,
                                            .columns = panel.columns,
                                            .is_bounded = panel.is_bounded};
    }
    ulna_free(workspace);
    return panels;
}

typedef struct {
    const ulna_cpu_kernels *kernels;
    const ulna_filter *filter;
} pack_context;

static ulna_status pack_filter(const void *context, void **packed, size_t *bytes, ulna_error *err)
{
    const pack_context *packer = context;
    ulna_panels *panels = ulna_panels_create(packer->kernels, packer->filter);
    *packed = panels;
    if (!panels)
        return ulna_no_memory(err);
    *bytes = panels->bytes;
    return ULNA_OK;
}

ulna_status ulna_panels_of(const ulna_compiler *compiler, const ulna_filter *filter,
                           const ulna_panels **panels)
{
    const ulna_gemm_family *family = ulna_gemm_family_of(compiler->kernels, filter);
    const double bytes = fmax(usual_packed_bytes(family, &filter->layout),
                              (double)ulna_panel_max_bytes(family, &filter->layout));
    ULNA_TRY(ulna_expect_room(compiler->builder, bytes, compiler->err));
    const ulna_packing packing = {.make = pack_filter, .context = &(pack_context){compiler->kernels, filter}};
    const void *packed = NULL;
    const ulna_status status =
        ulna_filter_pack(compiler, filter, (ulna_packed_form){family->name}, packing, &packed);
    *panels = packed;
    return status;
}
