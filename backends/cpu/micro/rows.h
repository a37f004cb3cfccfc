/* The kernels that work along rows or over windows. */
#include "backends/cpu/micro/functions.h"
#include "engine/layers/compressed.h"

/* For the loops over a window, which the usual windows run with constant bounds. */
#define UNROLLED_IF_SHORT _Pragma("GCC unroll 3")

INLINE vf vf_fold(vf a, vf b, const ulna_fold fold)
{
    if (fold == ULNA_FOLD_SUM)
        return a + b;
    return fold == ULNA_FOLD_MAX ? vf_larger(a, b) : vf_smaller(a, b);
}

INLINE float fold_start(const ulna_fold fold)
{
    if (fold == ULNA_FOLD_SUM)
        return 0;
    return fold == ULNA_FOLD_MAX ? -INFINITY : INFINITY;
}

/* `vectors` vectors of channels from `channel` on. */
INLINE void fold_floats(const ulna_fold_args *args, size_t channel, const int vectors, const ulna_fold fold)
{
    vf folded[4];
    UNROLLED
    for (int v = 0; v < vectors; v++)
        folded[v] = vf_splat(fold_start(fold));
    UNROLLED_IF_SHORT
    for (size_t y = 0; y < args->rows; y++) {
        const uint8_t *cell = args->input + y * args->row_stride + channel * sizeof(float);
        UNROLLED_IF_SHORT
        for (size_t x = 0; x < args->columns; x++, cell += args->column_stride) {
            UNROLLED
            for (int v = 0; v < vectors; v++)
                folded[v] = vf_fold(folded[v], vf_load(cell + (size_t)v * VECTOR_BYTES), fold);
        }
    }
    UNROLLED
    for (int v = 0; v < vectors; v++, channel += LANES)
        vf_store_up_to(args->output + channel * sizeof(float),
                       vf_clamp(folded[v] * args->multiplier, args->epilogue->clamp),
                       args->channels - channel);
}

INLINE void fold_float_channels(const ulna_fold_args args, const ulna_fold fold)
{
    size_t channel = 0;
    for (; channel + 3 * (size_t)LANES < args.channels; channel += 4 * (size_t)LANES)
        fold_floats(&args, channel, 4, fold);
    for (; channel < args.channels; channel += LANES)
        fold_floats(&args, channel, 1, fold);
}

INLINE void fold_byte_channels(const ulna_fold_args args, const ulna_fold fold)
{
    const vb flip = vb_splat(args.quant->flip);
    const byte_epilogue epilogue = byte_epilogue_of(args.epilogue);
    const int32_t offset =
        args.quant->zero_point * (fold == ULNA_FOLD_SUM ? (int32_t)(args.rows * args.columns) : 1);
    const bool keeps_bytes =
        fold != ULNA_FOLD_SUM && args.multiplier == 1 && offset == args.epilogue->target.zero_point;
    for (size_t channel = 0; channel < args.channels; channel += VECTOR_BYTES) {
        vi sums[4] = {{0}};
        vb extreme = vb_splat(fold == ULNA_FOLD_MAX ? INT8_MIN : INT8_MAX);
        UNROLLED_IF_SHORT
        for (size_t y = 0; y < args.rows; y++) {
            const uint8_t *cell = args.input + y * args.row_stride + channel;
            UNROLLED_IF_SHORT
            for (size_t x = 0; x < args.columns; x++, cell += args.column_stride) {
                const vb bytes = (vb)vf_load(cell) ^ flip;
                extreme = fold == ULNA_FOLD_MAX ? vb_max(extreme, bytes) : vb_min(extreme, bytes);
                UNROLLED
                for (int v = 0; v < 4; v++)
                    sums[v] += vi_load_bytes(cell + (size_t)v * LANES, flip);
            }
        }
        if (keeps_bytes) {
            const ulna_target *target = &args.epilogue->target;
            vb_store_up_to(args.output + channel,
                           vb_min(vb_max(extreme, vb_splat(target->min)), vb_splat(target->max)) ^
                               vb_splat(args.epilogue->flip),
                           args.channels - channel);
            continue;
        }
        vf steps[4];
        UNROLLED
        for (int v = 0; v < 4; v++) {
            const vi folded = fold == ULNA_FOLD_SUM
                                  ? sums[v]
                                  : vi_load_bytes((const int8_t *)&extreme + (size_t)v * LANES, vb_splat(0));
            steps[v] = vf_from(folded - offset) * args.multiplier;
        }
        vb_store_up_to(args.output + channel, round_steps(steps, &epilogue), args.channels - channel);
    }
}

