/* Depth-first fusion. The tensors on both sides of a depthwise convolution are a MobileNet's largest, as
 * those of the first layers are a YOLO's, and here they exist only as a few rows in cache. For each band of
 * output rows, `expand` fills a ring buffer of rows, the middle convolution turns those into the band, and
 * `project` consumes it.
 *
 * Neighbouring bands share input rows. A thread that goes on to the next band finds them in its ring; one
 * that starts elsewhere computes them again. */
#include "backends/cpu/block.h"

#include "backends/cpu/depthwise.h"
#include "backends/cpu/gemm_conv.h"
#include "backends/cpu/post_ops.h"
#include "backends/cpu/winograd.h"
#include "engine/layers/convolution.h"

enum {
    /* A band fits the first-level cache, unless that leaves the GEMM too few rows. */
    BAND_BYTES = 32 << 10,
    BAND_PIXELS = 96,
    FUSED_WEIGHTS = 128 << 10,
    /* Between dense convolutions, a smaller tensor stays in cache anyway. A lower one has too few bands. */
    MIN_DENSE_BYTES = 192 << 10,
    MIN_DENSE_ROWS = 32,
};

typedef struct {
    ulna_work work;
    const ulna_tensor *input;
    bool expands, is_dense, projects;
    ulna_gemm_conv expand, dense, project;
    ulna_depthwise depthwise;
    ulna_window_axis y; /* of the middle convolution */
    size_t middle_row_values;
    ulna_post_ops expand_post_ops, middle_post_ops, post_ops; /* the last are those of the last stage */
    size_t bands, band_rows, ring_rows;
    size_t ring_at, band_at, staging_at; /* in a thread's scratch */
} block;

/* At the start of a thread's scratch. */
typedef struct {
    size_t next_item, next_row;
} ring_state;

static size_t row_bytes(const ulna_tensor *image)
{
    return ulna_dim(image, 2) * ulna_dim(image, 3) * ulna_element_size(image);
}

static void fill_ring(const block *b, const ulna_frame *frame, size_t item, size_t first, size_t end,
                      uint8_t *scratch)
{
    const ulna_window_axis *y = &b->y;
    const int64_t top = (int64_t)first * y->stride - y->before,
                  bottom = (int64_t)(end - 1) * y->stride - y->before + ulna_window_reach(y);
    ring_state *ring = (ring_state *)scratch;
    size_t row = (size_t)ULNA_MAX(top, 0);
    if (first && ring->next_item == item)
        row = ULNA_MAX(row, ring->next_row);
    for (size_t rows; (int64_t)row < ULNA_MIN(bottom, y->input); row += rows) {
        const size_t slot = row % b->ring_rows, wanted = (size_t)ULNA_MIN(bottom, y->input) - row;
        rows = ULNA_MIN(ULNA_MIN(wanted, b->ring_rows - slot), b->expand.band_rows);
        const ulna_band band = {.input =
                                    ulna_gemm_conv_stage_image(&b->expand, frame, b->input, item / b->bands,
                                                               row, row + rows, scratch + b->staging_at),
                                .rows = rows,
                                .output = scratch + b->ring_at + slot * b->expand.row_stride};
        ulna_gemm_conv_run_panels(&b->expand, &band, 0, b->expand.panels->count);
        ulna_post_ops_apply(&b->expand_post_ops, band.output, NULL,
                            rows * b->expand.row_stride / b->expand.output_size);
    }
    *ring = (ring_state){item + 1, row};
}

/* Of a stage that goes by GEMM, for rows `first` to `end` of its output. */
static void multiply(const ulna_gemm_conv *conv, const uint8_t *input, size_t first, size_t end,
                     uint8_t *output, const uint8_t *addend, uint8_t *staging)
{
    const ulna_band band = {ulna_gemm_conv_stage_input(conv, input, first, end, staging), end - first, output,
                            addend};
    ulna_gemm_conv_run_panels(conv, &band, 0, conv->panels->count);
}

