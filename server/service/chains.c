#include "server/service/chains.h"

#include <string.h>

#include "engine/base/memory.h"
#include "engine/session/chain.h"
#include "server/base/log.h"
#include "server/service/writers.h"

typedef struct {
    ulna_updater *updater;
    const ulna_model_files *found;
    const ulna_intent *intent;
    bool *is_done; /* for each file */
} round_state;

/* A chain that is being updated. */
typedef struct visit {
    const ulna_model_file *file;
    const struct visit *outer; /* the chain that it is a member of, or NULL */
} visit;

static void update_chain(const round_state *round, size_t index, const visit *outer);

static ulna_status find_member(const round_state *round, const visit *chain, const char *name,
                               ulna_session **member, ulna_error *err)
{
    size_t depth = 0;
    for (const visit *at = chain; at; at = at->outer)
        ULNA_TRY(ulna_chain_check_nesting(at->file->name, name, ++depth, err));
    for (size_t i = 0; i < round->found->count; i++)
        if (strcmp(round->found->at[i].name, name) == 0)
            update_chain(round, i, chain);
    const ulna_slot *slot = ulna_registry_find(round->updater->registry, name);
    if (!slot)
        return ulna_fail(err, ULNA_INVALID, "the chain names '%.200s', but there is no such model", name);
    if (!slot->session)
        return ulna_fail(err, ULNA_INVALID, "model '%s' of the chain is not serving: %s", name,
                         slot->state == ULNA_MODEL_UNLOADED ? "it was unloaded"
                         : slot->reason.message[0]          ? slot->reason.message
                                                            : "it is still loading");
    *member = slot->session;
    return ULNA_OK;
}

static ulna_status join(const round_state *round, const visit *chain, ulna_list names, ulna_session **out,
                        ulna_error *err)
{
    ulna_session *members[ULNA_MAX_CHAIN_MEMBERS];
    for (size_t i = 0; i < names.count; i++)
        ULNA_TRY(find_member(round, chain, names.at[i], &members[i], err));
    return ulna_session_chain(chain->file->name, members, names.count, out, err);
}

static ulna_status join_as_declared(const round_state *round, const visit *chain, ulna_region *region,
                                    ulna_session **out, ulna_error *err)
{
    const ulna_model_file *file = chain->file;
    if (file->path && ulna_is_being_written(&round->updater->watch, file->path))
        return ulna_fail(err, ULNA_BUSY, "waiting for %s, which is still being written", file->path);
    ulna_model_settings settings = {.name = file->name};
    ULNA_TRY(ulna_settings_for_model(round->updater->settings, file->path, &settings, region, err));
    ULNA_TRY(ulna_chain_check_settings(&settings, err));
    return join(round, chain, settings.chain, out, err);
}

/* With the latest copies of the members that it has, so that it keeps no old one alive. NULL if one is gone.
 */
static ulna_session *join_as_before(const round_state *round, const visit *chain, ulna_session *served)
{
    const char *names[ULNA_MAX_CHAIN_MEMBERS];
    for (size_t i = 0; i < served->member_count; i++)
        names[i] = served->members[i]->name;
    ulna_session *session = NULL;
    ulna_error unused;
    const ulna_status status =
        join(round, chain, (ulna_list){names, served->member_count}, &session, &unused);
    return status == ULNA_NO_MEMORY ? ulna_session_retain(served) : session;
}

static bool has_same_members(const ulna_session *a, const ulna_session *b)
{
    return a && b && a->member_count == b->member_count &&
           memcmp((const void *)a->members, (const void *)b->members,
                  a->member_count * sizeof(ulna_session *)) == 0;
}

/* Takes over `session`, which is NULL for a chain that cannot serve. */
static void publish(const round_state *round, ulna_slot *slot, const ulna_model_file *file,
                    ulna_session *session, const ulna_error *why)
{
    const ulna_error reason = ulna_reason_for_clients(*why, file);
    const bool is_news = strcmp(why->message, slot->seen.trouble.message) != 0;
    slot->seen.trouble = *why;
    if (is_news && why->message[0])
        ulna_log(slot->seen.is_waiting ? ULNA_LOG_WARNING : ULNA_LOG_ERROR, "cannot load chain '%s'%s: %s",
                 slot->name, session ? ", so its earlier copy goes on serving" : "", why->message);
    if (session ? !has_same_members(session, slot->session) : slot->session != NULL) {
        ulna_registry_serve(round->updater->registry, slot, session, reason.message);
        if (session)
            ulna_log(ULNA_LOG_INFO, "serving chain '%s', of %zu models", slot->name, session->member_count);
        return;
    }
    ulna_session_release(session);
    if (is_news)
        ulna_registry_report(round->updater->registry, slot, reason.message);
}

static void update_chain(const round_state *round, size_t index, const visit *outer)
{
    const ulna_model_file *file = &round->found->at[index];
    if (!file->is_chain || round->is_done[index])
        return;
    round->is_done[index] = true;
    ulna_updater *updater = round->updater;
    ulna_slot *slot = ulna_registry_find(updater->registry, file->name);
    const char *forced = round->intent->forced;
    if (slot->state == ULNA_MODEL_UNLOADED && !(forced && strcmp(forced, slot->name) == 0))
        return;
    const visit chain = {file, outer};
    ulna_region region = {0};
    ulna_session *session = NULL;
    ulna_error why;
    const ulna_status status = join_as_declared(round, &chain, &region, &session, &why);
    ulna_region_free(&region);
    if (status == ULNA_OK)
        why.message[0] = '\0';
    else if (slot->session)
        session = join_as_before(round, &chain, slot->session);
    /* No model's files have these stamps, so a model that later takes the name is loaded. */
    slot->seen.of_files = slot->seen.of_served = 1;
    slot->seen.is_waiting = status == ULNA_BUSY;
    slot->seen.refusal = slot->seen.is_waiting ? ULNA_OK : status;
    updater->is_unsettled |= slot->seen.is_waiting || ulna_slot_was_hindered(slot);
    publish(round, slot, file, session, &why);
}

void ulna_update_chains(ulna_updater *updater, const ulna_model_files *found, const ulna_intent *intent)
{
    const round_state round = {updater, found, intent, ulna_calloc(found->count + 1, sizeof(bool))};
    for (size_t i = 0; round.is_done && i < found->count; i++)
        update_chain(&round, i, NULL);
    updater->is_unsettled |= !round.is_done;
    ulna_free(round.is_done);
}
