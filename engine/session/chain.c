#include "engine/session/chain.h"

#include <string.h>

#include "engine/base/memory.h"
#include "engine/base/util.h"
#include "engine/session/own_settings.h"
#include "engine/session/step.h"
#include "engine/tasks/region_of.h"

static ulna_status refuse_length(ulna_error *err)
{
    return ulna_fail(err, ULNA_INVALID, "the chain is past the limit of %d models", ULNA_MAX_CHAIN_MEMBERS);
}

ulna_status ulna_chain_check_settings(const ulna_model_settings *settings, ulna_error *err)
{
    for (const ulna_key *key = ulna_model_keys; key->name; key++)
        if (settings->given & ulna_model_key_bit(key->name) & ~ulna_model_key_bit("chain"))
            return ulna_fail(err, ULNA_INVALID,
                             "a chain takes no other setting; give `%s` to one of its models", key->name);
    return settings->chain.count > ULNA_MAX_CHAIN_MEMBERS ? refuse_length(err) : ULNA_OK;
}

ulna_status ulna_chain_check_nesting(const char *chain, const char *member, size_t depth, ulna_error *err)
{
    if (strcmp(chain, member) == 0)
        return ulna_fail(err, ULNA_INVALID, "the chain loops: it leads back to '%.200s'", chain);
    return depth > ULNA_MAX_CHAIN_MEMBERS ? refuse_length(err) : ULNA_OK;
}

static ulna_status check_member(const ulna_session *member, bool is_first, ulna_error *err)
{
    const ulna_task *task = &member->task;
    const ulna_preprocess *preprocess = &task->preprocess[task->picture_input];
    const char *fault = !preprocess->channels     ? "takes no picture"
                        : member->info->has_state ? "has recurrent state"
                        : is_first && task->gives != ULNA_DETECTIONS
                            ? "comes first, but finds no regions; it may need the setting `decoder`"
                        : !task->gives ? "gives only tensors; it needs labels, or the setting `decoder`"
                        : task->gives == ULNA_MASK ? "gives a mask, which cannot join a detection"
                        : !is_first && !preprocess->table
                            ? "does not tell how its pixels are scaled; it needs the setting `preprocess`"
                            : NULL;
    return fault ? ulna_fail(err, ULNA_INVALID, "model '%s' of the chain %s", member->name, fault) : ULNA_OK;
}

static ulna_status check_members(ulna_session *const *members, size_t count, ulna_error *err)
{
    if (count < 2)
        return ulna_fail(err, ULNA_INVALID, "a chain needs two models or more");
    for (size_t i = 0; i < count; i++) {
        ULNA_TRY(check_member(members[i], i == 0, err));
        for (size_t before = i; before-- > 0 && members[before]->task.gives != ULNA_DETECTIONS;)
            if (members[before]->task.gives == members[i]->task.gives)
                return ulna_fail(
                    err, ULNA_INVALID, "models '%s' and '%s' of the chain would both give each region its %s",
                    members[before]->name, members[i]->name, ulna_findings_names[members[i]->task.gives].key);
    }
    return ULNA_OK;
}

ulna_status ulna_session_chain(const char *name, ulna_session *const *members, size_t count,
                               ulna_session **out, ulna_error *err)
{
    ulna_session *models[ULNA_MAX_CHAIN_MEMBERS];
    size_t total = 0;
    *out = NULL;
    for (size_t i = 0; i < count; i++) {
        const size_t parts = ULNA_MAX(members[i]->member_count, 1);
        if (total + parts > ULNA_MAX_CHAIN_MEMBERS)
            return refuse_length(err);
        for (size_t part = 0; part < parts; part++)
            models[total++] = members[i]->member_count ? members[i]->members[part] : members[i];
    }
    ULNA_TRY(check_members(models, total, err));
    return ulna_session_of_members(name, models, total, out, err);
}

/* It lives in the result. */
typedef struct ulna_chain_progress {
    size_t member, finder;  /* the model whose turn it is, and the one that found its regions */
    ulna_finding **regions; /* of that one */
    size_t region_count, next_region;
    ulna_pixels pixels; /* the picture at full size */
} progress;

static ulna_picture_need full_size(const ulna_session *chain)
{
    ulna_picture_need need = {.scale = 1, .keeps_16_bits = true};
    for (size_t i = 0; chain && i < ULNA_COUNT(need.background); i++)
        need.background[i] = chain->task.preprocess[chain->task.picture_input].background[i];
    return need;
}

/* The whole picture, and a region that is as large. */
uint64_t ulna_chain_memory(const ulna_request *request)
{
    const bool has_picture = request->value_count && request->values[0].kind == ULNA_VALUE_PICTURE;
    return has_picture ? 2 * ulna_picture_memory(&request->values[0].picture, full_size(NULL)) : 0;
}

static ulna_result *last_chained(const ulna_finding *finding)
{
    ulna_result *result = finding->chained;
    while (result && result->next_chained)
        result = result->next_chained;
    return result;
}

/* The regions become what the latest model has found within each; or at first, what it has found in the
 * picture. */
static ulna_status descend(progress *at, ulna_result *root, ulna_error *err)
{
    const size_t owners = at->regions ? at->region_count : 1;
    size_t count = 0;
    for (size_t i = 0; i < owners; i++) {
        const ulna_result *found = at->regions ? last_chained(at->regions[i]) : root;
        count += found && found->kind == ULNA_DETECTIONS ? found->finding_count : 0;
    }
    ulna_finding **regions = ulna_region_new(&root->region, ulna_finding *, count);
    if (!regions)
        return ulna_no_memory(err);
    count = 0;
    for (size_t i = 0; i < owners; i++) {
        const ulna_result *found = at->regions ? last_chained(at->regions[i]) : root;
        for (size_t j = 0; found && found->kind == ULNA_DETECTIONS && j < found->finding_count; j++)
            if (ulna_has_region(&found->findings[j]))
                regions[count++] = &found->findings[j];
    }
    at->regions = regions;
    at->region_count = count;
    at->finder = at->member;
    return ULNA_OK;
}