static void run_band(const ulna_work *work, const ulna_frame *frame, size_t item, void *memory)
{
    const block *b = (const block *)work;
    const size_t height = (size_t)b->y.output, image = item / b->bands;
    const size_t first = item % b->bands * b->band_rows, end = ULNA_MIN(first + b->band_rows, height),
                 rows = end - first;
    const size_t at = (image * height + first) * row_bytes(b->post_ops.output);
    const uint8_t *input = b->expands ? (const uint8_t *)memory + b->ring_at
                                      : (const uint8_t *)ulna_data(frame, b->input) +
                                            image * ulna_dim(b->input, 1) * row_bytes(b->input);
    const uint8_t *addend =
        b->post_ops.addend ? (const uint8_t *)ulna_data(frame, b->post_ops.addend) + at : NULL;
    const uint8_t *kernel_addend = b->post_ops.kernel_adds ? addend : NULL;
    uint8_t *scratch = memory, *output = (uint8_t *)ulna_data(frame, b->post_ops.output) + at;
    uint8_t *middle = b->projects ? scratch + b->band_at : output;
    if (b->expands)
        fill_ring(b, frame, item, first, end, scratch);
    if (b->is_dense)
        multiply(&b->dense, input, first, end, middle, b->projects ? NULL : kernel_addend,
                 scratch + b->staging_at);
    else
        ulna_depthwise_rows(&b->depthwise, input, b->ring_rows, first, end, middle);
    if (b->projects) {
        ulna_post_ops_apply(&b->middle_post_ops, middle, NULL, rows * b->middle_row_values);
        multiply(&b->project, middle, 0, rows, output, kernel_addend, scratch + b->staging_at);
    }
    ulna_post_ops_apply(&b->post_ops, output, addend,
                        rows * row_bytes(b->post_ops.output) / b->post_ops.element_size);
}

/* Each band reads all the weights, so they must stay in cache. */
static bool may_fuse(const ulna_compiler *compiler, const ulna_layer *layer)
{
    const size_t weight_size = ulna_usual_gemm_family(compiler->kernels, layer->inputs[0])->weight_size;
    return layer->op == &ulna_op_convolution2d && layer->outputs[0]->type != ULNA_INT32 &&
           ulna_tensor_count(layer->inputs[1]) <= FUSED_WEIGHTS / weight_size;
}

/* The layer that alone reads what the convolution at `index` and its activation give, or NULL. */
static const ulna_layer *next_after(const ulna_compiler *compiler, size_t index, size_t *next_index)
{
    *next_index = ulna_post_ops_of(compiler, index, false).end;
    return ulna_cpu_sole_consumer(compiler, *next_index);
}

static bool expands_for_depthwise(const ulna_compiler *compiler, size_t index)
{
    const ulna_layer *next = next_after(compiler, index, &index);
    return next && ulna_is_plain_depthwise(next);
}

/* A dense block gains less than Winograd's method or a depthwise block, and takes no layer from them. */
static bool may_join_dense_block(const ulna_compiler *compiler, size_t index)
{
    const ulna_layer *layer = compiler->layers[index];
    ulna_compiler from_there = *compiler;
    from_there.layers += index;
    from_there.count -= index;
    return may_fuse(compiler, layer) && ulna_tensor_bytes(layer->inputs[0]) >= MIN_DENSE_BYTES &&
           ulna_dim(layer->outputs[0], 1) >= MIN_DENSE_ROWS && !expands_for_depthwise(compiler, index) &&
           !ulna_winograd_family_of(&from_there);
}

bool ulna_starts_block(const ulna_compiler *compiler)
{
    const ulna_layer *first = compiler->layers[0];
    if (!may_fuse(compiler, first))
        return ulna_is_plain_depthwise(first);
    size_t index;
    const ulna_layer *next = next_after(compiler, 0, &index);
    return next && (ulna_is_plain_depthwise(next) || may_join_dense_block(compiler, index));
}

static size_t most_depthwise_rows(const ulna_depthwise *depthwise)
{
    const size_t width = (size_t)depthwise->x.output;
    const size_t bytes = ((size_t)depthwise->x.input * (size_t)ULNA_MIN(depthwise->y.stride, 4) + width) *
                         depthwise->pixel_bytes;
    return ULNA_MAX(BAND_BYTES / bytes, ulna_divide_up(BAND_PIXELS, width));
}

