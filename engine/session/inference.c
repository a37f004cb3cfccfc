#include "engine/session/inference.h"

#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "engine/base/util.h"
#include "engine/tasks/inputs.h"

static ulna_status check_outputs(ulna_inference *inference, ulna_error *err)
{
    const ulna_model_info *model = inference->task->model;
    const ulna_list *names = &inference->request->outputs;
    bool *is_named = ulna_region_new(&inference->region, bool, model->output_count);
    if (!is_named)
        return ulna_no_memory(err);
    for (size_t i = 0; i < names->count; i++) {
        const size_t place = ulna_find_output(model, names->at[i]);
        if (place == model->output_count)
            return ulna_fail(err, ULNA_INVALID, "the model has no output '%.200s', expected any of %s",
                             names->at[i], ulna_list_tensors(model->outputs, model->output_count).text);
        if (is_named[place])
            return ulna_fail(err, ULNA_INVALID, "output '%s' was asked for twice, expected once",
                             names->at[i]);
        is_named[place] = true;
    }
    return ULNA_OK;
}

ulna_status ulna_inference_begin(ulna_inference *inference, const ulna_session *session,
                                 const ulna_request *request, ulna_error *err)
{
    ulna_result *result = ulna_calloc(1, sizeof *result);
    *inference = (ulna_inference){&session->task, request, result};
    if (!result)
        return ulna_no_memory(err);
    result->model = ulna_region_copy(&result->region, session->name, strlen(session->name));
    result->version = ulna_region_copy(&result->region, session->version, strlen(session->version));
    if (!result->model || !result->version)
        return ulna_no_memory(err);
    if (request->needs && request->needs != session->task.gives)
        return ulna_fail(err, ULNA_INVALID, "model '%s' gives no %s, which the request is for", session->name,
                         ulna_findings_names[request->needs].key);
    return request->outputs.count ? check_outputs(inference, err) : ULNA_OK;
}

ulna_status ulna_inference_prepare(ulna_inference *inference, ulna_error *err)
{
    const uint64_t start = ulna_now_ns();
    ulna_region_free(&inference->region);
    inference->has_picture = inference->has_more_steps = false;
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

/* A batch has no one list of findings. */
static bool is_batch(const ulna_inference *inference)
{
    const size_t place = inference->task->outputs[0];
    const ulna_shape *shape = &inference->outputs[place].shape;
    return shape->rank > 1 && shape->dims[0] != 1 &&
           (shape->rank > 2 || inference->task->model->outputs[place].shape.dims[0] == ULNA_FREE_AXIS);
}

static ulna_status keep_outputs(const ulna_inference *inference, ulna_error *err)
{
    const ulna_model_info *model = inference->task->model;
    const ulna_request *request = inference->request;
    ulna_result *result = inference->result;
    const bool by_default = request->outputs.count || !result->kind || !inference->has_picture;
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

static ulna_status interpret(ulna_inference *inference, ulna_error *err)
{
    const uint64_t start = ulna_now_ns();
    const ulna_task_family *family = inference->task->family;
    const ulna_request *request = inference->request;
    if (family->interpret &&
        (request->needs || (request->gives_findings != ULNA_SWITCH_OFF && !is_batch(inference))))
        ULNA_TRY(family->interpret(inference, err));
    if (!inference->has_more_steps)
        ULNA_TRY(keep_outputs(inference, err));
    ulna_region_free(&inference->region);
    inference->step++;
    inference->result->interpret_ns += ulna_now_ns() - start;
    return ULNA_OK;
}

ulna_status ulna_inference_step(ulna_inference *inference, ulna_session *session, ulna_runner *runner,
                                const ulna_run_options *options, ulna_error *err)
{
    ULNA_TRY(ulna_inference_prepare(inference, err));
    ULNA_TRY(run(inference, session, runner, options, err));
    return interpret(inference, err);
}

void ulna_inference_end(ulna_inference *inference)
{
    ulna_result_free(inference->result);
    ulna_region_free(&inference->region);
    *inference = (ulna_inference){0};
}

ulna_status ulna_infer(ulna_session *session, const ulna_request *request, ulna_runner *runner,
                       const ulna_run_options *options, ulna_result **result, ulna_error *err)
{
    ulna_inference inference;
    ulna_status status = ulna_inference_begin(&inference, session, request, err);
    while (status == ULNA_OK && (!inference.step || inference.has_more_steps))
        status = ulna_inference_step(&inference, session, runner, options, err);
    *result = status == ULNA_OK ? inference.result : NULL;
    if (*result)
        inference.result = NULL;
    ulna_inference_end(&inference);
    return status;
}
