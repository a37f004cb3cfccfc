#include "backends/cpu/depthwise.h"

#include <string.h>

#include "engine/base/memory.h"
#include "engine/layers/convolution.h"

enum { MAX_HEIGHT = 32, MAX_TERMS = 3 };

bool ulna_is_plain_depthwise(const ulna_layer *layer)
{
    return layer->op == &ulna_op_depthwise_convolution2d &&
           ulna_dim(layer->inputs[0], 3) == ulna_dim(layer->outputs[0], 3) &&
           ulna_dim(layer->inputs[1], 1) <= MAX_HEIGHT && layer->outputs[0]->type != ULNA_INT32;
}

const ulna_depthwise_family *ulna_depthwise_family_of(const ulna_cpu_kernels *kernels,
                                                      const ulna_tensor *input)
{
    if (ulna_is_f16(input))
        return kernels->halves->depthwise;
    kernels = ulna_kernels_for(kernels, input, ulna_dim(input, 3));
    return ulna_is_f32(input) ? kernels->depthwise_f32 : kernels->depthwise_i8;
}

typedef struct {
    const ulna_depthwise_family *family;
    const ulna_filter *filter;
    const ulna_half_kernels *halves;
    size_t rows, groups; /* of a set of weights */
    size_t set_bytes, head_bytes;
} pack_context;

/* Where a channel's weight at (y, x) lies in a set, for output row `row`. */
static size_t weight_index(const pack_context *packer, size_t channel, size_t row, size_t y, size_t x)
{
    const size_t group = packer->family->group, block = packer->family->block, cell = row + y;
    const size_t start =
        ((row * packer->filter->layout.width + x) * packer->groups + cell / group) * block * group;
    return start +
           (packer->family->split_groups ? cell % group * block + channel : channel * group + cell % group);
}

static void put_float(const pack_context *packer, uint8_t *floats, size_t index, float value)
{
    if (ulna_is_f16(packer->filter->input))
        packer->halves->narrow(&value, (uint16_t *)floats + index, 1);
    else
        ((float *)floats)[index] = value;
}

/* Packs one channel of a zeroed block, and returns how many sets it needs. */
static uint8_t pack_channel(const pack_context *packer, size_t column, uint8_t *block)
{
    const ulna_filter *filter = packer->filter;
    const ulna_filter_layout *layout = &filter->layout;
    const size_t channel = column % packer->family->block, size = packer->family->weight_size;
    uint8_t *sets = block + packer->head_bytes, terms = 1;
    uint32_t sum = 0;
    for (size_t tap = 0; tap < layout->height * layout->width; tap++) {
        const size_t y = tap / layout->width, x = tap % layout->width, index = tap * layout->columns + column;
        if (ulna_is_float(filter->input)) {
            put_float(packer, sets, weight_index(packer, channel, 0, y, x),
                      ((const float *)filter->data)[index]);
            continue;
        }
        int16_t weight = (int16_t)ulna_filter_weight(filter, (ptrdiff_t)index,
                                                     ulna_zero_point_of(filter->weights, (int)column));
        sum += (uint32_t)weight;
        for (uint8_t term = 0; weight; term++) {
            const int16_t part = ulna_split_weight(&weight, size);
            for (size_t row = 0; row < packer->rows; row++)
                memcpy(sets + term * packer->set_bytes + weight_index(packer, channel, row, y, x) * size,
                       &part, size);
            terms = ULNA_MAX(terms, term + 1);
        }
    }
    if (ulna_is_float(filter->input)) {
        put_float(packer, block, channel, filter->bias ? ((const float *)filter->bias->data)[column] : 0);
    } else {
        ((int32_t *)block)[channel] =
            ulna_filter_bias(filter, column, (int32_t)sum, packer->family->input_flip);
        ((float *)block)[packer->family->block + channel] =
            ulna_product_multiplier(filter->input, filter->weights, (int)column, filter->output);
    }
    return terms;
}

static size_t terms_bytes(const ulna_depthwise_family *family, size_t channels)
{
    return ulna_round_up(ulna_divide_up(channels, family->block), ULNA_ALIGNMENT);
}

static size_t max_terms(const ulna_depthwise_family *family)
{
    return family->weight_size == 1 ? MAX_TERMS : 1;
}

