/* The depthwise kernels. A tile is four output pixels of one or two rows, for which each input cell is
 * loaded once. A family is a source file that includes sums.h and defines:
 *
 *   DEPTHWISE_FAMILY, _NAME, _FLIP  its descriptor, name and input flip
 *   DEPTHWISE_VECTORS               vectors of sums in a block of channels, 1 or 2
 *   DEPTHWISE_GROUP                 input rows that one multiply takes
 *   DEPTHWISE_AHEAD                 optional: 1 to load each column while the one before is multiplied
 *   depthwise_cells                 the type of a block's values in a group of rows, and of their weights
 *   depthwise_load, _fill           make those from rows, and from the padding
 *   depthwise_multiply_add          adds their products to a pixel's sums
 */
#include "backends/cpu/micro/depthwise_store.h"

#ifndef DEPTHWISE_AHEAD
#define DEPTHWISE_AHEAD 0
#endif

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

/* Adds one set of weights to a tile whose first input column is at `offset`, and returns the next set. */
INLINE const uint8_t *depthwise_square_set(const ulna_depthwise_job *job, depthwise_sums sums,
                                           const uint8_t *const *input, ptrdiff_t offset, unsigned inside,
                                           const uint8_t *weights, const int size, const int stride,
                                           const int rows, const bool plain)
{
    const int input_rows = (rows - 1) * stride + size, columns = (TILE_PIXELS - 1) * stride + size,
              groups = (input_rows + DEPTHWISE_GROUP - 1) / DEPTHWISE_GROUP,
              ahead = DEPTHWISE_AHEAD * (groups == 1);
    const vb flip = vb_splat(plain ? 0 : job->flip);
    if (!__builtin_constant_p(inside))
        OPAQUE(inside);
    const ptrdiff_t step = (ptrdiff_t)job->input_stride;
    depthwise_cells loaded[2][6];
    UNROLLED
    for (int column = -ahead; column < columns; column++, offset += step) {
        const int coming = column + ahead;
        OPAQUE(offset);
        if (coming < columns)
            depthwise_column(loaded[coming % 2], input, offset, inside >> coming & 1, job->padding, flip,
                             input_rows);
        const depthwise_cells *cells = loaded[column & 1];
        UNROLLED
        for (int g = 0; g < groups; g++) {
            UNROLLED
            for (int r = 0; r < rows; r++) {
                const int top = g * DEPTHWISE_GROUP - r * stride;
                UNROLLED
                for (int x = 0; x < TILE_PIXELS; x++) {
                    const int tap = column - x * stride;
                    const int index = DEPTHWISE_GROUP == 1 ? tap * size + top : (r * size + tap) * groups + g;
                    if (tap >= 0 && tap < size && top > -DEPTHWISE_GROUP && top < size)
                        depthwise_multiply_add(sums[r][x], cells[g],
                                               weights + (size_t)index * sizeof cells[0]);
                }
            }
        }
    }
    return weights +
           (size_t)(DEPTHWISE_GROUP == 1 ? size * size : rows * size * groups) * sizeof(depthwise_cells);
}

INLINE const uint8_t *depthwise_general_set(const ulna_depthwise_job *job, depthwise_sums sums,
                                            int32_t first_column, ptrdiff_t offset, const uint8_t *weights)
{
    const vb flip = vb_splat(job->flip);
    for (int32_t tap = 0; tap < job->width; tap++) {
        for (int32_t top = 0; top < job->height; top += DEPTHWISE_GROUP, weights += sizeof(depthwise_cells)) {
            UNROLLED
            for (int x = 0; x < TILE_PIXELS; x++) {
                const int64_t across = (int64_t)x * job->stride + (int64_t)tap * job->dilation;
                depthwise_cells cells = depthwise_fill(job->padding);
                if ((uint64_t)(first_column + across) < (uint64_t)job->input_width)
                    cells = depthwise_load(job->input_rows + top, DEPTHWISE_GROUP,
                                           offset + (ptrdiff_t)across * (ptrdiff_t)job->input_stride, flip);
                depthwise_multiply_add(sums[0][x], cells, weights);
            }
        }
    }
    return weights;
}

