/* The elementwise kernels. */
#include "backends/cpu/micro/functions.h"

// clang-format off
#define UNARY_FUNCTIONS(X)                                                                          \
    X(CLAMP, vf_min(b, vf_max(a, x)))                                                               \
    X(LINEAR, a * x + b)                                                                            \
    X(ABS, vf_abs(x))                                                                               \
    X(NEG, -x)                                                                                      \
    X(FLOOR, vf_floor(x))                                                                           \
    X(CEIL, -vf_floor(-x))                                                                          \
    X(ROUND, vf_nearest_integer(x))                                                                 \
    X(SQUARE, x * x)                                                                                \
    X(SQRT, vf_sqrt(x))                                                                             \
    X(RSQRT, vf_div(vf_splat(1), vf_sqrt(x)))                                                       \
    X(RECIPROCAL, vf_div(vf_splat(1), x))                                                           \
    X(EXP, vf_exp(x))                                                                               \
    X(LOG, vf_log(x))                                                                               \
    X(ERF, vf_erf(x))                                                                               \
    X(SIGMOID, vf_gated(vf_splat(1), x))                                                            \
    X(TANH, vf_tanh(x))                                                                             \
    X(SCALED_TANH, a * vf_tanh(b * x))                                                              \
    X(LEAKY_RELU, vf_select(x < 0, a * x, x))                                                       \
    X(ELU, vf_select(x < 0, a * vf_expm1_of_small(-vf_abs(x)), x))                                  \
    X(SELU, b * vf_select(x < 0, a * vf_expm1_of_small(-vf_abs(x)), x))                             \
    X(HARD_SIGMOID, vf_clamp(vf_fma(a, x, b), (ulna_clamp){0, 1}))                                  \
    X(HARD_SWISH, x * vf_clamp(vf_fma(x, vf_splat(1.0F / 6), vf_splat(0.5F)), (ulna_clamp){0, 1}))  \
    X(SILU, vf_gated(x, x))                                                                         \
    X(MISH, vf_mish(x))                                                                             \
    X(GELU, vf_gelu(x))                                                                             \
    X(GELU_TANH, vf_gated(x, x * vf_fma(x * x, vf_splat(0.0713548163F), vf_splat(1.59576912F))))    \
    X(SOFTPLUS, vf_softplus(x))                                                                     \
    X(SOFTSIGN, vf_div(x, 1 + vf_abs(x)))

#define BINARY_FUNCTIONS(X)                  \
    X(ADD, a + b)                            \
    X(SUB, a - b)                            \
    X(MUL, a * b)                            \
    X(DIV, vf_div(a, b))                     \
    X(MAX, vf_larger(a, b))                  \
    X(MIN, vf_smaller(a, b))                 \
    X(SQUARED_DIFFERENCE, (a - b) * (a - b)) \
    X(PRELU, vf_select(a < 0, a * b, a))
// clang-format on

/* Several vectors are interleaved, which hides the latencies of long formulas. */
enum { INTERLEAVED = 4 };

/* Stores `result`, an expression of the index `i`, for each vector of `count` floats. */
#define FOR_EACH_VECTOR(y, count, result)                                                    \
    size_t at = 0;                                                                           \
    for (; at + (size_t)INTERLEAVED * LANES <= (count); at += (size_t)INTERLEAVED * LANES) { \
        vf results[INTERLEAVED];                                                             \
        UNROLLED                                                                             \
        for (size_t v = 0; v < INTERLEAVED; v++) {                                           \
            const size_t i = at + v * LANES;                                                 \
            results[v] = result;                                                             \
        }                                                                                    \
        UNROLLED                                                                             \
        for (size_t v = 0; v < INTERLEAVED; v++)                                             \
            vf_store((y) + at + v * LANES, results[v]);                                      \
    }                                                                                        \
    for (size_t i = at; i < (count); i += LANES)                                             \
    vf_store_up_to((y) + i, result, (count)-i)

