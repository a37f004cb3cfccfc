#include "engine/runtime/model.h"

#include <malloc.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"
#include "engine/graph/check.h"
#include "engine/runtime/loaded.h"

/* What a free axis after the first is tried with. Pictures often need a multiple of 32, and audio a whole
 * frame. */
static const int64_t guessed_lengths[] = {1, 64, 512};

static ulna_load_options with_defaults(const ulna_load_options *given)
{
    ulna_load_options options = *given;
    options.threads = ULNA_MAX(options.threads, 1);
    options.max_bytes = options.max_bytes ? options.max_bytes : (size_t)1 << 31;
    return options;
}

/* An unknown rank counts as many. */
static size_t count_free_axes(const ulna_graph *graph)
{
    size_t count = 0;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const ulna_shape *shape = &graph->inputs.at[i].declared;
        count += shape->rank < 0 ? ULNA_MAX_RANK : 0;
        for (int axis = 0; axis < shape->rank; axis++)
            count += shape->dims[axis] < 0;
    }
    return count;
}

static bool has_free_inputs(const ulna_graph *graph)
{
    return count_free_axes(graph) > 0;
}

static ulna_shape guess_shape(const ulna_port *port, bool as_suggested, int64_t length)
{
    if (port->initial)
        return port->initial->shape;
    ulna_shape shape = as_suggested && ulna_shape_is_fixed(&port->usual) ? port->usual : port->declared;
    shape.rank = ULNA_MAX(shape.rank, 0);
    for (int i = 0; i < shape.rank; i++)
        if (shape.dims[i] < 0)
            shape.dims[i] = i ? length : 1;
    return shape;
}

/* Inputs lie outside the arena, but a warm-up must not make ones that are past the limit either. */
static ulna_status shape_inputs(const ulna_graph *graph, bool as_suggested, int64_t length, size_t max_bytes,
                                ulna_tensor *inputs, ulna_error *err)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const ulna_port *port = &graph->inputs.at[i];
        inputs[i] =
            (ulna_tensor){.type = port->tensor->type, .shape = guess_shape(port, as_suggested, length)};
        const ulna_status status = ulna_shape_check(&inputs[i].shape, inputs[i].type, err);
        if (status)
            return ulna_fail_in(err, status, "input '%s'", port->name);
        bytes += ulna_tensor_bytes(&inputs[i]);
    }
    if (bytes > max_bytes)
        return ulna_fail(err, ULNA_TOO_LARGE, "inputs of %llu bytes pass the model's limit of %zu",
                         (unsigned long long)bytes, max_bytes);
    return ULNA_OK;
}

static ulna_status optimize_for(ulna_graph *graph, const ulna_tensor *inputs,
                                const ulna_load_options *options, ulna_graph **out, ulna_error *err)
{
    ULNA_TRY(ulna_stage_bind(&(ulna_stage){graph, NULL}, inputs, out, err));
    const ulna_status status = ulna_plan_optimize(*out, options, false, err);
    if (status) {
        ulna_graph_release(*out);
        *out = NULL;
    }
    return status;
}

/* Fills `inputs` with the first guess that the graph accepts, and fails with the last when it takes none. */
static ulna_status guess_inputs(ulna_graph *graph, const ulna_load_options *options, ulna_tensor *inputs,
                                ulna_error *err)
{
    ulna_status status = ULNA_INVALID;
    for (size_t guess = 0; guess < ULNA_COUNT(guessed_lengths) && status == ULNA_INVALID; guess++) {
        ULNA_TRY(shape_inputs(graph, guess == 0, guessed_lengths[guess], options->max_bytes, inputs, err));
        ulna_graph *trial = NULL;
        status = has_free_inputs(graph) ? optimize_for(graph, inputs, options, &trial, err) : ULNA_OK;
        ulna_graph_release(trial);
    }
    return status;
}

static ulna_tensor describe_port(const ulna_port *port)
{
    const ulna_tensor *tensor = port->tensor;
    return (ulna_tensor){.name = port->name,
                         .type = tensor->type,
                         .quant = tensor->quant,
                         .shape = tensor->shape.rank >= 0 ? tensor->shape : port->declared};
}

