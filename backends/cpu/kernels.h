/* The interface between the drivers and the microkernels of one instruction set. A microkernel computes a
 * slice of a layer: it never allocates, locks or fails, and knows nothing of threads. It may read ULNA_SLACK
 * bytes past its inputs, and writes only its outputs. Strides and offsets are in bytes. Unless NDEBUG is
 * defined, the kernels check their arguments with asserts.
 *
 * A family is the descriptor of one kernel: its entry points, its tile and its format of packed weights.
 *
 * Kernels compute on signed 8-bit values. UINT8 becomes INT8 by flipping the top bit, which lowers the zero
 * point by 128. So each kernel that reads or writes bytes takes a `flip`, 0 or 0x80, to XOR them with.
 * A quantized result is measured in steps: a float in units of the output's scale, not yet rounded. */
#ifndef ULNA_CPU_KERNELS_H
#define ULNA_CPU_KERNELS_H

#include "engine/layers/binary.h"
#include "engine/layers/resize.h"
#include "engine/layers/unary.h"

enum {
    ULNA_FLIP = 0x80,
    ULNA_PAIR_LIMIT = 128,              /* 255 times this fits the 16-bit sums of VPMADDUBSW */
    ULNA_MAX_EXACT_SUM = (1 << 23) - 1, /* fits the fraction of a float */
    ULNA_MAX_I16_STEPS = 32000,         /* with a zero point added, this still fits an int16_t */
};

/* The last thing that a kernel does before it stores a result. Floats are clamped. Quantized values are
 * rounded, offset by the zero point, clamped and flipped. */
typedef struct {
    ulna_clamp clamp;
    ulna_target target;
    uint8_t flip;
} ulna_epilogue;

/* The quantization of an 8-bit input: real = scale * ((byte ^ flip) - zero_point). */
typedef struct {
    float scale;
    int32_t zero_point;
    uint8_t flip;
} ulna_byte_quant;

/* Indirect GEMM: rows of input times a panel, which is the packed weights of a few output columns.
 *
 * The reduction (K) axis is consumed in units: the `depth` values that the kernel multiplies at once. A row
 * of input is not contiguous, but a list of segments, each a whole number of units. So a convolution needs no
 * im2col: each filter tap is a segment at its own offset. A weight that does not fit a byte is split into a
 * sum, and a further segment reads the same input again for the remainder. */
typedef struct {
    int32_t tap, start; /* it begins at tap_offsets[tap] + start in each row */
    int32_t size;       /* in bytes: a positive number of whole units */
} ulna_segment;

typedef struct {
    const void *bias;    /* float or int32_t per column, aligned as such and padded to whole vectors */
    const float *scales; /* the requantization multiplier per column; NULL for floats */
    const void *weights; /* for each unit of each segment in turn: [column][the unit's values] */
    const ulna_segment *segments;
    size_t segment_count, columns; /* at least one of each */
    bool is_bounded;               /* whatever the input, sums and results stay within ULNA_MAX_EXACT_SUM and
                                      ULNA_MAX_I16_STEPS */
} ulna_panel;

enum { ULNA_MAX_PANEL_VECTORS = 6, ULNA_MAX_TILE_ROWS = 8 };

typedef struct {
    const ulna_panel *panel;
    const void *next_weights; /* the next call's weights, which this call prefetches */
    const uint8_t *input;
    const int32_t *row_offsets, *tap_offsets; /* into `input`, and from there into the row */
    size_t rows;                              /* at least one */
    uint8_t *output;
    size_t output_stride;
    const uint8_t *addend; /* floats laid out as the output and added before the clamp, or NULL */
    bool raw_sums;         /* store a quantized panel's int32_t sums, without the epilogue */
    const ulna_epilogue *epilogue;
} ulna_gemm_args;

/* The product of rows and a panel that are both quantized in blocks, with scales for each. It adds to the
 * floats in `output`, whose rows have whole vectors. */
typedef struct {
    const uint8_t *input;
    size_t rows, block_count, block_bytes; /* of a row's block, in the family's input type */
    const float
        *input_terms;       /* for each block of each row: its scale, and that times the sum of its values */
    const uint8_t *weights; /* as in a panel */
    /* For each block, `block_stride` apart: for each column its scale; then minus that times its zero point;
     * then the int32_t that its sum starts at. */
    const uint8_t *weight_terms;
    size_t block_stride, vectors;
    float *output;
} ulna_block_gemm_args;