/* The number of sets for each block, then the blocks. */
static ulna_status pack_filter(const void *context, void **packed, size_t *bytes, ulna_error *err)
{
    const pack_context *packer = context;
    const size_t channels = packer->filter->layout.columns, block = packer->family->block,
                 start = terms_bytes(packer->family, channels);
    const size_t max_block_bytes = packer->head_bytes + max_terms(packer->family) * packer->set_bytes;
    const size_t capacity = start + ulna_divide_up(channels, block) * max_block_bytes;
    uint8_t *memory = ulna_calloc(capacity, 1);
    if (!memory)
        return ulna_no_memory(err);
    *bytes = start;
    for (size_t first = 0; first < channels; first += block) {
        uint8_t *terms = &memory[first / block];
        for (size_t column = first; column < ULNA_MIN(first + block, channels); column++) {
            const uint8_t needed = pack_channel(packer, column, memory + *bytes);
            *terms = ULNA_MAX(*terms, needed);
        }
        *bytes += packer->head_bytes + *terms * packer->set_bytes;
    }
    *packed = ulna_allocate(*bytes);
    if (*packed)
        memcpy(*packed, memory, *bytes);
    ulna_free(memory);
    return *packed ? ULNA_OK : ulna_no_memory(err);
}

static bool is_bounded(const ulna_filter *filter)
{
    const ulna_filter_layout *layout = &filter->layout;
    bool fits = true;
    for (size_t column = 0; fits && column < layout->columns; column++) {
        const int32_t zero_point = ulna_zero_point_of(filter->weights, (int)column);
        ulna_weight_sums sums = {0};
        for (size_t tap = 0; tap < layout->height * layout->width; tap++)
            ulna_add_weight(
                &sums, ulna_filter_weight(filter, (ptrdiff_t)(tap * layout->columns + column), zero_point));
        fits = ulna_filter_is_bounded(filter, column, sums);
    }
    return fits;
}

/* A kernel for two rows also serves a longer vertical stride, but then its second row is discarded. */
static bool makes_pairs(const ulna_depthwise *depthwise)
{
    return depthwise->rows_at_once == 2 && depthwise->y.stride == 1;
}

static void choose_kernel(ulna_depthwise *depthwise)
{
    const ulna_window_axis *y = &depthwise->y, *x = &depthwise->x;
    const bool has_place = y->size == x->size && (x->size == 3 || x->size == 5 || x->size == 7) &&
                           (x->stride == 1 || (x->stride == 2 && x->dilation == 1));
    ulna_depthwise_kernel *square =
        has_place ? depthwise->family->square[x->size / 2 - 1][x->stride - 1] : NULL;
    depthwise->kernel = square ? square : depthwise->family->general;
    depthwise->rows_at_once = square && x->stride == 1 ? 2 : 1;
    depthwise->band_step = makes_pairs(depthwise) ? 2 * (size_t)y->dilation : 1;
    depthwise->phases = square ? x->dilation : 1;
}

ulna_status ulna_depthwise_prepare(const ulna_compiler *compiler, const ulna_layer *layer, uint8_t input_flip,
                                   ulna_epilogue epilogue, ulna_depthwise *depthwise)
{
    const ulna_filter filter = ulna_filter_of(compiler, layer);
    const ulna_depthwise_family *family = ulna_depthwise_family_of(compiler->kernels, filter.input);
    const size_t channels = filter.layout.columns;
    *depthwise = (ulna_depthwise){.y = ulna_convolution_axis(layer, 0),
                                  .x = ulna_convolution_axis(layer, 1),
                                  .family = family,
                                  .pixel_bytes = channels * ulna_element_size(filter.input),
                                  .epilogue = epilogue};
    choose_kernel(depthwise);

    pack_context packer = {.family = family,
                           .filter = &filter,
                           .halves = compiler->kernels->halves,
                           .rows = family->group > 1 && !family->split_groups ? depthwise->rows_at_once : 1};
    packer.groups = ulna_divide_up(filter.layout.height + packer.rows - 1, family->group);
    packer.head_bytes =
        family->block * (ulna_is_float(filter.input) ? family->weight_size : 2 * sizeof(float));
    const double set_bytes =
                     (double)filter.layout.width * (double)(packer.rows * packer.groups * family->block *
                                                            family->group * family->weight_size),
                 block_bytes = (double)packer.head_bytes + (double)max_terms(family) * set_bytes;
    ULNA_TRY(ulna_expect_room(
        compiler->builder,
        (double)ulna_divide_up(channels, family->block) * (block_bytes + 1) + ULNA_ALIGNMENT, compiler->err));
    packer.set_bytes = (size_t)set_bytes;
    const void *packed;
    ULNA_TRY(ulna_filter_pack(compiler, &filter, (ulna_packed_form){family->name, packer.rows},
                              (ulna_packing){.make = pack_filter, .context = &packer}, &packed));

    const uint8_t zero = (uint8_t)ulna_byte_quant_of(filter.input).zero_point;
    const size_t row_bytes = (size_t)depthwise->x.input * depthwise->pixel_bytes + ULNA_SLACK;
    ULNA_TRY(ulna_take_room(compiler->builder, (double)row_bytes, compiler->err));
    uint8_t *padding_row = ulna_region_array(compiler->builder->region, row_bytes, 1);
    if (!padding_row)
        return ulna_no_memory(compiler->err);
    depthwise->padding_row = memset(padding_row, zero ^ input_flip, row_bytes);
    depthwise->args = (ulna_depthwise_args){
        .input_stride = depthwise->pixel_bytes * (size_t)depthwise->phases,
        .output_stride = depthwise->pixel_bytes * (size_t)depthwise->phases,
        .height = depthwise->y.size,
        .width = depthwise->x.size,
        .stride = depthwise->x.stride,
        .dilation = depthwise->x.dilation,
        .channels = channels,
        .weights = (const uint8_t *)packed + terms_bytes(family, channels),
        .terms = packed,
        .flip = input_flip ^ family->input_flip,
        .padding = zero ^ family->input_flip,
        .is_bounded =
            !ulna_is_float(filter.input) && ulna_filter_passes(compiler, &filter, "is bounded", is_bounded),
    };
    return ULNA_OK;
}

