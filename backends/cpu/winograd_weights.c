/* Whether Winograd's method pays for a layer, and its weights in transformed form. */
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/winograd.h"
#include "engine/base/memory.h"
#include "engine/layers/convolution.h"

enum {
    /* In multiply-adds: the transforms of one point's channel, and fetching a weight from memory. */
    TRANSFORM_COST = 8,
    FETCH_COST = 14,
    CACHED_WEIGHTS = 64 << 10,
    /* The integer form multiplies weights by up to 144 in 16 bits, and sums by 64 in 32. */
    LARGEST_WEIGHT = INT16_MAX / 144,
    LARGEST_SUM = INT32_MAX / 64,
    CHUNK = 32,
    MAX_POINTS = ULNA_WINOGRAD_MAX_SIDE * ULNA_WINOGRAD_MAX_SIDE,
    MAX_CHANNELS = 4096, /* so that the points of the weights, and of a batch, fit a 32-bit size */
};

/* A smaller gain than this is not worth the memory. */
#define STRIDED_MARGIN 1.2

static bool is_exact_in_integers(const ulna_filter *filter)
{
    const size_t terms = 9 * filter->layout.channels;
    const int32_t zero_point = ulna_byte_quant_of(filter->input).zero_point,
                  largest_input = ULNA_MAX(INT8_MAX - zero_point, zero_point - INT8_MIN);
    for (size_t column = 0; column < filter->layout.columns; column++) {
        const int32_t weight_zero = ulna_zero_point_of(filter->weights, (int)column);
        int64_t sum = 0;
        for (size_t i = 0; i < terms; i++) {
            const int32_t size =
                abs(ulna_filter_weight(filter, (ptrdiff_t)(column * terms + i), weight_zero));
            sum += size > LARGEST_WEIGHT ? LARGEST_SUM : size;
        }
        if (sum * largest_input > LARGEST_SUM)
            return false;
    }
    return filter->output->type != ULNA_INT32;
}

const ulna_winograd_family *ulna_winograd_family_of(const ulna_compiler *compiler)
{
    const ulna_layer *layer = compiler->layers[0];
    if (layer->op != &ulna_op_convolution2d)
        return NULL;
    const ulna_filter filter = ulna_filter_of(compiler, layer);
    const ulna_window_axis y = ulna_convolution_axis(layer, 0), x = ulna_convolution_axis(layer, 1);
    const size_t inputs = filter.layout.channels, outputs = filter.layout.columns;
    if (y.size != 3 || x.size != 3 || y.stride != x.stride || y.dilation != 1 || x.dilation != 1 ||
        filter.layout.groups > 1 || inputs < 8 || outputs <= 2 ||
        ULNA_MAX(inputs, outputs) > MAX_CHANNELS / (size_t)y.stride)
        return NULL;

    const ulna_half_kernels *halves = ulna_is_f16(filter.input) ? compiler->kernels->halves : NULL;
    if (halves && (inputs % halves->gemm->lanes || outputs % halves->gemm->lanes))
        return NULL;
    const bool is_float = ulna_is_float(filter.input);
    const double weights = (double)inputs * (double)outputs, images = (double)ulna_dim(filter.input, 0);
    const double fetch = 9 * weights > CACHED_WEIGHTS ? FETCH_COST : 0;
    const double transforms = (is_float ? 1 : 3) * TRANSFORM_COST *
                              (double)(ulna_round_up(inputs, 16) + ulna_round_up(outputs, 16));
    double best_cost = 9 * weights * fmax(images * y.output * x.output, fetch);
    const ulna_winograd_family *best = NULL;
    const ulna_winograd_family *family = halves     ? halves->winograd
                                         : is_float ? compiler->kernels->winograd_f32
                                                    : compiler->kernels->winograd_i8;
    for (; family && family->name; family++) {
        const int size = family->size;
        const double tiles = images * ceil((double)y.output / size) * ceil((double)x.output / size);
        const int side = ULNA_WINOGRAD_SIDE(size, family->stride);
        const double cost =
            (y.stride > 1 ? STRIDED_MARGIN : 1) * side * side *
            (family->cost * weights * fmax(tiles, fetch * family->stride) + transforms * tiles);
        if (family->stride == y.stride && cost < best_cost) {
            best_cost = cost;
            best = family;
        }
    }
    return best && (is_float ||
                    ulna_filter_passes(compiler, &filter, "exact in integers", is_exact_in_integers))
               ? best
               : NULL;
}

typedef struct {
    const ulna_cpu_kernels *kernels;
    const ulna_filter *filter;
    size_t side;
    const float (*matrix)[3];
} pack_context;

/* The weight transform G g G^T, for some channels of one column. Integer weights stay exact in floats. */
static void transform(const pack_context *packer, size_t column, size_t first, size_t count,
                      float points[MAX_POINTS][CHUNK])
{
    const ulna_filter *filter = packer->filter;
    const int32_t zero_point = ulna_zero_point_of(filter->weights, (int)column);
    float taps[3][3][CHUNK] = {{{0}}}, across[3][CHUNK];
    for (size_t tap = 0; tap < 9; tap++) {
        const size_t at = (column * 9 + tap) * filter->layout.channels + first;
        float *values = taps[tap / 3][tap % 3];
        if (ulna_is_f32(filter->weights)) {
            memcpy(values, (const float *)filter->data + at, count * sizeof(float));
        } else {
            for (size_t i = 0; i < count; i++)
                values[i] = (float)ulna_filter_weight(filter, (ptrdiff_t)(at + i), zero_point);
        }
    }
    for (size_t x = 0; x < packer->side; x++) {
        const float *g = packer->matrix[x];
        for (size_t y = 0; y < 3; y++)
            for (size_t i = 0; i < CHUNK; i++)
                across[y][i] = g[0] * taps[y][0][i] + g[1] * taps[y][1][i] + g[2] * taps[y][2][i];
        for (size_t y = 0; y < packer->side; y++) {
            const float h[] = {packer->matrix[y][0], packer->matrix[y][1], packer->matrix[y][2]};
            for (size_t i = 0; i < CHUNK; i++)
                points[x * packer->side + y][i] =
                    h[0] * across[0][i] + h[1] * across[1][i] + h[2] * across[2][i];
        }
    }
}