/* A band's rows are a multiple of `step`. */
static void choose_bands(const ulna_compiler *compiler, block *b, double instructions, size_t max_rows,
                         size_t step)
{
    const size_t height = (size_t)b->y.output, images = ulna_dim(b->input, 0);
    const size_t items = ulna_cpu_items(compiler, instructions, images * height);
    size_t bands = ulna_divide_up(height, max_rows);
    if (items > 1 && bands * images < items)
        bands = ulna_round_up(bands, ulna_divide_up(ULNA_MIN(items, compiler->builder->threads), images));
    b->band_rows = ULNA_MIN(ulna_round_up(ulna_divide_up(height, bands), step), height);
    b->bands = ulna_divide_up(height, b->band_rows);
    b->work = (ulna_work){.items = images * b->bands,
                          .run_item = run_band,
                          .on_one_thread = items == 1,
                          .cleared_scratch = sizeof(ring_state)};

    const size_t touched = (b->band_rows - 1) * (size_t)b->y.stride + (size_t)ulna_window_reach(&b->y);
    b->ring_rows = b->expands ? ULNA_MIN(touched, (size_t)b->y.input) : (size_t)b->y.input;
}

/* These two choose the bands too. `instructions` are those of the other stages. */
static ulna_status prepare_depthwise(const ulna_compiler *compiler, const ulna_layer *layer,
                                     double instructions, block *b)
{
    const ulna_depthwise_family *family = ulna_depthwise_family_of(compiler->kernels, layer->inputs[0]);
    ULNA_TRY(ulna_depthwise_prepare(compiler, layer,
                                    b->expands ? family->input_flip : ulna_byte_quant_of(b->input).flip,
                                    b->middle_post_ops.epilogue, &b->depthwise));
    instructions += ((double)layer->op->macs(layer) + 4.0 * (double)ulna_tensor_count(layer->outputs[0])) /
                    (double)family->block;
    choose_bands(compiler, b, instructions, most_depthwise_rows(&b->depthwise), b->depthwise.band_step);
    return ULNA_OK;
}

static ulna_status prepare_dense(const ulna_compiler *compiler, const ulna_layer *layer, double instructions,
                                 block *b)
{
    const ulna_filter filter = ulna_filter_of(compiler, layer);
    b->dense =
        ulna_gemm_conv_init(&filter, b->y, ulna_convolution_axis(layer, 1), b->middle_post_ops.epilogue);
    choose_bands(compiler, b, instructions + ulna_gemm_conv_instructions(compiler->kernels, layer),
                 ulna_gemm_conv_band_rows(compiler->kernels, &filter, &b->dense), 1);
    b->dense.band_rows = b->band_rows;
    b->dense.ring_rows = b->ring_rows;
    b->dense.input_flip = ulna_gemm_family_of(compiler->kernels, &filter)->input_flip;
    return ulna_gemm_conv_prepare(compiler, &filter, &b->dense);
}

static ulna_status prepare_expand(const ulna_compiler *compiler, const ulna_layer *layer, block *b)
{
    const ulna_filter filter = ulna_filter_of(compiler, layer);
    b->expand = ulna_gemm_conv_init(&filter, ulna_convolution_axis(layer, 0), ulna_convolution_axis(layer, 1),
                                    b->expand_post_ops.epilogue);
    b->expand.band_rows = ulna_gemm_conv_band_rows(compiler->kernels, &filter, &b->expand);
    if (ulna_is_1x1(layer) || b->expand.band_rows > b->ring_rows)
        b->expand.band_rows = b->ring_rows;
    ULNA_TRY(ulna_feed_prepare(compiler, &b->expand.feed));
    return ulna_gemm_conv_prepare(compiler, &filter, &b->expand);
}

static ulna_status prepare_project(const ulna_compiler *compiler, const ulna_layer *layer, block *b)
{
    const ulna_filter filter = ulna_filter_of(compiler, layer);
    b->project = ulna_gemm_conv_init(&filter, ulna_pointwise_axis(b->band_rows),
                                     ulna_convolution_axis(layer, 1), b->post_ops.epilogue);
    b->project.band_rows = b->band_rows;
    b->project.input_flip = ulna_gemm_family_of(compiler->kernels, &filter)->input_flip;
    return ulna_gemm_conv_prepare(compiler, &filter, &b->project);
}