/* Output columns `phase`, `phase` + `phases`, ... read only input columns that are as far apart. */
static void run_phase(const ulna_depthwise *depthwise, int32_t phase, const uint8_t *const *rows,
                      size_t row_count, uint8_t *output, uint8_t *second_output)
{
    const int32_t phases = depthwise->phases, start = phase - depthwise->x.before,
                  first_input = (start % phases + phases) % phases;
    const uint8_t *shifted[MAX_HEIGHT + 4];
    for (size_t i = 0; i < row_count; i++)
        shifted[i] = rows[i] + (size_t)first_input * depthwise->pixel_bytes;
    ulna_depthwise_args args = depthwise->args;
    args.input_rows = shifted;
    args.output_rows[0] = output + (size_t)phase * depthwise->pixel_bytes;
    args.output_rows[1] = second_output ? second_output + (size_t)phase * depthwise->pixel_bytes : NULL;
    args.input_width = (depthwise->x.input - first_input + phases - 1) / phases;
    args.output_width = (depthwise->x.output - phase + phases - 1) / phases;
    args.first_column = (start - first_input) / phases;
    args.epilogue = &depthwise->epilogue;
    depthwise->kernel(&args);
}

void ulna_depthwise_rows(const ulna_depthwise *depthwise, const uint8_t *input, size_t ring_rows,
                         size_t first, size_t end, uint8_t *output)
{
    const ulna_window_axis *y = &depthwise->y;
    const size_t input_row = (size_t)depthwise->x.input * depthwise->pixel_bytes,
                 output_row = (size_t)depthwise->x.output * depthwise->pixel_bytes;
    const size_t row_gap = (size_t)y->dilation,
                 row_count =
                     ulna_round_up((size_t)y->size + depthwise->rows_at_once - 1, depthwise->family->group);
    for (size_t row = first; row < end; row++, output += output_row) {
        /* Rows are made in pairs, a dilation apart. This one was the second of a pair. */
        if (makes_pairs(depthwise) && (row - first) / row_gap % 2)
            continue;
        const bool paired = makes_pairs(depthwise) && row + row_gap < end;
        const size_t needed_rows = paired ? (size_t)y->size + 1 : (size_t)y->size;
        const uint8_t *rows[MAX_HEIGHT + 4];
        for (size_t i = 0; i < row_count; i++) {
            const int64_t at = (int64_t)row * y->stride - y->before + (int64_t)i * y->dilation;
            const bool real = at >= 0 && at < y->input && i < needed_rows;
            rows[i] = real ? input + (size_t)at % ring_rows * input_row : depthwise->padding_row;
        }
        for (int32_t phase = 0; phase < ULNA_MIN(depthwise->phases, depthwise->x.output); phase++)
            run_phase(depthwise, phase, rows, row_count, output,
                      paired ? output + row_gap * output_row : NULL);
    }
}