/* Every lane of the result holds the fold of all lanes. */
INLINE vf vf_fold_lanes(vf x, const ulna_fold fold)
{
    UNROLLED
    for (int distance = LANES / 2; distance; distance /= 2)
        x = vf_fold(x, vf_swap(x, distance), fold);
    return x;
}

INLINE vf fold_row(const float *x, size_t count, const ulna_fold fold)
{
    vf even = vf_splat(fold_start(fold)), odd = even;
    size_t i = 0;
    for (; i + 2 * (size_t)LANES <= count; i += 2 * (size_t)LANES) {
        even = vf_fold(even, vf_load(x + i), fold);
        odd = vf_fold(odd, vf_load(x + i + LANES), fold);
    }
    for (; i < count; i += LANES)
        even = vf_fold(even, vf_first_lanes(vf_load(x + i), count - i, fold_start(fold)), fold);
    return vf_fold_lanes(vf_fold(even, odd, fold), fold);
}

INLINE void fold_pixels(ulna_fold_args args, const bool quantized, const ulna_fold fold)
{
    assert(args.input && args.output && args.quant && args.epilogue);
    assert(args.rows >= 1 && args.columns >= 1 && args.channels >= 1 && args.pixels >= 1);
    assert(!quantized || is_byte_epilogue(args.epilogue));

    const ulna_epilogue epilogue = *args.epilogue;
    const ulna_byte_quant quant = *args.quant;
    args.epilogue = &epilogue;
    args.quant = &quant;
    for (; args.pixels; args.pixels--, args.input += args.pixel_step) {
        if (quantized)
            fold_byte_channels(args, fold);
        else
            fold_float_channels(args, fold);
        args.output += args.channels * (quantized ? 1 : sizeof(float));
    }
}

INLINE void fold_square(ulna_fold_args args, const size_t side, const bool quantized, const ulna_fold fold)
{
    args.rows = args.columns = side;
    fold_pixels(args, quantized, fold);
}

/* The usual windows of max pooling have code of their own. */
INLINE void fold_windows(const ulna_fold_args *args, const bool quantized, const ulna_fold fold)
{
    const size_t side = fold == ULNA_FOLD_MAX && args->rows == args->columns ? args->rows : 0;
    if (side == 2)
        fold_square(*args, 2, quantized, fold);
    else if (side == 3)
        fold_square(*args, 3, quantized, fold);
    else
        fold_pixels(*args, quantized, fold);
}

#define DEFINE_FOLD(name, fold)                              \
    static void name##_of_floats(const ulna_fold_args *args) \
    {                                                        \
        fold_windows(args, false, fold);                     \
    }                                                        \
    static void name##_of_bytes(const ulna_fold_args *args)  \
    {                                                        \
        fold_windows(args, true, fold);                      \
    }                                                        \
    static float name##_of_row(const float *x, size_t count) \
    {                                                        \
        return fold_row(x, count, fold)[0];                  \
    }
DEFINE_FOLD(sum, ULNA_FOLD_SUM)
DEFINE_FOLD(max, ULNA_FOLD_MAX)
DEFINE_FOLD(min, ULNA_FOLD_MIN)

INLINE void widen_range(vf values, vf *low, vf *high, vi *magnitudes)
{
    *low = vf_min(values, *low);
    *high = vf_max(values, *high);
    *magnitudes = vi_max(*magnitudes, (vi)vf_abs(values));
}

