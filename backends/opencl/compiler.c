#include "backends/opencl/compiler.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/opencl/constants.h"
#include "backends/opencl/instance.h"
#include "backends/opencl/tuning.h"
#include "engine/graph/util.h"
#include "engine/layers/shape.h"
#include "engine/runtime/arena.h"

typedef struct ulna_cl_value {
    const ulna_tensor *shown; /* by a view within the run */
    ulna_cl_slot *slot;
    bool is_made_here;
} value;

static const ulna_tensor *owner_of(const ulna_cl_compiler *compiler, const ulna_tensor *tensor)
{
    const ulna_tensor *shown = compiler->values[tensor->id].shown;
    return shown ? shown : tensor;
}

static ulna_status survey(ulna_cl_compiler *compiler, ulna_error *err)
{
    for (size_t i = 0; i < compiler->count; i++) {
        const ulna_layer *layer = compiler->layers[i];
        for (size_t j = 0; j < layer->input_count + layer->output_count; j++) {
            const ulna_tensor *end =
                j < layer->input_count ? layer->inputs[j] : layer->outputs[j - layer->input_count];
            compiler->value_count = ULNA_MAX(compiler->value_count, end ? end->id + 1 : 0);
        }
    }
    compiler->values = calloc(compiler->value_count + 1, sizeof(value));
    if (!compiler->values)
        return ulna_no_memory(err);
    for (size_t i = 0; i < compiler->count; i++) {
        const ulna_layer *layer = compiler->layers[i];
        for (size_t j = 0; j < layer->output_count; j++)
            compiler->values[layer->outputs[j]->id] = (value){
                ulna_is_view(layer) ? owner_of(compiler, layer->inputs[0]) : NULL, .is_made_here = true};
    }
    return ULNA_OK;
}

/* For the launch that is being added. NULL when memory runs out. */
static const ulna_cl_slot *use_slot(ulna_cl_compiler *compiler, const ulna_tensor *owner)
{
    ulna_cl_segment *segment = compiler->segment;
    value *about = &compiler->values[owner->id];
    if (!about->slot) {
        about->slot = ulna_region_new(compiler->builder->region, ulna_cl_slot, 1);
        if (!about->slot)
            return NULL;
        *about->slot = (ulna_cl_slot){
            .tensor = owner,
            .kind = about->is_made_here ? ULNA_CL_INNER : ULNA_CL_UPLOADED,
            .index = segment->slot_count++,
            .bytes = ulna_tensor_count(owner) * ulna_cl_element_size(compiler->backend, owner->type),
            .first = segment->launch_count,
        };
        *compiler->slots_end = about->slot;
        compiler->slots_end = &about->slot->next;
    }
    about->slot->last = segment->launch_count;
    return about->slot;
}

static ulna_status bind_operands(ulna_cl_compiler *compiler, const ulna_cl_call *call, ulna_cl_launch *launch,
                                 ulna_error *err)
{
    for (size_t i = 0; i < ULNA_CL_MAX_BUFFERS; i++) {
        const ulna_tensor *tensor = call->operands[i].tensor,
                          *owner = tensor ? owner_of(compiler, tensor) : NULL;
        launch->buffers[i].constant = call->operands[i].constant;
        if (owner && owner->data) {
            ULNA_TRY(ulna_cl_constant_tensor(compiler->builder, owner, &launch->buffers[i].constant, err));
        } else if (owner) {
            launch->buffers[i].slot = use_slot(compiler, owner);
            if (!launch->buffers[i].slot)
                return ulna_no_memory(err);
        }
    }
    return ULNA_OK;
}