/* Between the stages, bytes are stored as the next kernel takes them. */
static uint8_t flip_taken_by(const ulna_compiler *compiler, const ulna_layer *layer)
{
    if (ulna_is_plain_depthwise(layer))
        return ulna_depthwise_family_of(compiler->kernels, layer->inputs[0])->input_flip;
    const ulna_filter filter = ulna_filter_of(compiler, layer);
    return ulna_gemm_family_of(compiler->kernels, &filter)->input_flip;
}

/* The first and the last are NULL when absent. */
typedef struct {
    const ulna_layer *expand, *middle, *project;
} stages;

/* Sets what the block's stages are, and what follows each. */
static stages choose_stages(const ulna_compiler *compiler, block *b)
{
    b->expands = !ulna_is_plain_depthwise(compiler->layers[0]);
    if (b->expands)
        b->expand_post_ops = ulna_post_ops_of(compiler, 0, false);
    const size_t middle_index = b->expand_post_ops.end;
    size_t last_index;
    const ulna_layer *middle = compiler->layers[middle_index],
                     *last = next_after(compiler, middle_index, &last_index);
    b->is_dense = !ulna_is_plain_depthwise(middle);
    const bool projects = last && may_fuse(compiler, last) && ulna_is_1x1(last) &&
                          (!b->is_dense || may_join_dense_block(compiler, last_index));
    b->projects = projects;
    b->middle_post_ops = ulna_post_ops_of(compiler, middle_index, b->is_dense && !b->projects);
    b->post_ops = b->projects ? ulna_post_ops_of(compiler, last_index, true) : b->middle_post_ops;
    if (b->expands)
        ulna_post_ops_set_flip(&b->expand_post_ops, flip_taken_by(compiler, middle));
    if (projects)
        ulna_post_ops_set_flip(&b->middle_post_ops, flip_taken_by(compiler, last));
    return (stages){b->expands ? compiler->layers[0] : NULL, middle, b->projects ? last : NULL};
}

static ulna_status add_step(const ulna_compiler *compiler, const block *b, const stages *of)
{
    const char *name = b->is_dense ? b->dense.family->name : b->depthwise.family->name;
    ulna_step *step = ulna_cpu_step(compiler, b->post_ops.end, name, b, sizeof *b);
    if (!step)
        return ULNA_NO_MEMORY;
    step->thread_scratch =
        b->staging_at + ULNA_MAX(ULNA_MAX(b->expand.scratch, b->dense.scratch), b->project.scratch);
    ulna_forget_filter(step, of->middle);
    ulna_post_ops_allow_overwrite(&b->post_ops, step);
    if (of->expand)
        ulna_forget_filter(step, of->expand);
    if (of->project)
        ulna_forget_filter(step, of->project);
    if (of->expand || of->project)
        step->kernel = ulna_region_print(compiler->builder->region, "%s+%s", name,
                                         (of->project ? b->project : b->expand).family->name);
    return step->kernel ? ULNA_OK : ulna_no_memory(compiler->err);
}

ulna_status ulna_compile_block(const ulna_compiler *compiler)
{
    block b = {.input = compiler->layers[0]->inputs[0]};
    const stages of = choose_stages(compiler, &b);
    const ulna_tensor *between = of.middle->outputs[0];
    b.y = ulna_convolution_axis(of.middle, 0);
    b.middle_row_values = row_bytes(between) / ulna_element_size(between);
    const double instructions = (of.expand ? ulna_gemm_conv_instructions(compiler->kernels, of.expand) : 0) +
                                (of.project ? ulna_gemm_conv_instructions(compiler->kernels, of.project) : 0);
    ULNA_TRY((b.is_dense ? prepare_dense : prepare_depthwise)(compiler, of.middle, instructions, &b));
    if (of.expand)
        ULNA_TRY(prepare_expand(compiler, of.expand, &b));
    if (of.project)
        ULNA_TRY(prepare_project(compiler, of.project, &b));
    b.ring_at = ULNA_ALIGNMENT;
    b.band_at = b.ring_at + ulna_round_up(b.expands ? b.ring_rows * b.expand.row_stride : 0, ULNA_ALIGNMENT);
    b.staging_at =
        b.band_at + ulna_round_up(b.projects ? b.band_rows * row_bytes(between) : 0, ULNA_ALIGNMENT);
    return add_step(compiler, &b, &of);
}
