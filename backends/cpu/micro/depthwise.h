/* The depthwise kernels. A tile is four output pixels of one or two rows, for which each input cell is
 * loaded once. A family is a source file that includes sums.h and defines:
 *
 *   DEPTHWISE_FAMILY, _NAME, _FLIP  its descriptor, name and input flip
 *   DEPTHWISE_VECTORS               vectors of sums in a block of channels, 1 or 2
 *   DEPTHWISE_GROUP                 input rows that one multiply takes
 *   DEPTHWISE_PRELOAD               optional: 1 to load each column while the one before is multiplied
 *   depthwise_cells                 the type of a block's values in a group of rows, and of their weights
 *   depthwise_load, _fill           make those from rows, and from the padding
 *   depthwise_multiply_add          adds their products to a pixel's sums
 *   DEPTHWISE_SPLIT                 optional: 1 if cells keep their rows apart. Then depthwise_multiply_rows
 * takes the place of the above, and is told which rows have weights
 */
#include "backends/cpu/micro/depthwise_store.h"

#ifndef DEPTHWISE_PRELOAD
#define DEPTHWISE_PRELOAD 0
#endif

#ifndef DEPTHWISE_SPLIT
#define DEPTHWISE_SPLIT 0
#define depthwise_multiply_rows(sums, cells, weights, first, end) depthwise_multiply_add(sums, cells, weights)
#endif

enum {
    MAX_INPUT_ROWS = 8,
    WEIGHT_SIZE = sizeof(depthwise_cells) / DEPTHWISE_GROUP / DEPTHWISE_VECTORS / LANES,
    SHARES_WEIGHTS = DEPTHWISE_GROUP == 1 || DEPTHWISE_SPLIT, /* between the output rows */
};

/* Within a set, of the weights for one column of the filter and one group of input rows, which starts at the
 * filter's row `top`. */
INLINE ptrdiff_t weights_offset(const int size, const int groups, const int column, const int output_row,
                                const int group, const int top)
{
    const ptrdiff_t of_group = sizeof(depthwise_cells);
    if (!SHARES_WEIGHTS)
        return ((output_row * size + column) * groups + group) * of_group;
    return (column * (DEPTHWISE_GROUP == 1 ? size : groups * DEPTHWISE_GROUP) + top) * of_group /
           DEPTHWISE_GROUP;
}

INLINE void depthwise_column(depthwise_cells *cells, const uint8_t *const *input, ptrdiff_t offset,
                             bool is_inside, uint8_t padding, vb flip, const int input_rows)
{
    UNROLLED
    for (int g = 0; g * DEPTHWISE_GROUP < input_rows; g++)
        cells[g] = depthwise_fill(padding);
    if (!is_inside)
        return;
    UNROLLED
    for (int g = 0; g * DEPTHWISE_GROUP < input_rows; g++)
        cells[g] = depthwise_load(input + (ptrdiff_t)g * DEPTHWISE_GROUP,
                                  ULNA_MIN(input_rows - g * DEPTHWISE_GROUP, DEPTHWISE_GROUP), offset, flip);
}

/* Adds the products of one set of weights to a tile whose first input column is at `offset`, and returns the
 * next set. Bit i of `inside` is set when the tile's input column i lies inside the image. */
INLINE const uint8_t *depthwise_square_set(const ulna_depthwise_args *args, depthwise_sums sums,
                                           const uint8_t *const *input, ptrdiff_t offset, unsigned inside,
                                           const uint8_t *weights, const int size, const int stride,
                                           const int rows, const epilogue_kind kind)
{
    const int input_rows = (rows - 1) * stride + size, columns = (TILE_PIXELS - 1) * stride + size,
              groups = (input_rows + DEPTHWISE_GROUP - 1) / DEPTHWISE_GROUP,
              ahead = DEPTHWISE_PRELOAD && groups == 1 ? 1 : 0;
    const vb flip = vb_splat(kind != ANY_EPILOGUE ? 0 : args->flip);
    if (!__builtin_constant_p(inside))
        OPAQUE(inside);
    const ptrdiff_t step = (ptrdiff_t)args->input_stride;
    depthwise_cells loaded[2][MAX_INPUT_ROWS];
    UNROLLED
    for (int column = -ahead; column < columns; column++, offset += step) {
        const int next_column = column + ahead;
        OPAQUE(offset);
        if (next_column < columns)
            depthwise_column(loaded[next_column % 2], input, offset, inside >> next_column & 1, args->padding,
                             flip, input_rows);
        const depthwise_cells *cells = loaded[column & 1];
        UNROLLED
        for (int g = 0; g < groups; g++) {
            UNROLLED
            for (int r = 0; r < rows; r++) {
                const int top = g * DEPTHWISE_GROUP - r * stride;
                UNROLLED
                for (int x = 0; x < TILE_PIXELS; x++) {
                    const int tap = column - x * stride;
                    if (tap >= 0 && tap < size && top > -DEPTHWISE_GROUP && top < size)
                        depthwise_multiply_rows(sums[r][x], cells[g],
                                                weights + weights_offset(size, groups, tap, r, g, top), -top,
                                                size - top);
                }
            }
        }
    }
    return weights + (size_t)((SHARES_WEIGHTS ? 1 : rows) * size * (DEPTHWISE_GROUP == 1 ? size : groups)) *
                         sizeof(depthwise_cells);
}

