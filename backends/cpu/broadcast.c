/* Elementwise layers of several inputs. They run over the output in chunks. An operand that broadcasts is
 * first expanded in scratch, so the kernels only ever see operands of equal length. */
#include <string.h>

#include "backends/cpu/map.h"
#include "engine/graph/strided.h"

enum {
    MAX_OPERANDS = 4,
    CHUNK = 1024,
    LINE = 64,
    PIECE = 32,
    BROADCAST_BYTES = CHUNK * sizeof(int64_t) + LINE
};

typedef struct {
    const ulna_tensor *tensor;
    ulna_strided broadcast; /* to the output's shape, simplified */
    size_t period;          /* its values repeat after so many of the output's */
} operand;

typedef struct elementwise {
    ulna_work work;
    operand operands[MAX_OPERANDS];
    size_t operand_count, chunk;
    const ulna_tensor *output;
    /* The values of an absent operand are NULL. */
    void (*apply)(const struct elementwise *e, const void *const *values, void *y, size_t count);
    const ulna_element_kernels *kernels;
    ulna_cpu_binary binary;
    ulna_typed_select *select;
    ulna_map activation;
} elementwise;

static uint64_t repeated(const uint8_t *element, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, element, sizeof word);
    for (size_t bits = 8 * size; bits < 64; bits *= 2)
        word = (word & ((UINT64_C(1) << bits) - 1)) | word << bits;
    return word;
}

/* In whole pieces, which the compiler makes vector stores: runs are often too short to be worth a call. It
 * may read and write a piece past the end. */
static void broadcast_run(uint8_t *to, const uint8_t *from, size_t count, size_t size, bool repeats)
{
    const uint64_t word = repeats ? repeated(from, size) : 0;
    for (size_t at = 0; at < count * size; at += PIECE) {
        if (repeats)
            for (size_t i = 0; i < PIECE; i += sizeof word)
                memcpy(to + at + i, &word, sizeof word);
        else
            memcpy(to + at, from + at, PIECE);
    }
}

/* The operand's values for `count` outputs from `first` on: in its own memory if they are a run there. */
static const uint8_t *values_of(const operand *input, const uint8_t *data, size_t first, size_t count,
                                uint8_t *broadcast)
{
    const ulna_strided *copy = &input->broadcast;
    const ulna_stride *inner = &copy->axes[copy->rank - 1];
    const size_t size = copy->element_size;
    size_t index[ULNA_MAX_RANK], at = 0;
    for (int axis = copy->rank - 1; axis >= 0; axis--) {
        index[axis] = first % copy->axes[axis].count;
        first /= copy->axes[axis].count;
        if (axis < copy->rank - 1)
            at += index[axis] * (size_t)copy->axes[axis].from;
    }
    for (size_t done = 0, start = index[copy->rank - 1], run; done < count; done += run, start = 0) {
        const uint8_t *from = data + (at + start * (size_t)inner->from) * size;
        run = ULNA_MIN(inner->count - start, count - done);
        if (inner->from && run == count)
            return from;
        broadcast_run(broadcast + done * size, from, run, size, !inner->from);
        /* Advance the outer indices, carrying as an odometer does. */
        for (int axis = copy->rank - 2; axis >= 0; axis--) {
            at += (size_t)copy->axes[axis].from;
            index[axis]++;
            if (index[axis] < copy->axes[axis].count)
                break;
            at -= copy->axes[axis].count * (size_t)copy->axes[axis].from;
            index[axis] = 0;
        }
    }
    return broadcast;
}

static void run_chunks(const ulna_work *work, const ulna_frame *frame, size_t item, void *scratch)
{
    const elementwise *e = (const elementwise *)work;
    const size_t count = ulna_tensor_count(e->output), size = ulna_element_size(e->output),
                 end = ulna_chunk_start(count, e->chunk, item + 1, work->items);
    const void *values[MAX_OPERANDS] = {NULL};
    for (size_t first = ulna_chunk_start(count, e->chunk, item, work->items); first < end;
         first += e->chunk) {
        const size_t part = ULNA_MIN(e->chunk, end - first);
        for (size_t i = 0; i < e->operand_count; i++)
            if (!values[i] || e->chunk % e->operands[i].period)
                values[i] = values_of(&e->operands[i], ulna_data(frame, e->operands[i].tensor), first, part,
                                      (uint8_t *)scratch + i * BROADCAST_BYTES);
        uint8_t *output = (uint8_t *)ulna_data(frame, e->output) + first * size;
        e->apply(e, values, output, part);
        ulna_map_apply(&e->activation, output, output, part);
    }
}