static ulna_clamp range(const float *x, size_t count)
{
    enum { TOGETHER = 4 };
    vf low[TOGETHER] = {{0}}, high[TOGETHER] = {{0}};
    vi magnitudes = {0}; /* are in the order of their bits, where NaN is the largest */
    size_t i = 0;
    for (; i + (size_t)TOGETHER * LANES <= count; i += (size_t)TOGETHER * LANES) {
        UNROLLED
        for (size_t v = 0; v < TOGETHER; v++)
            widen_range(vf_load(x + i + v * LANES), &low[v], &high[v], &magnitudes);
    }
    for (; i < count; i += LANES)
        widen_range(vf_first_lanes(vf_load(x + i), count - i, 0), low, high, &magnitudes);
    if (isnan(vf_fold_lanes((vf)magnitudes, ULNA_FOLD_MAX)[0]))
        return (ulna_clamp){NAN, NAN};
    return (ulna_clamp){
        vf_fold_lanes(vf_min(vf_min(low[0], low[1]), vf_min(low[2], low[3])), ULNA_FOLD_MIN)[0],
        vf_fold_lanes(vf_max(vf_max(high[0], high[1]), vf_max(high[2], high[3])), ULNA_FOLD_MAX)[0]};
}

/* A square of vectors is transposed by exchanging blocks of each size in turn. */
INLINE void vf_transpose(vf rows[LANES])
{
    UNROLLED
    for (int distance = LANES / 2; distance; distance /= 2) {
        UNROLLED
        for (int i = 0; i < LANES; i++) {
            if (i & distance)
                continue;
            const vf upper = rows[i], lower = rows[i + distance];
            rows[i] = vf_interleave(upper, lower, distance, 0);
            rows[i + distance] = vf_interleave(upper, lower, distance, 1);
        }
    }
}

#include "backends/cpu/micro/softmax.h"

/* Several rows go together, since each is one long chain of dependent instructions. */
INLINE void normalize_rows(const float *x, float *y, const size_t rows, size_t length, const float *scale,
                           const float *offset, float epsilon)
{
    const size_t whole = (length - 1) / LANES * LANES;
    const vf count = vf_splat((float)length);
    vf mean[4], factor[4];
    UNROLLED
    for (size_t r = 0; r < rows; r++)
        mean[r] = vf_first_lanes(vf_load(x + r * length + whole), length - whole, 0);
    for (size_t i = 0; i < whole; i += LANES) {
        UNROLLED
        for (size_t r = 0; r < rows; r++)
            mean[r] += vf_load(x + r * length + i);
    }
    UNROLLED
    for (size_t r = 0; r < rows; r++) {
        mean[r] = vf_splat(vf_fold_lanes(mean[r], ULNA_FOLD_SUM)[0] / count[0]);
        const vf deviation = vf_first_lanes(vf_load(x + r * length + whole) - mean[r], length - whole, 0);
        factor[r] = deviation * deviation;
    }
    for (size_t i = 0; i < whole; i += LANES) {
        UNROLLED
        for (size_t r = 0; r < rows; r++) {
            const vf deviation = vf_load(x + r * length + i) - mean[r];
            factor[r] = vf_fma(deviation, deviation, factor[r]);
        }
    }
    UNROLLED
    for (size_t r = 0; r < rows; r++)
        factor[r] = vf_splat(1 / sqrtf(vf_fold_lanes(factor[r], ULNA_FOLD_SUM)[0] / count[0] + epsilon));
    for (size_t i = 0; i < length; i += LANES) {
        const vf times = scale ? vf_load(scale + i) : vf_splat(1),
                 plus = offset ? vf_load(offset + i) : vf_splat(0);
        UNROLLED
        for (size_t r = 0; r < rows; r++)
            vf_store_up_to(y + r * length + i,
                           vf_fma((vf_load(x + r * length + i) - mean[r]) * factor[r], times, plus),
                           length - i);
    }
}

