#include "backends/reference/product.h"

#include "backends/reference/values.h"

/* Sums are kept in this many lanes, so that a compiler can use vectors without reordering additions. */
enum { LANES = 16 };

uint64_t ulna_product_scratch(size_t channels, size_t depth)
{
    return ulna_round_up(channels, 2) * (uint64_t)sizeof(float) + depth * (uint64_t)sizeof(uint64_t);
}

ulna_product ulna_product_begin(const ulna_call *call, size_t channels, ulna_clamp clamp)
{
    ulna_product product = {.x = ulna_call_input(call, 0),
                            .weights = ulna_call_input(call, 1),
                            .bias = ulna_call_input(call, 2),
                            .y = ulna_call_output(call, 0),
                            .clamp = clamp};
    product.target = ulna_target_of(&product.y, clamp);
    product.multipliers = call->scratch;
    product.row = product.multipliers + ulna_round_up(channels, 2);
    for (size_t i = 0; i < channels; i++)
        product.multipliers[i] = ulna_product_multiplier(&product.x, &product.weights, (int)i, &product.y);
    return product;
}

void ulna_product_load(ulna_product *product, size_t first, size_t count, size_t stride)
{
    const ulna_tensor *x = &product->x;
    for (size_t i = 0; i < count; i++) {
        const size_t from = first + i * stride, to = product->row_length++;
        if (x->type == ULNA_FLOAT64) {
            ((double *)product->row)[to] = ((const double *)x->data)[from];
            continue;
        }
        if (x->type == ULNA_FLOAT32 || x->type == ULNA_FLOAT16) {
            ((float *)product->row)[to] =
                x->type == ULNA_FLOAT32 ? ((const float *)x->data)[from] : ulna_real_at(x, from);
            continue;
        }
        const int64_t value = ulna_integer_at(x, from) - x->quant.zero_point;
        if (ulna_is_byte_type(x->type))
            ((uint32_t *)product->row)[to] = (uint32_t)value;
        else
            ((uint64_t *)product->row)[to] = (uint64_t)value;
    }
}

static float dot_floats(const float *row, const ulna_tensor *weights, size_t first, size_t stride,
                        size_t length)
{
    const float *fp32 = weights->type == ULNA_FLOAT32 ? weights->data : NULL;
    float sum = 0;
    size_t i = 0;
    if (fp32 && stride == 1 && length >= LANES) {
        float lanes[LANES] = {0};
        for (; i + LANES <= length; i += LANES)
#pragma GCC unroll 16
            for (size_t lane = 0; lane < LANES; lane++)
                lanes[lane] += row[i + lane] * fp32[first + i + lane];
        for (size_t lane = 0; lane < LANES; lane++)
            sum += lanes[lane];
    }
    for (; i < length; i++)
        sum += row[i] * (fp32 ? fp32[first + i * stride] : ulna_real_at(weights, first + i * stride));
    return sum;
}

static double dot_doubles(const double *row, const ulna_tensor *weights, size_t first, size_t stride,
                          size_t length)
{
    double sum = 0;
    for (size_t i = 0; i < length; i++)
        sum += row[i] * ((const double *)weights->data)[first + i * stride];
    return sum;
}

/* Flipping the top bit of an INT8 adds 128 and makes it a UINT8. */
static uint32_t dot_bytes(const uint32_t *row, const ulna_tensor *weights, int32_t zero_point, size_t first,
                          size_t stride, size_t length)
{
    const uint8_t *bytes = (const uint8_t *)weights->data + first;
    const uint32_t flip = weights->type == ULNA_INT8 ? 128 : 0, zero = (uint32_t)zero_point + flip;
    uint32_t sum = 0;
    for (size_t i = 0; i < length; i++)
        sum += row[i] * ((bytes[i * stride] ^ flip) - zero);
    return sum;
}

static uint64_t dot_wide(const uint64_t *row, const ulna_tensor *weights, int32_t zero_point, size_t first,
                         size_t stride, size_t length)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < length; i++)
        sum += row[i] * (uint64_t)(ulna_integer_at(weights, first + i * stride) - zero_point);
    return sum;
}

static void store_integer(const ulna_product *product, uint64_t sum, size_t channel, size_t index)
{
    const ulna_tensor *y = &product->y;
    if (product->bias.data)
        sum += (uint64_t)ulna_integer_at(&product->bias, channel);
    const int64_t total = ulna_is_byte_type(product->x.type) ? (int32_t)(uint32_t)sum : (int64_t)sum;
    if (ulna_types[y->type].size >= sizeof(int32_t) && !ulna_is_quantized(y))
        ulna_set_integer(y->type, y->data, index, total);
    else
        ulna_set_integer(y->type, y->data, index,
                         ulna_requantize(total, product->multipliers[channel], product->target));
}

void ulna_product_store(const ulna_product *product, const ulna_product_run *runs, size_t run_count,
                        size_t base, size_t stride, size_t channel, size_t index)
{
    const ulna_tensor *weights = &product->weights, *y = &product->y;
    const bool is_float = ulna_types[y->type].is_float;
    const int32_t zero_point = ulna_zero_point_of(weights, (int)channel);
    double real = 0;
    uint64_t sum = 0;
    for (size_t i = 0, done = 0; i < run_count; i++) {
        const size_t first = base + runs[i].first * stride, length = runs[i].length;
        if (y->type == ULNA_FLOAT64)
            real += dot_doubles((const double *)product->row + done, weights, first, stride, length);
        else if (is_float)
            real =
                (float)real + dot_floats((const float *)product->row + done, weights, first, stride, length);
        else if (ulna_is_byte_type(product->x.type))
            sum +=
                dot_bytes((const uint32_t *)product->row + done, weights, zero_point, first, stride, length);
        else
            sum +=
                dot_wide((const uint64_t *)product->row + done, weights, zero_point, first, stride, length);
        done += length;
    }
    if (is_float) {
        real += product->bias.data ? ulna_double_at(&product->bias, channel) : 0;
        ulna_set_number(y->type, y->data, index, ulna_clamped(real, product->clamp));
    } else {
        store_integer(product, sum, channel, index);
    }
}