/* Where the file does not say, an output axis is free if it changes when the inputs' free axes double. */
static ulna_status probe_outputs(ulna_model *model, const ulna_graph *usual, const ulna_load_options *options,
                                 ulna_tensor *inputs, ulna_tensor *outputs, ulna_error *err)
{
    bool all_known = true;
    for (size_t i = 0; i < model->info.output_count; i++)
        all_known &= outputs[i].shape.rank >= 0;
    if (all_known || !has_free_inputs(model->graph))
        return ULNA_OK;

    for (size_t i = 0; i < model->info.input_count; i++)
        for (int axis = 0; axis < model->info.inputs[i].shape.rank && axis < inputs[i].shape.rank; axis++)
            inputs[i].shape.dims[axis] *= model->info.inputs[i].shape.dims[axis] < 0 ? 2 : 1;
    ulna_graph *doubled = NULL;
    if (optimize_for(model->graph, inputs, options, &doubled, err) == ULNA_NO_MEMORY)
        return ULNA_NO_MEMORY;
    for (size_t i = 0; i < model->info.output_count; i++) {
        const ulna_shape *one = &usual->outputs.at[i].tensor->shape;
        const ulna_shape *two = doubled ? &doubled->outputs.at[i].tensor->shape : one;
        if (outputs[i].shape.rank >= 0 || one->rank != two->rank)
            continue;
        outputs[i].shape = *one;
        for (int axis = 0; axis < one->rank; axis++)
            if (one->dims[axis] != two->dims[axis])
                outputs[i].shape.dims[axis] = ULNA_FREE_AXIS;
    }
    ulna_graph_release(doubled);
    return ULNA_OK;
}

static void note_backends(ulna_model *model, const ulna_plan *plan, const ulna_backends *offered)
{
    for (size_t i = 0; i < offered->count; i++) {
        const ulna_step *step = plan ? plan->steps : NULL;
        while (step && step->backend != offered->at[i])
            step = step->next;
        /* What is planned later may go to any of them. */
        if (step || !plan || plan->rest.graph)
            model->info.backends.at[model->info.backends.count++] = offered->at[i];
    }
}

static ulna_status prepare(ulna_model *model, const ulna_load_options *options, ulna_error *err)
{
    ulna_graph *graph = model->graph;
    ulna_model_info *info = &model->info;
    ulna_output_evidence *of_outputs =
        ulna_region_new(&model->region, ulna_output_evidence, graph->outputs.count);
    info->input_count = graph->inputs.count - graph->state_count;
    info->output_count = graph->outputs.count - graph->state_count;
    info->has_state = graph->state_count > 0;
    ulna_tensor *inputs = ulna_region_new(&model->region, ulna_tensor, info->input_count);
    ulna_tensor *outputs = ulna_region_new(&model->region, ulna_tensor, info->output_count);
    ulna_tensor *usual = ulna_region_new(&model->region, ulna_tensor, graph->inputs.count);
    ulna_shape *usual_shapes = ulna_region_new(&model->region, ulna_shape, info->input_count);
    model->initial_state = ulna_region_new(&model->region, ulna_tensor, graph->state_count);
    model->planner = ulna_planner_create(graph, options, model->packings);
    if (!of_outputs || !inputs || !outputs || !usual || !usual_shapes || !model->initial_state ||
        !model->planner)
        return ulna_no_memory(err);
    info->inputs = inputs;
    info->outputs = outputs;
    info->usual_shapes = usual_shapes;
    info->output_evidence = of_outputs;

    const ulna_status guessed = guess_inputs(graph, options, usual, err);
    if (guessed == ULNA_NO_MEMORY)
        return guessed;
    if (guessed != ULNA_OK) /* then the smallest, which costs least to find wrong */
        ULNA_TRY(shape_inputs(graph, false, 1, options->max_bytes, usual, err));
    for (size_t i = 0; i < info->input_count; i++) {
        inputs[i] = describe_port(&graph->inputs.at[i]);
        usual_shapes[i] = usual[i].shape;
    }
    for (size_t i = 0; i < info->output_count; i++) {
        outputs[i] = describe_port(&graph->outputs.at[i]);
        of_outputs[i] = ulna_evidence_of_output(graph->outputs.at[i].tensor);
    }
    ULNA_TRY(ulna_index_ports(info, &model->region, err));
    for (size_t i = 0; i < graph->state_count; i++) {
        const ulna_tensor *initial = graph->inputs.at[info->input_count + i].initial;
        model->initial_state[i] =
            (ulna_tensor){.name = initial->name, .type = initial->type, .shape = initial->shape};
        ulna_tensor_set_blob(&model->initial_state[i], initial->blob);
    }

    /* A model that takes none of our guesses may well take its users' shapes. */
    ulna_plan *plan = NULL;
    if (!has_free_inputs(graph))
        ULNA_TRY(ulna_planner_fix(model->planner, graph, err));
    if (guessed == ULNA_OK)
        ULNA_TRY(ulna_planner_find(model->planner, &(ulna_stage){graph, NULL}, usual, &plan, err));
    note_backends(model, plan, &options->backends);
    info->is_steady = plan && count_free_axes(graph) <= 1 && !plan->rest.graph && !plan->needs_instance;
    const ulna_status status =
        plan ? probe_outputs(model, plan->graph, options, usual, outputs, err) : ULNA_OK;
    ulna_plan_release(plan);
    return status;
}

static void destroy(ulna_model *model)
{
    for (size_t i = 0; model->initial_state && i < model->graph->state_count; i++)
        ulna_blob_release(model->initial_state[i].blob);
    ulna_planner_free(model->planner);
    ulna_packings_free(model->packings);
    ulna_graph_release(model->graph);
    ulna_region_free(&model->region);
    ulna_free(model);
}