static void normalize(const float *x, float *y, size_t rows, size_t length, const float *scale,
                      const float *offset, float epsilon)
{
    assert(length >= 1);
    for (; rows >= 4; rows -= 4, x += 4 * length, y += 4 * length)
        normalize_rows(x, y, 4, length, scale, offset, epsilon);
    for (; rows; rows--, x += length, y += length)
        normalize_rows(x, y, 1, length, scale, offset, epsilon);
}

static void round_blocks(const float *x, float *steps, size_t blocks, size_t length, float *terms)
{
    assert(length >= LANES && length % LANES == 0);
    for (; blocks; blocks--, x += length, steps += length, terms += 2) {
        /* Magnitudes are in the order of their bits, where NaN is the largest. */
        vi bits = {0};
        for (size_t i = 0; i < length; i += LANES)
            bits = vi_max(bits, (vi)vf_abs(vf_load(x + i)));
        UNROLLED
        for (int distance = LANES / 2; distance; distance /= 2)
            bits = vi_max(bits, (vi)vf_swap((vf)bits, distance));
        const float largest = ((vf)bits)[0], factor = ulna_block_factor(largest);
        vf sum = vf_splat(0);
        for (size_t i = 0; i < length; i += LANES) {
            const vf rounded = vf_load(x + i) * factor + 0x1.8p23F - 0x1.8p23F;
            vf_store(steps + i, rounded);
            sum += rounded;
        }
        terms[0] = largest / INT8_MAX;
        terms[1] = terms[0] * vf_fold_lanes(sum, ULNA_FOLD_SUM)[0];
    }
}

static void blend_pixels(const float *x, float *y, const ulna_resize_tap *taps, size_t pixels,
                         size_t channels)
{
    for (; pixels; pixels--, taps++, y += channels) {
        const float *p = x + (size_t)taps->first * channels, *q = x + (size_t)taps->second * channels,
                    weight = taps->weight;
        for (size_t i = 0; i < channels; i += LANES)
            vf_store(y + i, vf_load(p + i) + (vf_load(q + i) - vf_load(p + i)) * weight);
    }
}

static void transpose(const uint8_t *x, size_t x_stride, uint8_t *y, size_t y_stride, size_t rows,
                      size_t columns)
{
    assert(x != y && y_stride % 4 == 0);
    for (size_t column = 0; column < columns; column += LANES) {
        for (size_t row = 0; row < rows; row += LANES) {
            vf square[LANES];
            UNROLLED
            for (size_t i = 0; i < LANES; i++)
                square[i] = vf_load(x + (row + (row + i < rows ? i : 0)) * x_stride + column * 4);
            vf_transpose(square);
            UNROLLED
            for (size_t i = 0; i < LANES; i++)
                if (column + i < columns)
                    vf_store_up_to(y + (column + i) * y_stride + row * 4, square[i], rows - row);
        }
    }
}

enum { SQUARE_BYTES = 16 };
typedef int8_t square_row __attribute__((vector_size(SQUARE_BYTES)));

/* The elements of one half of `a` and of `b` in turn. */
INLINE square_row zip(square_row a, square_row b, const int half, const int size)
{
    const square_row of_bytes = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23},
                     of_halves = {0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23};
    const square_row indices = (size == 1 ? of_bytes : of_halves) + (int8_t)(8 * half);
    RETURN_SHUFFLED(a, b, indices, SQUARE_BYTES);
}