typedef struct {
    const char *name;
    size_t lanes, max_vectors; /* a panel is 1 to max_vectors vectors of `lanes` columns */
    size_t tile_rows;          /* of the widest panel */
    size_t depth;              /* values in a unit */
    size_t input_size;         /* bytes of a value: with 2, bytes are converted beforehand */
    size_t weight_size;        /* with 1, a weight stays within -127..127 */
    uint8_t input_flip;        /* ULNA_FLIP when it takes unsigned input */
    bool small_pairs;          /* the sum of two neighbouring weights must stay within ULNA_PAIR_LIMIT */
    bool split_units;          /* a vector holds the first half of each column's unit, then the second */
    void (*run)(const ulna_gemm_args *args);
    void (*run_blocks)(const ulna_block_gemm_args *args); /* only a set's gemm_i8 has it */
    void (*convert)(const uint8_t *x, uint8_t *y, size_t count, uint8_t flip); /* bytes to 16 bits */
} ulna_gemm_family;

/* Depthwise convolution: one or two output rows, all channels. */
typedef struct {
    const uint8_t *const *input_rows;   /* all that the outputs need; a padding row holds real 0 */
    uint8_t *output_rows[2];            /* the second may be NULL */
    size_t input_stride, output_stride; /* from pixel to pixel */
    int32_t input_width, output_width;
    int32_t first_column;                    /* output 0 starts at that input column, which may be negative */
    int32_t height, width, stride, dilation; /* of the filter, for the general kernel */
    size_t channels;
    /* For each block of channels: biases, scales if quantized, then terms[block] sets of weights. There are
     * several sets where a weight does not fit a byte, and is stored as a sum of terms. The layout of a set
     * is [output row][filter column][group of input rows][channel][row of the group]. */
    const uint8_t *weights, *terms;
    uint8_t flip, padding; /* the input's flip, and its real 0 once flipped */
    bool is_bounded;       /* as in a panel */
    const ulna_epilogue *epilogue;
} ulna_depthwise_args;

typedef void ulna_depthwise_kernel(const ulna_depthwise_args *args);

typedef struct {
    const char *name;
    size_t block;       /* channels */
    size_t group;       /* input rows that one multiply takes; with 1, the output rows share their weights */
    bool split_groups;  /* they share them with this too, and a set ends in [row of the group][channel] */
    size_t weight_size; /* as for GEMM */
    uint8_t input_flip;
    ulna_depthwise_kernel
        *square[3][2]; /* [3x3, 5x5, 7x7][stride 1 and two output rows, stride 2 and one]; or NULL */
    ulna_depthwise_kernel *general; /* one output row */
} ulna_depthwise_family;

/* Winograd's input or output transform of one tile, all channels. The output tile is `size` pixels square,
 * and the input tile is all that it reads. A point is one element of the transformed tile. */
typedef struct {
    uint8_t *image;
    ptrdiff_t offset; /* of the tile's first pixel, which may lie outside */
    size_t row_stride, pixel_stride;
    uint8_t first_row, end_row, first_column, end_column; /* the part of the tile inside the image */
    uint8_t *points; /* whole vectors of channels for each transformed point */
    size_t point_stride, channels;
    ulna_byte_quant quant;
    /* For the output transform: */
    const void *bias; /* as in a panel */
    const float *scales;
    const uint8_t *addend;
    ulna_epilogue epilogue;
} ulna_winograd_args;

typedef struct {
    const char *name;
    int size, stride;
    int cost; /* of one multiply, relative to one in a direct convolution */
    void (*input)(const ulna_winograd_args *args), (*output)(const ulna_winograd_args *args);
} ulna_winograd_family;

/* Of a tile's input, and of its points. */
#define ULNA_WINOGRAD_SIDE(size, stride) (((size)-1) * (stride) + 3)
enum { ULNA_WINOGRAD_MAX_SIDE = ULNA_WINOGRAD_SIDE(4, 2) };

/* Pooling and reduction: a row of output pixels, each the sum, maximum or minimum of a window of `rows` by
 * `columns` input pixels. No count may be 0. The result is scaled by `multiplier` before the epilogue. */
typedef enum { ULNA_FOLD_SUM, ULNA_FOLD_MAX, ULNA_FOLD_MIN, ULNA_FOLD_COUNT } ulna_fold;

typedef struct {
    const uint8_t *input;
    size_t rows, row_stride, columns, column_stride, channels;
    uint8_t *output;
    float multiplier;
    const ulna_byte_quant *quant;
    const ulna_epilogue *epilogue;
    size_t pixels, pixel_step; /* how many outputs, and the stride between their windows */
} ulna_fold_args;