#define DEFINE_UNARY(function, result)                                                                  \
    INLINE vf vf_##function(vf x, vf a, vf b)                                                           \
    {                                                                                                   \
        (void)a;                                                                                        \
        (void)b;                                                                                        \
        return result;                                                                                  \
    }                                                                                                   \
    static void unary_##function(const void *x, void *y, size_t count, const ulna_unary_params *params) \
    {                                                                                                   \
        assert(x &&y &&params);                                                                         \
        const vf a = vf_splat(params->a), b = vf_splat(params->b);                                      \
        FOR_EACH_VECTOR((float *)y, count, vf_##function(vf_load((const float *)x + i), a, b));         \
    }
UNARY_FUNCTIONS(DEFINE_UNARY)

#define DEFINE_BINARY(function, result)                                                                  \
    INLINE vf vf_##function(vf a, vf b)                                                                  \
    {                                                                                                    \
        return result;                                                                                   \
    }                                                                                                    \
    static void binary_##function(const void *a, const void *b, void *y, size_t count, ulna_clamp clamp) \
    {                                                                                                    \
        assert(a &&b &&y);                                                                               \
        const float *left = a, *right = b;                                                               \
        FOR_EACH_VECTOR((float *)y, count,                                                               \
                        vf_clamp(vf_##function(vf_load(left + i), vf_load(right + i)), clamp));          \
    }
BINARY_FUNCTIONS(DEFINE_BINARY)

INLINE vf vf_real_sums(const int32_t *sums, const int32_t *offsets, const float *scales, uint32_t zero_point,
                       float scale)
{
    typedef uint32_t wrapping __attribute__((vector_size(VECTOR_BYTES)));
    return vf_from((vi)((wrapping)vf_load(sums) - (wrapping)vf_load(offsets) * zero_point)) *
           (vf_load(scales) * scale);
}

static void dequantize_sums(const int32_t *sums, const int32_t *offsets, const float *scales,
                            const float *bias, float *y, size_t count, uint8_t zero_point, float scale)
{
    if (bias) {
        FOR_EACH_VECTOR(
            y, count, vf_real_sums(sums + i, offsets + i, scales + i, zero_point, scale) + vf_load(bias + i));
    } else {
        FOR_EACH_VECTOR(y, count, vf_real_sums(sums + i, offsets + i, scales + i, zero_point, scale));
    }
}

INLINE void widen_blocks(const ulna_widen_args args, const int bits)
{
    const size_t width = args.width, block_size = width * (2 * sizeof(float) + args.block_bytes);
    for (size_t block = 0; block < args.block_count; block++) {
        const float *scales = (const float *)(args.blocks + block * block_size),
                    *zero_points = scales + width;
        for (size_t column = 0; column < width; column += LANES) {
            const vf scale = vf_load(scales + column), zero_point = vf_load(zero_points + column);
            const uint8_t *from = (const uint8_t *)(zero_points + width) + column;
            float *to = args.weights + block * args.block_bytes * (size_t)(8 / bits) * width + column;
            for (size_t i = 0; i < args.block_bytes; i++, from += width) {
                const vi bytes = vi_load_bytes(from, vb_splat(0));
                UNROLLED
                for (int shift = 0; shift < 8; shift += bits, to += width)
                    vf_store(to, (vf_from(bytes >> shift & ((1 << bits) - 1)) - zero_point) * scale);
            }
        }
    }
}

static void widen(const ulna_widen_args *args)
{
    assert(args->width % LANES == 0 && (args->bits == 2 || args->bits == 4 || args->bits == 8));
    if (args->bits == 2)
        widen_blocks(*args, 2);
    else if (args->bits == 4)
        widen_blocks(*args, 4);
    else
        widen_blocks(*args, 8);
}

static void unpack(const uint8_t *x, uint8_t *y, size_t count, int bits)
{
    assert(count % VECTOR_BYTES == 0 && (bits == 2 || bits == 4 || bits == 8));
    typedef uint8_t unsigned_bytes __attribute__((vector_size(VECTOR_BYTES)));
    const uint8_t mask = (uint8_t)((1 << bits) - 1), half = (uint8_t)(1 << (bits - 1));
    for (int shift = 0; shift < 8; shift += bits, y += count)
        for (size_t i = 0; i < count; i += VECTOR_BYTES)
            vf_store(y + i, (vf)(((unsigned_bytes)((vi)vf_load(x + i) >> shift) & mask) - half));
}

static void blend(const float *p, const float *q, float *y, size_t count, float weight)
{
    FOR_EACH_VECTOR(y, count, vf_load(p + i) + (vf_load(q + i) - vf_load(p + i)) * weight);
}

static void take_every_other(const float *x, float *y, size_t count)
{
    assert(x != y);
    FOR_EACH_VECTOR(
        y, count,
        vf_shuffle(vf_load(x + 2 * i),
                   vf_load(x + 2 * i + (2 * VECTOR_BYTES <= ULNA_SLACK || count - i > LANES / 2 ? LANES : 0)),
                   2 * vi_lane_numbers()));
}

#ifndef vf_load_steps
#define vf_load_steps(p, flip, zero_point) vf_from(vi_load_bytes(p, vb_splat(flip)) - (zero_point))
#endif

INLINE vf vf_read(const uint8_t *x, const ulna_byte_quant *quant)
{
    return vf_load_steps(x, quant->flip, quant->zero_point) * quant->scale;
}

static void dequantize(const uint8_t *x, float *y, size_t count, const ulna_byte_quant *original)
{
    const ulna_byte_quant quant = *original;
    FOR_EACH_VECTOR(y, count, vf_read(x + i, &quant));
}

/* Whether four vectors may be loaded where only the first is sure to start inside the input. */
#define FOUR_FIT_SLACK (4 * VECTOR_BYTES <= ULNA_SLACK)

/* As FOR_EACH_VECTOR, for `count` bytes; `result` counts output steps. */
#define ROUND_EACH_VECTOR(y, count, params, result)                                                         \
    assert(is_byte_epilogue(params));                                                                       \
    const byte_epilogue epilogue = byte_epilogue_of(params);                                                \
    for (size_t at = 0; at < (count); at += VECTOR_BYTES) {                                                 \
        vf steps[4];                                                                                        \
        UNROLLED                                                                                            \
        for (size_t quarter = 0; quarter < 4; quarter++) {                                                  \
            const size_t i = at + (FOUR_FIT_SLACK || at + quarter * LANES < (count) ? quarter * LANES : 0); \
            steps[quarter] = result;                                                                        \
        }                                                                                                   \
        vb_store_up_to((y) + at, round_steps(steps, &epilogue), (count)-at);                                \
    }

INLINE vf vf_number_or_zero(vf x)
{
    return (vf)((vi)x & vf_is_number(x));
}

#ifndef vf_div_by
#define vf_div_by(a, b) vf_div(a, vf_splat(b))
#endif

static void quantize(const float *x, uint8_t *y, size_t count, float divisor, const ulna_epilogue *params)
{
    ROUND_EACH_VECTOR(y, count, params, vf_number_or_zero(vf_div_by(vf_load(x + i), divisor)))
}

static void requantize(const float *x, uint8_t *y, size_t count, float multiplier,
                       const ulna_epilogue *params)
{
    ROUND_EACH_VECTOR(y, count, params, vf_number_or_zero(vf_load(x + i) * multiplier))
}

static void add_quantized(const uint8_t *a, const uint8_t *b, uint8_t *y, size_t count,
                          const ulna_byte_quant quants[2], float multiplier, const ulna_epilogue *params)
{
    const ulna_byte_quant of_a = quants[0], of_b = quants[1];
    ROUND_EACH_VECTOR(y, count, params, (vf_read(a + i, &of_a) + vf_read(b + i, &of_b)) * multiplier)
}

static void look_up(const uint8_t *x, uint8_t *y, size_t count, const uint8_t table[256])
{
    const vb_table entries = vb_load_table(table);
    size_t at = 0;
#ifdef vb_look_up_each
    for (vb bytes[4]; at + sizeof bytes <= count; at += sizeof bytes) {
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            bytes[i] = (vb)vf_load(x + at + i * VECTOR_BYTES);
        vb_look_up_each(bytes, 4, &entries);
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            vf_store(y + at + i * VECTOR_BYTES, (vf)bytes[i]);
    }
#endif
    for (; at < count; at += VECTOR_BYTES)
        vb_store_up_to(y + at, vb_look_up((vb)vf_load(x + at), &entries), count - at);
}

static void flip_bytes(const uint8_t *x, uint8_t *y, size_t count, uint8_t flip)
{
    size_t at = 0;
    for (; at + 4 * (size_t)VECTOR_BYTES <= count; at += 4 * (size_t)VECTOR_BYTES) {
        vb bytes[4];
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            bytes[i] = (vb)vf_load(x + at + i * VECTOR_BYTES) ^ vb_splat(flip);
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            vf_store(y + at + i * VECTOR_BYTES, (vf)bytes[i]);
    }
    for (; at < count; at += VECTOR_BYTES)
        vb_store_up_to(y + at, (vb)vf_load(x + at) ^ vb_splat(flip), count - at);
}

#define LIST_UNARY(function, result) [ULNA_UNARY_##function] = unary_##function,
#define LIST_BINARY(function, result) [ULNA_BINARY_##function] = binary_##function,

const ulna_element_kernels KERNELS(elements) = {
    .unary = {UNARY_FUNCTIONS(LIST_UNARY)},
    .binary = {BINARY_FUNCTIONS(LIST_BINARY)},
    .dequantize_sums = dequantize_sums,
    .widen = widen,
    .unpack = unpack,
    .dequantize = dequantize,
    .quantize = quantize,
    .requantize = requantize,
    .add_quantized = add_quantized,
    .look_up = look_up,
    .flip = flip_bytes,
    .blend = blend,
    .every_other = take_every_other,
};