/* Four perfect shuffles transpose a square of 16 bytes, and three a square of 8 halves. */
INLINE void transpose_narrow(const uint8_t *x, size_t x_stride, uint8_t *y, size_t y_stride, size_t rows,
                             size_t columns, const size_t size)
{
    const size_t side = SQUARE_BYTES / size, rounds = size == 1 ? 4 : 3;
    for (size_t column = 0; column < columns; column += side) {
        for (size_t row = 0; row < rows; row += side) {
            square_row square[2][SQUARE_BYTES];
            UNROLLED
            for (size_t i = 0; i < side; i++)
                memcpy(&square[0][i], x + (row + (row + i < rows ? i : 0)) * x_stride + column * size,
                       SQUARE_BYTES);
            UNROLLED
            for (size_t round = 0; round < rounds; round++) {
                UNROLLED
                for (size_t i = 0; i < side; i++)
                    square[1 - round % 2][i] =
                        zip(square[round % 2][i / 2], square[round % 2][i / 2 + side / 2], (int)(i % 2),
                            (int)size);
            }
            for (size_t i = 0; i < ULNA_MIN(columns - column, side); i++) {
                uint8_t *to = y + (column + i) * y_stride + row * size;
                if (rows - row >= side)
                    memcpy(to, &square[rounds % 2][i], SQUARE_BYTES);
                else
                    memcpy(to, &square[rounds % 2][i], (rows - row) * size);
            }
        }
    }
}

static void transpose_bytes(const uint8_t *x, size_t x_stride, uint8_t *y, size_t y_stride, size_t rows,
                            size_t columns)
{
    transpose_narrow(x, x_stride, y, y_stride, rows, columns, 1);
}

static void transpose_halves(const uint8_t *x, size_t x_stride, uint8_t *y, size_t y_stride, size_t rows,
                             size_t columns)
{
    transpose_narrow(x, x_stride, y, y_stride, rows, columns, 2);
}

static void spread(const uint8_t *x, uint8_t *y, size_t y_stride, size_t rows, size_t bytes,
                   const uint8_t *table)
{
    enum { FOUR_VECTORS = 4 * VECTOR_BYTES };
    if (table) {
        const vb_table entries = vb_load_table(table);
        for (; rows; rows--, x += bytes, y += y_stride)
            for (size_t at = 0; at < bytes; at += VECTOR_BYTES)
                vb_store_up_to(y + at, vb_look_up((vb)vf_load(x + at), &entries), bytes - at);
    } else if (bytes % FOUR_VECTORS == 0) {
        for (; rows; rows--, x += bytes, y += y_stride)
            for (size_t at = 0; at < bytes; at += FOUR_VECTORS)
                memcpy(y + at, x + at, FOUR_VECTORS);
    } else {
        for (; rows; rows--, x += bytes, y += y_stride)
            for (size_t at = 0; at < bytes; at += VECTOR_BYTES)
                vb_store_up_to(y + at, (vb)vf_load(x + at), bytes - at);
    }
}

/* Vector `part` of the `count` that interleave as many planes. */
INLINE vb interleaved(const vb planes[3], const int count, const int part, const int size)
{
    vb first_two = {0}, with_third = {0};
    _Pragma("GCC unroll 64") for (int byte = 0; byte < VECTOR_BYTES; byte++)
    {
        const int element = (part * VECTOR_BYTES + byte) / size, plane = element % count,
                  from = element / count * size + byte % size;
        first_two[byte] = (int8_t)(plane == 1 ? VECTOR_BYTES + from : from);
        with_third[byte] = (int8_t)(plane == 2 ? VECTOR_BYTES + from : byte);
    }
    const vb two = vb_shuffle(planes[0], planes[1], first_two);
    return count == 2 ? two : vb_shuffle(two, planes[2], with_third);
}

INLINE void interleave_sized(const uint8_t *x, size_t x_stride, uint8_t *y, const int count, size_t columns,
                             const int size)
{
    const size_t bytes = columns * (size_t)size, end = (size_t)count * bytes;
    for (size_t at = 0; at < bytes; at += VECTOR_BYTES) {
        const vb planes[] = {(vb)vf_load(x + at), (vb)vf_load(x + x_stride + at),
                             (vb)vf_load(x + (size_t)(count - 1) * x_stride + at)};
#ifdef vb_store_three
        if (count == 3 && at + VECTOR_BYTES <= bytes) {
            vb_store_three(y + 3 * at, planes, size);
            continue;
        }
#endif
        UNROLLED
        for (int part = 0; part < count; part++) {
            const size_t to = (size_t)count * at + (size_t)part * VECTOR_BYTES;
            if (to < end)
                vb_store_up_to(y + to, interleaved(planes, count, part, size), end - to);
        }
    }
}