/* Turns a panel of narrow weights into a float GEMM's. Each block is a scale for each column, a zero point
 * for each, and then `block_bytes` rows of a byte for each, with the earlier weight in the lower bits. */
typedef struct {
    const uint8_t *blocks;
    size_t block_count, block_bytes;
    size_t width; /* whole vectors of columns */
    int bits;     /* 2, 4 or 8 */
    float *weights;
} ulna_widen_args;

/* Kernels over `count` floats, where the output may be one of the inputs. */
typedef void ulna_unary_kernel(const void *x, void *y, size_t count, const ulna_unary_params *params);
typedef void ulna_binary_kernel(const void *a, const void *b, void *y, size_t count, ulna_clamp clamp);

typedef struct {
    ulna_unary_kernel *unary[ULNA_UNARY_NOT]; /* NULL where there is none */
    ulna_binary_kernel *binary[ULNA_BINARY_POW];
    /* (sums - offsets * zero_point) * (scales * scale) + bias, where the bias may be NULL. */
    void (*dequantize_sums)(const int32_t *sums, const int32_t *offsets, const float *scales,
                            const float *bias, float *y, size_t count, uint8_t zero_point, float scale);
    void (*widen)(const ulna_widen_args *args);
    /* Makes `count` signed bytes of each field of `count` bytes in turn, the lowest first, less half its
     * range. */
    void (*unpack)(const uint8_t *x, uint8_t *y, size_t count, int bits);
    void (*dequantize)(const uint8_t *x, float *y, size_t count, const ulna_byte_quant *quant);
    void (*quantize)(const float *x, uint8_t *y, size_t count, float divisor, const ulna_epilogue *epilogue);
    void (*requantize)(const float *x, uint8_t *y, size_t count, float multiplier,
                       const ulna_epilogue *epilogue);
    void (*add_quantized)(const uint8_t *a, const uint8_t *b, uint8_t *y, size_t count,
                          const ulna_byte_quant quants[2], float multiplier, const ulna_epilogue *epilogue);
    void (*look_up)(const uint8_t *x, uint8_t *y, size_t count, const uint8_t table[256]);
    void (*flip)(const uint8_t *x, uint8_t *y, size_t count, uint8_t flip);
    void (*blend)(const float *p, const float *q, float *y, size_t count, float weight);
    void (*every_other)(const float *x, float *y, size_t count); /* y[i] = x[2 * i], not in place */
} ulna_element_kernels;

/* With s = x * scale + bias, each row of x becomes exp(s - its largest s). Strides are in floats. */
typedef struct {
    float *x;
    size_t rows, length, stride; /* the stride is whole vectors, whose padding is overwritten */
    const float *bias;           /* may be NULL */
    size_t bias_stride;
    float scale;
    float *sums; /* of each row */
} ulna_exponential_args;

typedef void ulna_transpose_kernel(const uint8_t *x, size_t x_stride, uint8_t *y, size_t y_stride,
                                   size_t rows, size_t columns);

typedef struct {
    void (*fold[2][ULNA_FOLD_COUNT])(const ulna_fold_args *args); /* [float, quantized] */
    float (*fold_row[ULNA_FOLD_COUNT])(const float *x, size_t count);
    ulna_clamp (*range)(const float *x, size_t count); /* widened to hold 0; NaN if any is */
    void (*softmax)(const float *x, float *y, size_t rows, size_t length, float beta);
    /* The same down each of `columns` columns, whose rows are `stride` floats apart; or its logarithm. */
    void (*softmax_columns)(const float *x, float *y, size_t rows, size_t stride, size_t columns, float beta,
                            bool log);
    void (*log_softmax)(const float *x, float *y, size_t length, float beta);
    void (*exponentials)(const ulna_exponential_args *args);
    void (*divide_rows)(float *x, size_t rows, size_t length, size_t stride, const float *divisors);
    /* `scale` and `offset` hold `length` values, or are NULL. */
    void (*normalize)(const float *x, float *y, size_t rows, size_t length, const float *scale,
                      const float *offset, float epsilon);
    /* Divides each block of whole vectors by its scale, which is its largest magnitude / 127, and rounds.
     * `terms` gets ulna_block_gemm_args' two for each. */
    void (*round_blocks)(const float *x, float *steps, size_t blocks, size_t length, float *terms);
    /* For each of `channels`, the first of `rows` rows with the largest value times `sign`. */
    void (*arg_max)(const float *x, size_t rows, size_t channels, float sign, int32_t *best);
    /* Writes up to ULNA_SLACK bytes past its output. */
    void (*blend_pixels)(const float *x, float *y, const ulna_resize_tap *taps, size_t pixels,
                         size_t channels);
    /* y[column][row] = x[row][column], by the size of an element: 1, 2 or 4 bytes. */
    ulna_transpose_kernel *transpose[5];
    /* Copies rows of `bytes` that lie together to a stride, through a table of 256 unless that is NULL. */
    void (*spread)(const uint8_t *x, uint8_t *y, size_t y_stride, size_t rows, size_t bytes,
                   const uint8_t *table);
    /* Two or three planes to packed pixels: y[column][plane] = x[plane][column], for elements of those sizes.
     */
    void (*interleave)(const uint8_t *x, size_t x_stride, uint8_t *y, size_t planes, size_t columns,
                       size_t element_size);
    /* A radix-2 FFT in each lane, from `length` vectors of real samples to as many pairs of vectors, real and
     * imaginary. `length` is a power of two. `twiddles` holds exp(-2 pi i k / length) for k < length / 2. */
    void (*fourier)(const float *samples, float *points, size_t length, const float *twiddles);
} ulna_row_kernels;