void ulna_model_parts_free(const ulna_model_parts *parts)
{
    ulna_packings_free(parts->packings);
    ulna_graph_release(parts->graph);
}

ulna_status ulna_model_from_parts(const ulna_model_parts *parts, const ulna_load_options *options,
                                  ulna_model **out, ulna_error *err)
{
    ulna_model *model = ulna_malloc(sizeof *model);
    *out = NULL;
    if (!model) {
        ulna_model_parts_free(parts);
        return ulna_no_memory(err);
    }
    *model = (ulna_model){.references = 1,
                          .graph = parts->graph,
                          .packings = parts->packings,
                          .options = with_defaults(options),
                          .info = {.metadata = parts->metadata,
                                   .input_evidence = parts->input_evidence,
                                   .was_tried = parts->was_tried}};
    const ulna_status status = prepare(model, &model->options, err);
    if (status)
        destroy(model);
    else
        *out = model;
    return status;
}

static ulna_status make_parts(ulna_model_parts *parts, const ulna_load_options *options, ulna_error *err)
{
    ulna_graph *graph = parts->graph;
    ULNA_TRY(ulna_graph_check(graph, err));
    ULNA_TRY(ulna_refuse_unsupported(graph, err));
    ulna_input_evidence *evidence = ulna_graph_array(graph, graph->inputs.count, sizeof *evidence);
    parts->input_evidence = evidence;
    parts->packings = ulna_packings_create();
    if (!evidence || !parts->packings)
        return ulna_no_memory(err);
    for (size_t i = 0; i < graph->inputs.count; i++)
        evidence[i] = ulna_evidence_of_input(graph->inputs.at[i].tensor);
    const ulna_load_options settled = with_defaults(options);
    ULNA_TRY(ulna_plan_optimize(graph, &settled, false, err));
    malloc_trim(0); /* of the weights that were rewritten, whose holes the packed ones rarely fit */
    return ULNA_OK;
}

ulna_status ulna_model_from_graph(ulna_graph *graph, const ulna_metadata *metadata,
                                  const ulna_load_options *options, ulna_model **out, ulna_error *err)
{
    ulna_model_parts parts = {graph, metadata ? *metadata : (ulna_metadata){.format = "json"}};
    const ulna_status status = make_parts(&parts, options, err);
    if (!status)
        return ulna_model_from_parts(&parts, options, out, err);
    *out = NULL;
    ulna_model_parts_free(&parts);
    return status;
}

void ulna_model_note_trial(ulna_model *model)
{
    model->info.was_tried = true;
}

ulna_model *ulna_model_retain(ulna_model *model)
{
    model->references++;
    return model;
}

void ulna_model_release(ulna_model *model)
{
    if (model && --model->references == 0)
        destroy(model);
}

void ulna_model_trim(ulna_model *model, bool is_urgent)
{
    ulna_planner_trim(model->planner, is_urgent);
}

ulna_status ulna_model_try_shape(const ulna_model *model, size_t input, const ulna_shape *shape,
                                 ulna_error *err)
{
    const ulna_model_info *info = &model->info;
    ulna_tensor *inputs = ulna_calloc(model->graph->inputs.count, sizeof *inputs);
    if (!inputs)
        return ulna_no_memory(err);
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        inputs[i].type = model->graph->inputs.at[i].tensor->type;
        inputs[i].shape = i == input              ? *shape
                          : i < info->input_count ? info->usual_shapes[i]
                                                  : model->initial_state[i - info->input_count].shape;
    }
    ulna_graph *trial = NULL;
    ulna_status status = ulna_shape_check(shape, inputs[input].type, err);
    if (status == ULNA_OK)
        status = optimize_for(model->graph, inputs, &model->options, &trial, err);
    ulna_graph_release(trial);
    ulna_free(inputs);
    return status;
}

const ulna_model_info *ulna_model_describe(const ulna_model *model)
{
    return &model->info;
}

ulna_status ulna_specialize_for_display(ulna_graph *graph, const ulna_load_options *options, ulna_error *err)
{
    const ulna_load_options settled = with_defaults(options);
    ULNA_TRY(ulna_plan_optimize(graph, &settled, false, err));
    ulna_tensor *usual = ulna_graph_array(graph, graph->inputs.count, sizeof *usual);
    const ulna_status guessed = usual ? guess_inputs(graph, &settled, usual, err) : ulna_no_memory(err);
    if (guessed)
        return guessed == ULNA_NO_MEMORY ? guessed : ULNA_OK;
    for (size_t i = 0; i < graph->inputs.count; i++)
        graph->inputs.at[i].tensor->shape = usual[i].shape;
    return ulna_plan_optimize(graph, &settled, false, err);
}