/* The transformed weights, as a 1 x 1 filter with a group for each point. */
static ulna_filter filter_of_points(const ulna_filter *filter, size_t points, const void *data)
{
    static const ulna_tensor floats = {.type = ULNA_FLOAT32}, int16s = {.type = ULNA_INT16};
    const bool is_float = ulna_is_float(filter->input);
    const ulna_tensor *operand = is_float ? filter->input : &int16s;
    const size_t channels = filter->layout.channels;
    return (ulna_filter){.layout = {.columns = points * filter->layout.columns,
                                    .groups = points,
                                    .height = 1,
                                    .width = 1,
                                    .channels = channels,
                                    .column_step = (ptrdiff_t)channels,
                                    .channel_step = 1},
                         .data = data,
                         .input = operand,
                         .weights = is_float ? &floats : &int16s,
                         .bias = NULL,
                         .output = operand};
}

static ulna_status pack_filter(const void *context, void **packed, size_t *bytes, ulna_error *err)
{
    const pack_context *packer = context;
    const size_t points = packer->side * packer->side, columns = packer->filter->layout.columns,
                 channels = packer->filter->layout.channels;
    const bool is_float = ulna_is_float(packer->filter->input);
    void *data = ulna_allocate(points * columns * channels * (is_float ? sizeof(float) : sizeof(int16_t)));
    for (size_t column = 0; data && column < columns; column++) {
        for (size_t first = 0; first < channels; first += CHUNK) {
            const size_t count = ULNA_MIN(channels - first, CHUNK);
            float values[MAX_POINTS][CHUNK];
            transform(packer, column, first, count, values);
            for (size_t point = 0, at = column * channels + first; point < points;
                 point++, at += columns * channels) {
                if (is_float) {
                    memcpy((float *)data + at, values[point], count * sizeof(float));
                } else {
                    for (size_t i = 0; i < count; i++)
                        ((int16_t *)data)[at + i] = (int16_t)values[point][i];
                }
            }
        }
    }
    const ulna_filter filter = filter_of_points(packer->filter, points, data);
    ulna_panels *panels = data ? ulna_panels_create(packer->kernels, &filter) : NULL;
    *packed = panels;
    ulna_free_for_good(data);
    if (!panels)
        return ulna_no_memory(err);
    *bytes = panels->bytes;
    return ULNA_OK;
}

ulna_status ulna_winograd_pack(const ulna_compiler *compiler, const ulna_winograd_family *family,
                               const ulna_gemm_family **gemm, const ulna_panels **panels)
{
    static const float g_2x2[4][3] = {{1, 0, 0}, {0.5F, 0.5F, 0.5F}, {0.5F, -0.5F, 0.5F}, {0, 0, 1}};
    static const float g_4x4[6][3] = {{0.25F, 0, 0},
                                      {-1.0F / 6, -1.0F / 6, -1.0F / 6},
                                      {-1.0F / 6, 1.0F / 6, -1.0F / 6},
                                      {1.0F / 24, 1.0F / 12, 1.0F / 6},
                                      {1.0F / 24, -1.0F / 12, 1.0F / 6},
                                      {0, 0, 1}};
    static const float g_2x2_strided[5][3] = {{1, 0, 0}, {0, 1, 0}, {1, 0, 1}, {0, 1, 0}, {0, 0, 1}};
    static const float g_4x4_strided[9][3] = {{0.5F, 0, 0},
                                              {0, 1, 0},
                                              {-0.5F, 0, -0.5F},
                                              {0, 1, 0},
                                              {-1.0F / 6, 0, 1.0F / 6},
                                              {0, 1, 0},
                                              {1.0F / 6, 0, 1.0F / 3},
                                              {0, 1, 0},
                                              {0, 0, 1}};
    static const float g_4x4_integer[6][3] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4},
                                              {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};
    const ulna_filter filter = ulna_filter_of(compiler, compiler->layers[0]),
                      point_filter = filter_of_points(&filter, 1, NULL);
    const float(*float_matrix)[3] = family->size == 4 ? g_4x4 : g_2x2;
    if (family->stride == 2)
        float_matrix = family->size == 4 ? g_4x4_strided : g_2x2_strided;
    const pack_context packer = {.kernels = compiler->kernels,
                                 .filter = &filter,
                                 .side = (size_t)ULNA_WINOGRAD_SIDE(family->size, family->stride),
                                 .matrix = ulna_is_float(filter.input) ? float_matrix : g_4x4_integer};
    *gemm = ulna_gemm_family_of(compiler->kernels, &point_filter);
    const size_t weights = packer.side * packer.side * filter.layout.columns * filter.layout.channels;
    ULNA_TRY(ulna_expect_room(compiler->builder, (double)(weights * (*gemm)->weight_size), compiler->err));
    const void *packed = NULL;
    const ulna_status status =
        ulna_filter_pack(compiler, &filter, (ulna_packed_form){family->name},
                         (ulna_packing){.make = pack_filter, .context = &packer}, &packed);
    *panels = packed;
    return status;
}
