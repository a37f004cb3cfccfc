/* Unary and binary layers. Both run over the output in chunks; an operand that broadcasts is first expanded
 * in scratch, so the kernels only ever see operands of equal length. */
#include <string.h>

#include "backends/cpu/map.h"
#include "engine/graph/strided.h"

enum { CHUNK = 1024, LINE = 64, PIECE = 32, BROADCAST_BYTES = CHUNK * sizeof(float) + LINE };

typedef struct {
    ulna_work work;
    const ulna_tensor *input, *output;
    ulna_map map;
} map_state;

/* Items start on whole cache lines. */
static size_t item_start(size_t count, size_t step, size_t item, size_t items)
{
    return ULNA_MIN(ulna_split_start(ulna_divide_up(count, step), item, items) * step, count);
}

static void run_map(const ulna_work *work, const ulna_frame *frame, size_t item, void *scratch)
{
    (void)scratch;
    const map_state *m = (const map_state *)work;
    const size_t count = ulna_tensor_count(m->output), first = item_start(count, LINE, item, work->items);
    ulna_map_apply(&m->map, (const uint8_t *)ulna_data(frame, m->input) + first * ulna_element_size(m->input),
                   (uint8_t *)ulna_data(frame, m->output) + first * ulna_element_size(m->output),
                   item_start(count, LINE, item + 1, work->items) - first);
}

static size_t items_of(const ulna_compiler *compiler, const ulna_tensor *output)
{
    return ulna_cpu_items(
        compiler, 4.0 * (double)ulna_tensor_count(output) / (double)compiler->kernels->gemm_f32->lanes,
        SIZE_MAX);
}

/* Of a binary layer, the one that is not constant. */
static const ulna_tensor *mapped_input(const ulna_layer *layer)
{
    const bool first_is_constant = layer->op == &ulna_op_binary && layer->inputs[0]->data;
    return first_is_constant ? layer->inputs[1] : layer->inputs[0];
}

static ulna_status compile_map(const ulna_compiler *compiler)
{
    static const char *const names[] = {[ULNA_MAP_FUNCTION] = "function_f32",
                                        [ULNA_MAP_TABLE] = "table_i8",
                                        [ULNA_MAP_FLIP] = "flip_i8",
                                        [ULNA_MAP_QUANTIZE] = "quantize",
                                        [ULNA_MAP_DEQUANTIZE] = "dequantize"};
    map_state m = {.input = mapped_input(compiler->layers[0])};
    const size_t end = ulna_map_fuse(compiler, 0, m.input, false, &m.map);
    m.output = compiler->layers[end - 1]->outputs[0];
    m.work = (ulna_work){.items = items_of(compiler, m.output), .run_item = run_map};
    ulna_step *step = ulna_cpu_step(compiler, end, names[m.map.kind], &m, sizeof m);
    if (!step)
        return ULNA_NO_MEMORY;
    step->in_place = true;
    return ULNA_OK;
}

static const char *declines_map(const ulna_cpu_kernels *kernels, const ulna_layer *layer)
{
    ulna_map map;
    return ulna_map_of(kernels, layer, &map) ? NULL : "there is no kernel for this function and these types";
}

const ulna_driver ulna_unary_driver = {.declines = declines_map, .compile = compile_map};

typedef struct {
    const ulna_tensor *tensor;
    ulna_strided broadcast; /* to the output's shape, simplified */
    size_t period;          /* its values repeat after so many of the output's */
} operand;

typedef struct {
    ulna_work work;
    operand operands[2];
    const ulna_tensor *output;
    ulna_cpu_binary binary;
    ulna_map activation;
    size_t chunk;
} binary_state;

/* In whole pieces, which the compiler makes vector stores: runs are often too short to be worth a call. It
 * may read and write a piece past the end. */
static void broadcast_run(uint8_t *to, const uint8_t *from, size_t count, size_t size, bool repeats)
{
    uint32_t word = *from * 0x01010101U;
    if (size == sizeof word)
        memcpy(&word, from, sizeof word);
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

static void run_binary(const ulna_work *work, const ulna_frame *frame, size_t item, void *scratch)
{
    const binary_state *c = (const binary_state *)work;
    const size_t count = ulna_tensor_count(c->output), size = ulna_element_size(c->output),
                 end = item_start(count, c->chunk, item + 1, work->items);
    const uint8_t *values[2] = {NULL, NULL};
    for (size_t first = item_start(count, c->chunk, item, work->items); first < end; first += c->chunk) {
        const size_t part = ULNA_MIN(c->chunk, end - first);
        for (size_t i = 0; i < 2; i++)
            if (!values[i] || c->chunk % c->operands[i].period)
                values[i] = values_of(&c->operands[i], ulna_data(frame, c->operands[i].tensor), first, part,
                                      (uint8_t *)scratch + i * BROADCAST_BYTES);
        uint8_t *output = (uint8_t *)ulna_data(frame, c->output) + first * size;
        ulna_cpu_binary_apply(&c->binary, values[0], values[1], output, part);
        ulna_map_apply(&c->activation, output, output, part);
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

static ulna_status compile_binary(const ulna_compiler *compiler)
{
    const ulna_layer *layer = compiler->layers[0];
    binary_state c = {.output = layer->outputs[0], .chunk = CHUNK};
    if (ulna_map_fuse(compiler, 0, mapped_input(layer), false, &c.activation))
        return compile_map(compiler);
    ulna_cpu_binary_of(compiler->kernels, layer, &c.binary);
    for (size_t i = 0; i < 2; i++) {
        c.operands[i] = operand_of(layer->inputs[i], &c.output->shape);
        /* An operand that fits a chunk a whole number of times is expanded only once. */
        const size_t period = c.operands[i].period, step = period * LINE <= CHUNK ? period * LINE : period;
        if (period > 1 && period <= CHUNK && period < ulna_tensor_count(c.output))
            c.chunk = CHUNK / step * step;
    }
    const size_t end = ulna_map_fuse(compiler, 1, c.output, true, &c.activation);
    c.output = compiler->layers[end - 1]->outputs[0];
    c.work = (ulna_work){.items = items_of(compiler, c.output), .run_item = run_binary};
    const char *unquantized_name = ulna_is_f32(layer->outputs[0]) ? "binary_f32" : "binary_i32";
    ulna_step *step =
        ulna_cpu_step(compiler, end, c.binary.quantized ? "binary_i8" : unquantized_name, &c, sizeof c);
    if (!step)
        return ULNA_NO_MEMORY;
    step->thread_scratch = 2 * (size_t)BROADCAST_BYTES;
    step->in_place = true;
    return ULNA_OK;
}

static const char *declines_binary(const ulna_cpu_kernels *kernels, const ulna_layer *layer)
{
    ulna_cpu_binary binary;
    return ulna_cpu_binary_of(kernels, layer, &binary);
}

const ulna_driver ulna_binary_driver = {.declines = declines_binary, .compile = compile_binary};