INLINE void interleave_counted(const uint8_t *x, size_t x_stride, uint8_t *y, const int count, size_t columns,
                               size_t element_size)
{
    if (element_size == 1)
        interleave_sized(x, x_stride, y, count, columns, 1);
    else if (element_size == 2)
        interleave_sized(x, x_stride, y, count, columns, 2);
    else
        interleave_sized(x, x_stride, y, count, columns, 4);
}

static void interleave(const uint8_t *x, size_t x_stride, uint8_t *y, size_t planes, size_t columns,
                       size_t element_size)
{
    assert((planes == 2 || planes == 3) && (element_size == 1 || element_size == 2 || element_size == 4));
    if (planes == 2)
        interleave_counted(x, x_stride, y, 2, columns, element_size);
    else
        interleave_counted(x, x_stride, y, 3, columns, element_size);
}

static void fourier(const float *samples, float *points, size_t length, const float *twiddles)
{
    assert(length >= 2 && (length & (length - 1)) == 0);
    /* Decimation in time: the samples go in bit-reversed order, and the butterflies then work in place. */
    for (size_t i = 0, reversed = 0; i < length; i++) {
        vf_store(points + reversed * 2 * LANES, vf_load(samples + i * LANES));
        vf_store(points + reversed * 2 * LANES + LANES, vf_splat(0));
        size_t bit = length / 2;
        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed ^= bit;
    }
    for (size_t half = 1, spacing = length; half < length; half *= 2, spacing /= 2) {
        for (size_t start = 0; start < length; start += 2 * half) {
            for (size_t k = 0; k < half; k++) {
                float *even = points + (start + k) * 2 * LANES, *odd = even + half * 2 * LANES;
                const vf cosine = vf_splat(twiddles[k * spacing]), sine = vf_splat(twiddles[k * spacing + 1]);
                const vf product[] = {vf_fma(vf_load(odd), cosine, vf_load(odd + LANES) * -sine),
                                      vf_fma(vf_load(odd), sine, vf_load(odd + LANES) * cosine)};
                UNROLLED
                for (size_t part = 0; part < 2; part++) {
                    const vf kept = vf_load(even + part * LANES);
                    vf_store(even + part * LANES, kept + product[part]);
                    vf_store(odd + part * LANES, kept - product[part]);
                }
            }
        }
    }
}

/* The first NaN wins, as in NumPy. */
static void arg_max(const float *x, size_t rows, size_t channels, float sign, int32_t *best)
{
    assert(rows >= 1 && (sign == 1 || sign == -1));
    for (size_t channel = 0; channel < channels; channel += LANES) {
        vf largest = vf_load(x + channel) * sign;
        vi index = {0};
        for (size_t row = 1; row < rows; row++) {
            const vf value = vf_load(x + row * channels + channel) * sign;
            const vi better = ~(value <= largest) & vf_is_number(largest);
            largest = vf_select(better, value, largest);
            index = (better & (int32_t)row) | (~better & index);
        }
        vf_store_up_to(best + channel, (vf)index, channels - channel);
    }
}

const ulna_row_kernels KERNELS(rows) = {
    .fold = {{sum_of_floats, max_of_floats, min_of_floats}, {sum_of_bytes, max_of_bytes, min_of_bytes}},
    .fold_row = {sum_of_row, max_of_row, min_of_row},
    .range = range,
    .softmax = softmax,
    .softmax_columns = softmax_columns,
    .log_softmax = log_softmax,
    .exponentials = exponentials,
    .divide_rows = divide_rows,
    .normalize = normalize,
    .round_blocks = round_blocks,
    .arg_max = arg_max,
    .blend_pixels = blend_pixels,
    .transpose = {[1] = transpose_bytes, [2] = transpose_halves, [4] = transpose},
    .spread = spread,
    .interleave = interleave,
    .fourier = fourier,
};
