/* `ulna run`: one inference, from files. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/graph/memory.h"
#include "engine/graph/util.h"
#include "server/cli/report.h"
#include "server/codec/json_writer.h"
#include "server/codec/npy.h"
#include "server/infer/outputs.h"

static const ulna_flag flags[] = {
    ULNA_INPUT_FLAG,
    {"output-dir", "DIR", "write the outputs as DIR/0.npy, DIR/1.npy, ... instead of printing the answer"},
    {"dump", "DIR", "also write every intermediate tensor there, listed in DIR/index.json"},
    ULNA_MODEL_FLAGS,
    ULNA_PROFILE_FLAGS,
    {"top", "N", "how many classes to give (default 5)"},
    {"min-score", "SCORE", "leave out detections that score less (default 0.4)"},
    {"dequantize", NULL, "give the real values of quantized outputs"},
    {"tensors", NULL, "print the outputs even when a picture yields classes, detections or a mask"},
    {"format", "json|png", "png prints a segmentation mask alone"},
    {0},
};

static ulna_status set_request_options(const ulna_session *session, ulna_error *err)
{
    static const struct {
        const char *flag, *option;
    } options[] = {{"top", "top"},
                   {"min-score", "min_score"},
                   {"dequantize", "dequantize"},
                   {"tensors", "outputs"},
                   {"format", "format"}};
    for (size_t i = 0; i < ULNA_COUNT(options); i++) {
        const char *value = ulna_argument(session->arguments, options[i].flag);
        if (value)
            ULNA_TRY(ulna_request_set(session->request, options[i].option, value, err));
    }
    return ULNA_OK;
}

/* Makes its parents too. */
static ulna_status make_folder(ulna_region *region, const char *folder, ulna_error *err)
{
    char *path = ulna_region_print(region, "%s/", folder);
    if (!path)
        return ulna_no_memory(err);
    if (!*folder)
        return ulna_fail(err, ULNA_INVALID, "a folder's name is empty");
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            return ulna_fail(err, ULNA_SYSTEM, "cannot make the folder %s: %s", path, strerror(errno));
        *slash = '/';
    }
    return ULNA_OK;
}

static ulna_status save_tensor(const char *path, const ulna_tensor *tensor, bool as_real, ulna_error *err)
{
    ulna_tensor real = {0};
    if (!path)
        return ulna_no_memory(err);
    if (as_real && ulna_is_quantized(tensor))
        ULNA_TRY(ulna_dequantize(tensor, &real, err));
    ulna_buffer file = {0};
    ulna_npy_write(&file, real.data ? &real : tensor);
    const ulna_status status = ulna_buffer_write(&file, path, err);
    ulna_free(file.bytes);
    ulna_free(real.data);
    return status;
}

typedef struct {
    ulna_region *region;
    const char *folder;
    size_t count;
    ulna_buffer index;
} dump;

/* A file is named by its number and by the harmless characters of its tensor's name, so it stays in the
 * folder. */
static ulna_status dump_tensor(void *observer, const ulna_step *step, const ulna_tensor *tensor,
                               ulna_error *err)
{
    static const char harmless[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-";
    dump *to = observer;
    char name[100], file[sizeof name + 32];
    snprintf(name, sizeof name, "%.99s", tensor->name);
    for (char *at = name; *(at += strspn(at, harmless));)
        *at++ = '_';
    snprintf(file, sizeof file, "%04zu-%s.npy", to->count, name);

    ulna_buffer_print(&to->index, "%s{\"file\":\"%s\",\"name\":", to->count++ ? ",\n" : "", file);
    ulna_json_string(&to->index, tensor->name);
    ulna_buffer_print(&to->index, ",\"type\":\"%s\",\"backend\":\"%s\"",
                      step->layer_count ? step->layers[0]->op->name : "copy", step->backend->name);
    if (ulna_is_quantized(tensor) && !tensor->quant.channels) {
        ulna_buffer_print(&to->index, ",\"zero_point\":%d,\"scale\":", (int)tensor->quant.zero_point);
        ulna_json_float(&to->index, tensor->quant.scale);
    }
    ulna_buffer_text(&to->index, "}");
    return save_tensor(ulna_region_print(to->region, "%s/%s", to->folder, file), tensor, false, err);
}

static ulna_status save_outputs(ulna_session *session, const char *folder, ulna_error *err)
{
    const ulna_served_info *about = ulna_served_describe(session->served);
    const ulna_tensor *outputs;
    ULNA_TRY(ulna_decode(session->request, session->served, false, &session->inputs, err));
    ULNA_TRY(ulna_run(session->runner, about->model, session->inputs.tensors, &session->run, &outputs, err));
    ULNA_TRY(ulna_served_record(session->served, ulna_runner_record(session->runner), err));
    ULNA_TRY(make_folder(&session->region, folder, err));
    for (size_t i = 0; i < about->info->output_count; i++)
        ULNA_TRY(save_tensor(ulna_region_print(&session->region, "%s/%zu.npy", folder, i), &outputs[i],
                             session->request->options.dequantize == ULNA_YES, err));
    return ULNA_OK;
}

static ulna_status print_answer(ulna_session *session, ulna_error *err)
{
    ulna_answer answer;
    ULNA_TRY(ulna_request_answer(session->request, session->served, session->runner, &session->run, 0,
                                 &answer, err));
    fwrite(answer.body.bytes, 1, answer.body.size, stdout);
    fflush(stdout);
    ulna_free(answer.body.bytes);
    return ULNA_OK;
}

static ulna_status infer(ulna_session *session, dump *to, ulna_error *err)
{
    const char *folder = ulna_argument(session->arguments, "output-dir");
    session->source.options.unfused = to->folder != NULL;
    ULNA_TRY(ulna_session_load(session, err));
    if (to->folder) {
        ULNA_TRY(make_folder(&session->region, to->folder, err));
        ulna_buffer_text(&to->index, "[");
        session->run.observe = dump_tensor;
        session->run.observer = to;
    }
    ULNA_TRY(folder ? save_outputs(session, folder, err) : print_answer(session, err));
    if (to->folder) {
        const char *path = ulna_region_print(&session->region, "%s/index.json", to->folder);
        ulna_buffer_text(&to->index, "]\n");
        ULNA_TRY(path ? ulna_buffer_write(&to->index, path, err) : ulna_no_memory(err));
    }
    const bool shows_table = ulna_wants_profile(session->arguments) && isatty(STDERR_FILENO);
    return ulna_report_profile(session, shows_table ? stderr : NULL, err);
}

static ulna_exit work(ulna_session *session, ulna_error *err)
{
    if (set_request_options(session, err) != ULNA_OK)
        return ULNA_EXIT_USAGE;
    dump to = {&session->region, ulna_argument(session->arguments, "dump")};
    const ulna_status status = infer(session, &to, err);
    session->run.observer = NULL;
    ulna_free(to.index.bytes);
    return ulna_exit_of(status);
}

static ulna_exit run(const ulna_arguments *arguments, ulna_error *err)
{
    return ulna_with_session(arguments, work, err);
}

const ulna_command ulna_run_command = {"run", "MODEL", "Run a model once and print its answer.", 1, 1,
                                       flags, run};