static operand operand_of(const ulna_tensor *tensor, const ulna_shape *shape)
{
    ptrdiff_t from[ULNA_MAX_RANK], to[ULNA_MAX_RANK];
    ulna_broadcast_strides(&tensor->shape, shape, from);
    ulna_dense_strides(shape, to);
    ulna_strided broadcast = {.element_size = ulna_element_size(tensor), .rank = shape->rank};
    size_t period = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        broadcast.axes[axis] = (ulna_stride){(size_t)shape->dims[axis], from[axis], to[axis]};
        if (from[axis] && shape->dims[axis] > 1)
            period = ulna_shape_span(shape, axis, shape->rank);
    }
    return (operand){tensor, ulna_strided_simplify(&broadcast), period};
}

/* An operand that fits a chunk a whole number of times is expanded only once, and one that whole chunks make
 * up is not expanded at all. */
static size_t chunk_for(size_t period, size_t otherwise)
{
    if (period > CHUNK) {
        const size_t chunks = ulna_divide_up(period, CHUNK);
        return period % chunks ? otherwise : period / chunks;
    }
    const size_t step = period * LINE <= CHUNK ? period * LINE : period;
    return period > 1 ? CHUNK / step * step : otherwise;
}

/* `e` has its `apply`, and what that reads. Only the last input may be absent. */
static ulna_status compile(const ulna_compiler *compiler, const char *kernel, elementwise *e)
{
    const ulna_layer *layer = compiler->layers[0];
    e->chunk = CHUNK;
    for (size_t i = 0; ulna_layer_input(layer, i); i++) {
        e->operands[e->operand_count++] = operand_of(layer->inputs[i], &layer->outputs[0]->shape);
        if (e->operands[i].period < ulna_tensor_count(layer->outputs[0]))
            e->chunk = chunk_for(e->operands[i].period, e->chunk);
    }
    const size_t end = ulna_map_fuse(compiler, 1, layer->outputs[0], true, &e->activation);
    e->output = compiler->layers[end - 1]->outputs[0];
    e->work = (ulna_work){.items = ulna_elementwise_items(compiler, e->output), .run_item = run_chunks};
    ulna_step *step = ulna_cpu_step(compiler, end, kernel, e, sizeof *e);
    if (!step)
        return ULNA_NO_MEMORY;
    step->thread_scratch = e->operand_count * BROADCAST_BYTES;
    step->in_place = true;
    return ULNA_OK;
}

static void apply_binary(const elementwise *e, const void *const *values, void *y, size_t count)
{
    ulna_cpu_binary_apply(&e->binary, values[0], values[1], y, count);
}

static ulna_status compile_binary(const ulna_compiler *compiler)
{
    elementwise e = {.apply = apply_binary};
    if (ulna_map_fuse(compiler, 0, ulna_mapped_input(compiler->layers[0]), false, &e.activation))
        return ulna_unary_driver.compile(compiler);
    ulna_cpu_binary_of(compiler->kernels, compiler->layers[0], &e.binary);
    return compile(compiler,
                   e.binary.typed ? "binary_typed"
                                  : ulna_name_by_type(compiler->layers[0]->outputs[0], "binary_f32",
                                                      "binary_f16", "binary_i8"),
                   &e);
}

static const char *declines_binary(const ulna_cpu_kernels *kernels, const ulna_layer *layer)
{
    ulna_cpu_binary binary;
    return ulna_cpu_binary_of(kernels, layer, &binary);
}

const ulna_driver ulna_binary_driver = {.declines = declines_binary, .compile = compile_binary};

static void apply_select(const elementwise *e, const void *const *values, void *y, size_t count)
{
    e->select(values[0], values[1], values[2], y, count);
}

static ulna_status compile_select(const ulna_compiler *compiler)
{
    return compile(
        compiler, "select",
        &(elementwise){.apply = apply_select, .select = ulna_typed_select_of(compiler->layers[0])});
}

static const char *declines_select(const ulna_cpu_kernels *kernels, const ulna_layer *layer)
{
    (void)kernels;
    return ulna_typed_select_of(layer) ? NULL : "it changes the quantization, or takes complex numbers";
}

const ulna_driver ulna_select_driver = {.declines = declines_select, .compile = compile_select};

static void apply_to_sums(const elementwise *e, const void *const *values, void *y, size_t count)
{
    e->kernels->dequantize_sums(values[0], values[1], values[2], values[3], y, count, 1, 1);
}

static ulna_status compile_sums(const ulna_compiler *compiler)
{
    return compile(compiler, "dequantize_sums",
                   &(elementwise){.apply = apply_to_sums, .kernels = compiler->kernels->elements});
}

const ulna_driver ulna_dequantize_sums_driver = {.compile = compile_sums};