INLINE const uint8_t *depthwise_general_set(const ulna_depthwise_args *args, depthwise_sums sums,
                                            int32_t first_column, ptrdiff_t offset, const uint8_t *weights)
{
    const vb flip = vb_splat(args->flip);
    for (int32_t tap = 0; tap < args->width; tap++) {
        for (int32_t top = 0; top < args->height;
             top += DEPTHWISE_GROUP, weights += sizeof(depthwise_cells)) {
            UNROLLED
            for (int x = 0; x < TILE_PIXELS; x++) {
                const int64_t across = (int64_t)x * args->stride + (int64_t)tap * args->dilation;
                depthwise_cells cells = depthwise_fill(args->padding);
                if ((uint64_t)(first_column + across) < (uint64_t)args->input_width)
                    cells = depthwise_load(args->input_rows + top, DEPTHWISE_GROUP,
                                           offset + (ptrdiff_t)across * (ptrdiff_t)args->input_stride, flip);
                depthwise_multiply_rows(sums[0][x], cells, weights, 0, DEPTHWISE_GROUP);
            }
        }
    }
    return weights;
}

/* All channels of a tile. A size of 0 is the general kernel. */
INLINE void depthwise_tile(const ulna_depthwise_args *args, const uint8_t *const *input, int32_t x,
                           int32_t column, unsigned inside, int pixels, const int size, const int stride,
                           const int rows, const epilogue_kind kind)
{
    const size_t element = QUANTIZED ? 1 : sizeof(real), block = (size_t)DEPTHWISE_VECTORS * LANES;

    const uint8_t *weights = args->weights;
    for (size_t channel = 0; channel < args->channels; channel += block) {
        const uint8_t *head = weights;
        const ptrdiff_t offset =
            (ptrdiff_t)column * (ptrdiff_t)args->input_stride + (ptrdiff_t)(channel * element);
        const vf *starts = (const vf *)head, *offsets = NULL;
#if QUANTIZED
        floored_terms terms;
        if (kind == FLOORED_EPILOGUE) {
            set_floored_terms(&terms, head, head + block * 4, DEPTHWISE_VECTORS);
            starts = terms.starts;
            offsets = terms.offsets;
        }
#endif
        depthwise_sums sums;
        UNROLLED
        for (int i = 0; i < rows * TILE_PIXELS; i++) {
            UNROLLED
            for (int v = 0; v < DEPTHWISE_VECTORS; v++)
                sums[i / TILE_PIXELS][i % TILE_PIXELS][v] = (vsum)vf_reload(starts + v);
        }
        weights += block * (QUANTIZED ? sizeof(int32_t) + sizeof(float) : sizeof(real)); /* bias, scales */
        int sets = WEIGHT_SIZE == 1 ? args->terms[channel / block] : 1;
        do {
            weights = size ? depthwise_square_set(args, sums, input, offset, inside, weights, size, stride,
                                                  rows, kind)
                           : depthwise_general_set(args, sums, column, offset, weights);
            sets--;
        } while (sets != 0);

        const size_t at = (size_t)x * args->output_stride + channel * element,
                     left = args->channels - channel;
        if (kind != ANY_EPILOGUE || left >= block)
            depthwise_store(args, sums, head + block * 4, offsets, at, block, pixels, rows, DEPTHWISE_VECTORS,
                            kind);
        else
            depthwise_store(args, sums, head + block * 4, offsets, at, left, pixels, rows, DEPTHWISE_VECTORS,
                            ANY_EPILOGUE);
    }
}