/* A text detector only says that something looks like text. The reader's score is the one to go by. */
static void keep_what_was_read(ulna_result *result, ulna_session *const *members, size_t count,
                               float min_score)
{
    size_t kept = 0, next_finder = 1;
    while (next_finder < count && members[next_finder]->task.gives != ULNA_DETECTIONS)
        next_finder++;
    for (size_t i = 0; i < result->finding_count; i++) {
        ulna_finding *finding = &result->findings[i];
        bool is_kept = true;
        for (ulna_result *joined = finding->chained; joined; joined = joined->next_chained) {
            if (joined->kind == ULNA_DETECTIONS)
                keep_what_was_read(joined, members + next_finder, count - next_finder,
                                   members[next_finder]->task.min_score);
            if (joined->kind == ULNA_TEXT && members[0]->task.family->finds_text) {
                finding->score = joined->text_score;
                is_kept = finding->score >= min_score && *joined->text;
            }
        }
        if (is_kept)
            result->findings[kept++] = *finding;
    }
    result->finding_count = kept;
}

static ulna_status advance(ulna_inference *inference, const ulna_session *chain, ulna_error *err)
{
    progress *at = inference->chain;
    while (at->member < chain->member_count && at->next_region == at->region_count) {
        if (chain->members[at->member]->task.gives == ULNA_DETECTIONS)
            ULNA_TRY(descend(at, inference->result, err));
        at->member++;
        at->next_region = 0;
    }
    inference->has_more_steps = at->member < chain->member_count;
    const ulna_fraction asked = inference->request->min_score;
    if (!inference->has_more_steps)
        keep_what_was_read(inference->result, chain->members, chain->member_count,
                           asked.is_set ? asked.value : chain->task.min_score);
    return ULNA_OK;
}

static ulna_status begin(ulna_inference *inference, const ulna_session *chain, ulna_runner *runner,
                         const ulna_run_options *options, ulna_error *err)
{
    const ulna_request *request = inference->request;
    if (request->value_count != 1 || request->values[0].kind != ULNA_VALUE_PICTURE)
        return ulna_fail(err, ULNA_INVALID, "model '%s' is a chain, which takes one picture", chain->name);
    if (request->gives_findings == ULNA_SWITCH_OFF)
        return ulna_fail(err, ULNA_INVALID,
                         "model '%s' is a chain, which gives findings; ask its models for tensors",
                         chain->name);
    inference->chain = ulna_region_new(&inference->result->region, progress, 1);
    return inference->chain ? ulna_step_take(inference, chain->members[0], runner, options, err)
                            : ulna_no_memory(err);
}

static ulna_status decode_picture(ulna_inference *inference, const ulna_session *chain, ulna_error *err)
{
    ulna_pixels *pixels = &inference->chain->pixels;
    ULNA_TRY(ulna_picture_decode(&inference->request->values[0].picture, full_size(chain), pixels, err));
    return pixels->is_borrowed || ulna_region_defer(&inference->region, ulna_free, pixels->data)
               ? ULNA_OK
               : ulna_no_memory(err);
}

/* `memory` is for the region's pixels. */
static ulna_status examine_region(ulna_inference *inference, const ulna_session *chain, ulna_runner *runner,
                                  const ulna_run_options *options, ulna_region *memory, ulna_error *err)
{
    progress *at = inference->chain;
    ulna_result *root = inference->result;
    ulna_session *member = chain->members[at->member];
    ulna_finding *finding = at->regions[at->next_region++];
    ulna_value value = {.kind = ULNA_VALUE_PICTURE};
    ulna_quad quad;
    ULNA_TRY(ulna_cut_region(&at->pixels, root->placement.orientation, finding,
                             &chain->members[at->finder]->task, &member->task, memory, &value.picture, &quad,
                             err));

    const ulna_request request = {.values = &value, .value_count = 1, .gives_outputs = ULNA_SWITCH_OFF};
    ulna_inference part = {
        .task = &member->task, .request = &request, .result = ulna_result_create_within(root)};
    const ulna_status status =
        part.result ? ulna_step_take(&part, member, runner, options, err) : ulna_no_memory(err);
    ulna_region_free(&part.region);
    if (status != ULNA_OK)
        return ulna_fail_in(err, status, "model '%s' of the chain", member->name);
    root->prepare_ns += part.result->prepare_ns;
    root->run_ns += part.result->run_ns;
    root->interpret_ns += part.result->interpret_ns;
    ulna_result *last = last_chained(finding);
    *(last ? &last->next_chained : &finding->chained) = part.result;
    return ulna_move_out_of_region(part.result, &quad, &root->placement, err);
}

ulna_status ulna_chain_step(ulna_inference *inference, ulna_session *chain, ulna_runner *runner,
                            const ulna_run_options *options, ulna_error *err)
{
    if (!inference->chain) {
        ULNA_TRY(begin(inference, chain, runner, options, err));
        return advance(inference, chain, err);
    }
    if (!inference->chain->pixels.data)
        ULNA_TRY(decode_picture(inference, chain, err));
    ulna_region memory = {0};
    const ulna_status status = examine_region(inference, chain, runner, options, &memory, err);
    ulna_region_free(&memory);
    inference->step++;
    return status == ULNA_OK ? advance(inference, chain, err) : status;
}