/* In these, every float of the arguments above is FP16, biases too. Clamps must lie within its range or be
 * infinite. They set the CPU's overflow flag only when a result, or a part of a sum, does not fit. */
typedef struct {
    const ulna_gemm_family *gemm;
    const ulna_depthwise_family *depthwise;
    const ulna_winograd_family *winograd;     /* only for whole vectors of channels */
    ulna_unary_kernel *unary[ULNA_UNARY_NOT]; /* NULL where there is none */
    ulna_binary_kernel *binary[ULNA_BINARY_POW];
    void (*fold[ULNA_FOLD_COUNT])(const ulna_fold_args *args);
    /* Pads `y` with zeros to a whole vector of halves. */
    void (*widen)(const void *x, float *y, size_t count);
    void (*narrow)(const float *x, void *y, size_t count); /* `y` may be `x` */
} ulna_half_kernels;

typedef struct ulna_cpu_kernels {
    const char *name;
    const ulna_gemm_family *gemm_f32, *gemm_i8;
    const ulna_gemm_family *gemm_column; /* for floats with too few columns to fill a vector */
    const ulna_depthwise_family *depthwise_f32, *depthwise_i8;
    const ulna_gemm_family *gemm_pairs; /* faster than gemm_i8 where most pairs are small; may be NULL */
    const ulna_half_kernels *halves;    /* NULL without half-precision arithmetic */
    /* Arrays that end with a NULL name. winograd_i8 may be NULL. */
    const ulna_winograd_family *winograd_f32, *winograd_i8;
    const ulna_gemm_family *gemm_i16; /* for winograd_i8 */
    const ulna_element_kernels *elements;
    const ulna_row_kernels *rows;
    /* A set with half the lanes, for layers with too few channels to fill this one's; or NULL. */
    const struct ulna_cpu_kernels *narrower;
} ulna_cpu_kernels;

/* What the templates in micro/ define for a KERNELS prefix. */
#define ULNA_DECLARE_SHARED_KERNELS(prefix)                                \
    extern const ulna_gemm_family prefix##_gemm_f32, prefix##_gemm_column; \
    extern const ulna_depthwise_family prefix##_depthwise_f32;             \
    extern const ulna_winograd_family prefix##_winograd_f32[];             \
    extern const ulna_element_kernels prefix##_elements;                   \
    extern const ulna_row_kernels prefix##_rows

#define ULNA_FLOAT_KERNELS(prefix)                                        \
    .gemm_f32 = &prefix##_gemm_f32, .gemm_column = &prefix##_gemm_column, \
    .depthwise_f32 = &prefix##_depthwise_f32, .winograd_f32 = prefix##_winograd_f32

#define ULNA_SHARED_KERNELS(prefix) \
    ULNA_FLOAT_KERNELS(prefix), .elements = &prefix##_elements, .rows = &prefix##_rows

/* The sets that this CPU runs, the best first, ending with NULL. Each architecture's folder defines both. */
extern const char ulna_cpu_backend_name[];
enum { ULNA_MAX_KERNEL_SETS = 4 };
void ulna_cpu_detect(const ulna_cpu_kernels *sets[ULNA_MAX_KERNEL_SETS + 1]);

#endif