void ulna_cl_define(ulna_cl_call *call, const char *format, ...)
{
    char macro[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(macro, sizeof macro, format, arguments);
    va_end(arguments);
    const size_t length = strlen(call->options);
    snprintf(call->options + length, sizeof call->options - length, " -D%s", macro);
}

static const char *short_name(ulna_type stored)
{
    return stored == ULNA_FLOAT32   ? "f32"
           : stored == ULNA_FLOAT16 ? "f16"
           : stored == ULNA_INT8    ? "i8"
                                    : "raw";
}

static ulna_status find_program(ulna_cl_compiler *compiler, ulna_cl_call call, const ulna_cl_program **out,
                                ulna_error *err)
{
    const ulna_cl_backend *backend = compiler->backend;
    const ulna_type y = call.operands[0].tensor->type, x = call.operands[1].tensor->type;
    if (call.source->only_moves) {
        ulna_cl_define(&call, "ELEMENT=%s", ulna_cl_element_name(backend, y));
    } else {
        ulna_cl_define(&call, "X=%s", ulna_cl_number_name(backend, x));
        ulna_cl_define(&call, "Y=%s", ulna_cl_number_name(backend, y));
        if (ulna_is_byte_type(x))
            ulna_cl_define(&call, "BYTES");
    }
    if (!compiler->kernel)
        compiler->kernel =
            ulna_region_print(compiler->builder->region, "%s_%s%s", call.source->name,
                              short_name(ulna_cl_stored_type(backend, y)), call.variant ? call.variant : "");
    if (!compiler->kernel)
        return ulna_no_memory(err);
    return ulna_cl_program_find(backend->device, call.source, call.options, out, err);
}

ulna_status ulna_cl_emit(ulna_cl_compiler *compiler, const ulna_cl_call *call, ulna_error *err)
{
    ulna_builder *builder = compiler->builder;
    ulna_cl_launch *launch = ulna_region_new(builder->region, ulna_cl_launch, 1);
    const void *params = ulna_region_copy(builder->region, call->params, call->params_size);
    if (!launch || !params)
        return ulna_no_memory(err);
    *launch = (ulna_cl_launch){.params = params,
                               .params_size = call->params_size,
                               .grid = {call->grid[0], call->grid[1]},
                               .group = {call->grid[0], 1},
                               .has_team = call->has_team,
                               .index = compiler->segment->launch_count,
                               .step_index = builder->step_count};
    ULNA_TRY(find_program(compiler, *call, &launch->program, err));
    ULNA_TRY(bind_operands(compiler, call, launch, err));
    if (!launch->has_team)
        ulna_cl_choose_group(compiler->backend->device, launch);
    else if (launch->group[0] > launch->program->max_group)
        return ulna_fail(err, ULNA_SYSTEM, "the OpenCL device cannot run work-groups of %zu",
                         launch->group[0]);
    compiler->segment->launch_count++;
    *compiler->launches_end = launch;
    compiler->launches_end = &launch->next;
    return ULNA_OK;
}

const ulna_layer *ulna_cl_follower(const ulna_cl_compiler *compiler, const ulna_tensor *tensor)
{
    const ulna_layer *next = compiler->next < compiler->count ? compiler->layers[compiler->next] : NULL;
    return next == ulna_sole_reader(tensor) ? next : NULL;
}

static ulna_status add_step(ulna_cl_compiler *compiler, ulna_cl_emitter *emit, ulna_error *err)
{
    const size_t first = compiler->next++;
    if (ulna_is_view(compiler->layers[first]))
        return ULNA_OK;
    ulna_cl_launch **launches = compiler->launches_end;
    compiler->kernel = NULL;
    ULNA_TRY(emit(compiler, compiler->layers[first], err));

    ulna_cl_step *state = ulna_region_new(compiler->builder->region, ulna_cl_step, 1);
    ulna_step *step = ulna_add_step(compiler->builder, compiler->layers + first, compiler->next - first);
    if (!state || !step)
        return ulna_no_memory(err);
    *state = (ulna_cl_step){compiler->segment, *launches};
    ulna_cl_make_launches(step, state);
    step->kernel = compiler->kernel;
    return ULNA_OK;
}

static bool is_needed_outside(const ulna_cl_compiler *compiler, const ulna_tensor *tensor)
{
    for (const ulna_use *use = tensor->uses; use; use = use->next) {
        const size_t id = use->layer->outputs[0]->id;
        if (id >= compiler->value_count || !compiler->values[id].is_made_here)
            return true;
    }
    return tensor->output_uses;
}

/* On the host too a view shows its owner, so it is the owner that is downloaded. */
static void mark_downloads(const ulna_cl_compiler *compiler)
{
    for (size_t i = 0; i < compiler->count; i++) {
        for (size_t j = 0; j < compiler->layers[i]->output_count; j++) {
            const ulna_tensor *output = compiler->layers[i]->outputs[j];
            ulna_cl_slot *slot = compiler->values[owner_of(compiler, output)->id].slot;
            if (slot && slot->kind == ULNA_CL_INNER && is_needed_outside(compiler, output))
                slot->kind = ULNA_CL_DOWNLOADED;
        }
    }
}

/* Sizes are rounded up to the device's alignment, so that offsets keep it. */
static ulna_status plan_arena(const ulna_cl_compiler *compiler, ulna_buffer *buffers, ulna_error *err)
{
    ulna_cl_segment *segment = compiler->segment;
    ulna_builder *builder = compiler->builder;
    uint64_t crossing = 0, arena;
    size_t count = 0;
    for (const ulna_cl_slot *slot = segment->slots; slot; slot = slot->next) {
        if (slot->kind == ULNA_CL_INNER)
            buffers[count++] = (ulna_buffer){ulna_round_up(slot->bytes, compiler->backend->device->alignment),
                                             slot->first, slot->last};
        else
            crossing += slot->bytes;
    }
    ULNA_TRY(ulna_arena_plan(buffers, count, &arena, err));
    if (arena + crossing > builder->max_bytes - builder->device_bytes)
        return ulna_fail(err, ULNA_TOO_LARGE,
                         "a device arena of %" PRIu64 " bytes passes the model's limit of %zu",
                         builder->device_bytes + arena + crossing, builder->max_bytes);
    builder->device_bytes += (size_t)(arena + crossing);
    segment->arena_bytes = (size_t)arena;
    for (ulna_cl_slot *slot = segment->slots; slot; slot = slot->next)
        if (slot->kind == ULNA_CL_INNER)
            slot->offset = (size_t)buffers++->offset;
    return ULNA_OK;
}

/* Tells the runtime what crosses to and from the host. */
static ulna_status add_download(const ulna_cl_compiler *compiler, ulna_step *upload, ulna_error *err)
{
    ulna_cl_segment *segment = compiler->segment;
    ulna_step *download = ulna_add_step(compiler->builder, compiler->layers, 0);
    const ulna_tensor **tensors =
        ulna_region_new(compiler->builder->region, const ulna_tensor *, 2 * segment->slot_count);
    if (!download || !tensors)
        return ulna_no_memory(err);
    ulna_cl_make_download(download, segment);
    upload->reads = tensors;
    download->writes = tensors + segment->slot_count;
    for (const ulna_cl_slot *slot = segment->slots; slot; slot = slot->next) {
        if (slot->kind == ULNA_CL_UPLOADED)
            upload->reads[upload->read_count++] = slot->tensor;
        else if (slot->kind == ULNA_CL_DOWNLOADED)
            download->writes[download->write_count++] = slot->tensor;
    }
    return ULNA_OK;
}

static ulna_status build(ulna_cl_compiler *compiler, ulna_cl_emitter *emit, ulna_error *err)
{
    ulna_cl_segment *segment = compiler->segment;
    ulna_step *upload = ulna_add_step(compiler->builder, compiler->layers, 0);
    if (!upload)
        return ulna_no_memory(err);
    ulna_cl_make_upload(upload, segment);
    ULNA_TRY(survey(compiler, err));
    while (compiler->next < compiler->count)
        ULNA_TRY(add_step(compiler, emit, err));
    mark_downloads(compiler);
    ULNA_TRY(add_download(compiler, upload, err));

    ulna_buffer *buffers = calloc(segment->slot_count + 1, sizeof *buffers);
    const ulna_status status = buffers ? plan_arena(compiler, buffers, err) : ulna_no_memory(err);
    free(buffers);
    return status || !compiler->backend->tune ? status : ulna_cl_tune(segment, err);
}

ulna_status ulna_cl_compile(ulna_builder *builder, const ulna_layer *const *layers, size_t count,
                            ulna_cl_emitter *emit, ulna_error *err)
{
    ulna_cl_segment *segment = ulna_region_new(builder->region, ulna_cl_segment, 1);
    if (!segment)
        return ulna_no_memory(err);
    segment->backend = (const ulna_cl_backend *)builder->backend;
    ulna_cl_compiler compiler = {builder,
                                 segment->backend,
                                 layers,
                                 count,
                                 .segment = segment,
                                 .slots_end = &segment->slots,
                                 .launches_end = &segment->launches};
    const ulna_status status = build(&compiler, emit, err);
    free(compiler.values);
    return status;
}