/* All channels of a tile. A size of 0 is the general kernel. */
INLINE void depthwise_tile(const ulna_depthwise_job *job, const uint8_t *const *input, int32_t x,
                           int32_t column, unsigned inside, int pixels, const int size, const int stride,
                           const int rows, const bool plain)
{
    const size_t element = QUANTIZED ? 1 : sizeof(float), block = (size_t)DEPTHWISE_VECTORS * LANES;

    const uint8_t *weights = job->weights;
    for (size_t channel = 0; channel < job->channels; channel += block) {
        const uint8_t *head = weights;
        const ptrdiff_t offset =
            (ptrdiff_t)column * (ptrdiff_t)job->input_stride + (ptrdiff_t)(channel * element);
        depthwise_sums sums;
        UNROLLED
        for (int i = 0; i < rows * TILE_PIXELS; i++) {
            if (DEPTHWISE_VECTORS > 1)
                LOAD_ANEW(head);
            UNROLLED
            for (int v = 0; v < DEPTHWISE_VECTORS; v++)
                sums[i / TILE_PIXELS][i % TILE_PIXELS][v] = (vsum)vf_load(head + (size_t)v * VECTOR_BYTES);
        }
        weights += block * 4 * (1 + QUANTIZED);
        int sets = DEPTHWISE_GROUP == 4 ? job->terms[channel / block] : 1;
        do
            weights = size ? depthwise_square_set(job, sums, input, offset, inside, weights, size, stride,
                                                  rows, plain)
                           : depthwise_general_set(job, sums, column, offset, weights);
        while (--sets);

        const size_t at = (size_t)x * job->output_stride + channel * element, left = job->channels - channel;
        if (plain || left >= block)
            depthwise_store(job, sums, head + block * 4, at, block, pixels, rows, DEPTHWISE_VECTORS, plain);
        else
            depthwise_store(job, sums, head + block * 4, at, left, pixels, rows, DEPTHWISE_VECTORS, false);
    }
}

INLINE void depthwise_row(const ulna_depthwise_job *given, const int size, const int stride, const int rows,
                          const bool plain)
{
    /* Copies, which stores to the output cannot be thought to change. */
    const ulna_ending ending = *given->ending;
    ulna_depthwise_job job = *given;
    job.ending = &ending;
    const uint8_t *input[6];
    UNROLLED
    for (int r = 0; r < (rows - 1) * stride + size; r++)
        input[r] = job.input_rows[r];

    const int span = (TILE_PIXELS - 1) * stride + size;
    for (int32_t x = 0; x < job.output_width; x += TILE_PIXELS) {
        const int32_t column = job.first_column + x * (size ? stride : job.stride);
        const int before = ULNA_MIN(ULNA_MAX(-column, 0), span),
                  until = ULNA_MIN(ULNA_MAX(job.input_width - column, 0), span);
        const unsigned inside = ((1U << until) - 1) >> before << before;
        const int pixels = ULNA_MIN(job.output_width - x, TILE_PIXELS);
        if (size == 3 && before == 0 && until == span && pixels == TILE_PIXELS)
            depthwise_tile(&job, input, x, column, ~0U, TILE_PIXELS, size, stride, rows, plain);
        else
            depthwise_tile(&job, input, x, column, inside, pixels, size, stride, rows, plain);
    }
}

/* The usual 3 x 3 layer has code of its own: whole blocks, no flip on the way in, and plain rounding. */
#define DEPTHWISE_KERNEL(name, size, stride, rows)                                               \
    __attribute__((noinline)) static void depthwise_plain_##name(const ulna_depthwise_job *job)  \
    {                                                                                            \
        depthwise_row(job, size, stride, rows, true);                                            \
    }                                                                                            \
    static void depthwise_##name(const ulna_depthwise_job *job)                                  \
    {                                                                                            \
        if (QUANTIZED && (size) == 3 && is_plain(job->ending, job->stays_small) && !job->flip && \
            job->channels % ((size_t)DEPTHWISE_VECTORS * LANES) == 0)                            \
            depthwise_plain_##name(job);                                                         \
        else                                                                                     \
            depthwise_row(job, size, stride, rows, false);                                       \
    }
DEPTHWISE_KERNEL(3x3, 3, 1, 2)
DEPTHWISE_KERNEL(3x3_halving, 3, 2, 1)
DEPTHWISE_KERNEL(5x5, 5, 1, 2)
DEPTHWISE_KERNEL(5x5_halving, 5, 2, 1)
DEPTHWISE_KERNEL(general, 0, 1, 1)

const ulna_depthwise_family DEPTHWISE_FAMILY = {
    .name = DEPTHWISE_NAME,
    .block = (size_t)DEPTHWISE_VECTORS * LANES,
    .group = DEPTHWISE_GROUP,
    .weight_size = sizeof(depthwise_cells) / DEPTHWISE_GROUP / DEPTHWISE_VECTORS / LANES,
    .input_flip = DEPTHWISE_FLIP,
    .square = {{depthwise_3x3, depthwise_3x3_halving}, {depthwise_5x5, depthwise_5x5_halving}},
    .general = depthwise_general,
};
