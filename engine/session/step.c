#include "engine/session/step.h"

#include "engine/base/util.h"
#include "engine/tasks/outputs.h"

ulna_status ulna_step_prepare(ulna_inference *inference, ulna_error *err)
{
    const uint64_t start = ulna_now_ns();
    ulna_region_free(&inference->region);
    inference->picture_rows = 0;
    inference->has_more_steps = false;
    ULNA_TRY(inference->task->family->prepare(inference, err));
    inference->result->prepare_ns += ulna_now_ns() - start;
    return ULNA_OK;
}

static ulna_status add_profile(ulna_result *result, const ulna_run_record *record, ulna_error *err)
{
    ulna_profile *profile = ulna_profile_create();
    cJSON_Delete(result->profile);
    result->profile = profile && ulna_profile_add(profile, record, err) == ULNA_OK
                          ? ulna_profile_json(profile, result->model)
                          : NULL;
    ulna_profile_free(profile);
    return result->profile ? ULNA_OK : ulna_no_memory(err);
}

static ulna_status run(ulna_inference *inference, ulna_session *session, ulna_runner *runner,
                       const ulna_run_options *options, ulna_error *err)
{
    ULNA_TRY(ulna_run(runner, session->model, inference->inputs, options, &inference->outputs, err));
    const ulna_run_record *record = ulna_runner_record(runner);
    inference->result->run_ns += record->total_ns;
    ULNA_TRY(ulna_session_record(session, record, err));
    return inference->request->profile == ULNA_SWITCH_ON ? add_profile(inference->result, record, err)
                                                         : ULNA_OK;
}

/* A batch of tensors has no one list of findings. */
static bool is_batch(const ulna_inference *inference)
{
    const size_t place = inference->task->outputs[0];
    const ulna_shape *shape = &inference->outputs[place].shape;
    return shape->rank > 1 && shape->dims[0] != 1 &&
           (shape->rank > 2 || ulna_has_batch_axis(inference->task, &inference->task->model->outputs[place]));
}

static ulna_status keep_outputs(const ulna_inference *inference, ulna_error *err)
{
    const ulna_model_info *model = inference->task->model;
    const ulna_request *request = inference->request;
    ulna_result *result = inference->result;
    const bool has_findings = result->batch_count ? result->batch[0]->kind : result->kind;
    const bool by_default = request->outputs.count || !has_findings || !inference->picture_rows;
    result->has_outputs = request->gives_outputs ? request->gives_outputs == ULNA_SWITCH_ON : by_default;
    if (!result->has_outputs)
        return ULNA_OK;
    const size_t count = request->outputs.count ? request->outputs.count : model->output_count;
    result->outputs = ulna_region_new(&result->region, ulna_tensor, count);
    if (!result->outputs)
        return ulna_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        const size_t place = request->outputs.count ? ulna_find_output(model, request->outputs.at[i]) : i;
        ULNA_TRY(ulna_result_add_output(result, &inference->outputs[place], err));
    }
    return ULNA_OK;
}

/* Has the family interpret each picture's row of the outputs, if they have such rows. */
static ulna_status interpret_rows(ulna_inference *inference, ulna_error *err)
{
    const size_t count = inference->task->model->output_count, rows = inference->picture_rows;
    const ulna_tensor *outputs = inference->outputs;
    ulna_result *whole = inference->result;
    ulna_tensor *row = ulna_region_new(&inference->region, ulna_tensor, count);
    if (!row)
        return ulna_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        row[i] = outputs[i];
        if (row[i].shape.rank < 1 || (size_t)row[i].shape.dims[0] != rows ||
            (row[i].quant.channels && !row[i].quant.axis))
            return ULNA_OK;
        row[i].shape.dims[0] = 1;
    }
    ulna_status status = ULNA_OK;
    inference->outputs = row;
    for (size_t picture = 0; picture < ULNA_MAX(whole->batch_count, 1) && status == ULNA_OK; picture++) {
        for (size_t i = 0; i < count; i++)
            row[i].data = (uint8_t *)outputs[i].data + picture * ulna_tensor_bytes(&row[i]);
        inference->result = whole->batch_count ? whole->batch[picture] : whole;
        status = inference->task->family->interpret(inference, err);
    }
    inference->outputs = outputs;
    inference->result = whole;
    return status;
}

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    const uint64_t start = ulna_now_ns();
    const ulna_task_family *family = inference->task->family;
    const ulna_request *request = inference->request;
    const bool wants_findings =
        family->interpret && (request->needs || request->gives_findings != ULNA_SWITCH_OFF);
    if (wants_findings && inference->picture_rows > 1)
        ULNA_TRY(interpret_rows(inference, err));
    else if (wants_findings && (request->needs || inference->picture_rows || !is_batch(inference)))
        ULNA_TRY(family->interpret(inference, err));
    if (request->needs && inference->result->kind != request->needs)
        return ulna_fail(err, ULNA_INVALID,
                         "the request is for the %s of one picture, but the model ran a batch",
                         ulna_findings_names[request->needs].key);
    if (!inference->has_more_steps)
        ULNA_TRY(keep_outputs(inference, err));
    ulna_region_free(&inference->region);
    inference->step++;
    inference->result->interpret_ns += ulna_now_ns() - start;
    return ULNA_OK;
}

ulna_status ulna_step_take(ulna_inference *inference, ulna_session *session, ulna_runner *runner,
                           const ulna_run_options *options, ulna_error *err)
{
    ulna_thread_pool *threads = options ? options->thread_pool : NULL;
    inference->threads = threads && ulna_thread_pool_borrow(threads) ? threads : NULL;
    const ulna_status status = ulna_step_prepare(inference, err);
    if (inference->threads)
        ulna_thread_pool_return(threads);
    inference->threads = NULL;
    ULNA_TRY(status);
    ULNA_TRY(run(inference, session, runner, options, err));
    return interpret(inference, err);
}