INLINE void depthwise_row(const ulna_depthwise_args *original, const int size, const int stride,
                          const int rows, const epilogue_kind kind)
{
    assert(original->input_rows && original->output_rows[0] && original->weights && original->terms);
    assert(original->channels >= 1 && original->output_width >= 1 && original->input_width >= 0);
    assert(original->output_stride >= original->channels * (QUANTIZED ? 1 : sizeof(real)));
    assert(size != 0 || (original->height >= 1 && original->width >= 1 && original->stride >= 1));
    assert(original->epilogue && (!QUANTIZED || is_byte_epilogue(original->epilogue)));

    /* Local copies cannot alias the output, so the compiler keeps their fields in registers. */
    const ulna_epilogue epilogue = *original->epilogue;
    ulna_depthwise_args args = *original;
    args.epilogue = &epilogue;
    const uint8_t *input[MAX_INPUT_ROWS];
    UNROLLED
    for (int r = 0; r < (rows - 1) * stride + size; r++)
        input[r] = args.input_rows[r];

    const int span = (TILE_PIXELS - 1) * stride + size;
    for (int32_t x = 0; x < args.output_width; x += TILE_PIXELS) {
        const int32_t column = args.first_column + x * (size ? stride : args.stride);
        const int before = ULNA_MIN(ULNA_MAX(-column, 0), span),
                  until = ULNA_MIN(ULNA_MAX(args.input_width - column, 0), span);
        const unsigned inside = ((1U << until) - 1) >> before << before;
        const int pixels = ULNA_MIN(args.output_width - x, TILE_PIXELS);
        if (size == 3 && before == 0 && until == span && pixels == TILE_PIXELS)
            depthwise_tile(&args, input, x, column, ~0U, TILE_PIXELS, size, stride, rows, kind);
        else
            depthwise_tile(&args, input, x, column, inside, pixels, size, stride, rows, kind);
    }
}

/* The usual quantized 3 x 3 layer has fast paths, for whole blocks of channels and no input flip. */
INLINE epilogue_kind depthwise_kind_of(const ulna_depthwise_args *args, const int size)
{
    return QUANTIZED && size == 3 && !args->flip && args->channels % ((size_t)DEPTHWISE_VECTORS * LANES) == 0
               ? kind_of_bytes(args->epilogue, args->is_bounded)
               : ANY_EPILOGUE;
}

#define DEPTHWISE_KERNEL(name, size, stride, rows)                                                  \
    __attribute__((noinline)) static void depthwise_fast_##name(const ulna_depthwise_args *args)    \
    {                                                                                               \
        depthwise_row(args, size, stride, rows, FAST_EPILOGUE);                                     \
    }                                                                                               \
    __attribute__((noinline)) static void depthwise_floored_##name(const ulna_depthwise_args *args) \
    {                                                                                               \
        depthwise_row(args, size, stride, rows, FLOORED_EPILOGUE);                                  \
    }                                                                                               \
    static void depthwise_##name(const ulna_depthwise_args *args)                                   \
    {                                                                                               \
        const epilogue_kind kind = depthwise_kind_of(args, size);                                   \
        if (kind == FLOORED_EPILOGUE)                                                               \
            depthwise_floored_##name(args);                                                         \
        else if (kind == FAST_EPILOGUE)                                                             \
            depthwise_fast_##name(args);                                                            \
        else                                                                                        \
            depthwise_row(args, size, stride, rows, ANY_EPILOGUE);                                  \
    }
DEPTHWISE_KERNEL(3x3, 3, 1, 2)
DEPTHWISE_KERNEL(3x3_stride2, 3, 2, 1)
DEPTHWISE_KERNEL(5x5, 5, 1, 2)
DEPTHWISE_KERNEL(5x5_stride2, 5, 2, 1)
#if QUANTIZED
#define depthwise_7x7 NULL
#else
DEPTHWISE_KERNEL(7x7, 7, 1, 2)
#endif
DEPTHWISE_KERNEL(general, 0, 1, 1)

const ulna_depthwise_family DEPTHWISE_FAMILY = {
    .name = DEPTHWISE_NAME,
    .block = (size_t)DEPTHWISE_VECTORS * LANES,
    .group = DEPTHWISE_GROUP,
    .weight_size = WEIGHT_SIZE,
    .split_groups = DEPTHWISE_SPLIT,
    .input_flip = DEPTHWISE_FLIP,
    .square = {{depthwise_3x3, depthwise_3x3_stride2},
               {depthwise_5x5, depthwise_5x5_stride2},
               {depthwise_7x7}},
    .general = depthwise_general,
};
