#include "server/service/registry.h"

#include <stdio.h>
#include <string.h>

#include "engine/base/memory.h"

void ulna_registry_free(ulna_registry *registry)
{
    while (registry->first)
        ulna_registry_remove(registry, registry->first);
    pthread_rwlock_destroy(&registry->lock);
}

ulna_slot *ulna_slot_retain(ulna_slot *slot)
{
    slot->references++;
    return slot;
}

void ulna_slot_release(ulna_slot *slot)
{
    if (slot && --slot->references == 0)
        ulna_free(slot);
}

void ulna_registry_lock(ulna_registry *registry)
{
    pthread_rwlock_rdlock(&registry->lock);
}

void ulna_registry_unlock(ulna_registry *registry)
{
    pthread_rwlock_unlock(&registry->lock);
}

ulna_slot *ulna_registry_find(const ulna_registry *registry, const char *name)
{
    ulna_slot *slot = registry->first;
    while (slot && strcmp(slot->name, name) != 0)
        slot = slot->next;
    return slot;
}

size_t ulna_registry_ready_count(const ulna_registry *registry)
{
    size_t count = 0;
    for (const ulna_slot *slot = registry->first; slot; slot = slot->next)
        count += slot->session != NULL;
    return count;
}

void ulna_registry_trim(ulna_registry *registry, bool is_urgent)
{
    ulna_registry_lock(registry);
    for (const ulna_slot *slot = registry->first; slot; slot = slot->next)
        if (slot->session)
            ulna_model_trim(slot->session->model, is_urgent);
    ulna_registry_unlock(registry);
}

typedef struct {
    char text[400];
} name_list;

static name_list list_ready(const ulna_registry *registry)
{
    name_list list = {"none"};
    size_t length = 0;
    for (const ulna_slot *slot = registry->first; slot && length < sizeof list.text; slot = slot->next)
        if (slot->session)
            length += (size_t)snprintf(list.text + length, sizeof list.text - length, "%s'%s'",
                                       length ? ", " : "", slot->name);
    if (length >= sizeof list.text)
        memcpy(list.text + sizeof list.text - sizeof "...", "...", sizeof "...");
    return list;
}

/* One that does not serve counts too, as the request may be meant for it. */
static ulna_slot *find_only(const ulna_registry *registry)
{
    ulna_slot *first = registry->first;
    return registry->has_started && first && !first->next && first->session ? first : NULL;
}

static ulna_status refuse_unnamed(const ulna_registry *registry, ulna_error *err)
{
    if (!ulna_registry_ready_count(registry))
        return ulna_fail(err, ULNA_BUSY, "no model is serving");
    const ulna_slot *absent = registry->first;
    while (absent && absent->session)
        absent = absent->next;
    return ulna_fail(err, ULNA_INVALID, "no model was named, expected ?model= with one of %s%s%.200s%s",
                     list_ready(registry).text, absent ? "; there is also '" : "", absent ? absent->name : "",
                     absent ? "', which is not serving" : "");
}

ulna_status ulna_registry_choose(const ulna_registry *registry, const char *name, const char *version,
                                 ulna_slot **slot, ulna_error *err)
{
    const ulna_slot *found = *slot = name ? ulna_registry_find(registry, name) : find_only(registry);
    if (found ? found->state == ULNA_MODEL_LOADING : !registry->has_started)
        return ulna_fail(err, ULNA_BUSY, "models are still loading; try again");
    if (!found && name)
        return ulna_fail(err, ULNA_NOT_FOUND, "there is no model '%.200s'; serving: %s", name,
                         list_ready(registry).text);
    if (!found)
        return refuse_unnamed(registry, err);
    if (!found->session)
        return ulna_fail(err, ULNA_NOT_FOUND, "model '%s' is not serving: %s", found->name,
                         found->state == ULNA_MODEL_UNLOADED ? "it was unloaded" : found->reason.message);
    const char *serving = found->session->version;
    if (version && strcmp(version, serving) != 0)
        return ulna_fail(err, ULNA_NOT_FOUND, "model '%s' serves version %s, not '%.40s'", found->name,
                         serving, version);
    return ULNA_OK;
}

/* Where the name is, or would be. */
static ulna_slot **place_of(ulna_registry *registry, const char *name)
{
    ulna_slot **link = &registry->first;
    while (*link && strcmp((*link)->name, name) < 0)
        link = &(*link)->next;
    return link;
}

ulna_slot *ulna_registry_add(ulna_registry *registry, const char *name)
{
    ulna_slot **link = place_of(registry, name), *slot = ulna_calloc(1, sizeof *slot + strlen(name) + 1);
    if (!slot)
        return NULL;
    memcpy(slot->name, name, strlen(name) + 1);
    slot->references = 1;
    slot->may_detect = !registry->has_started;
    slot->next = *link;
    pthread_rwlock_wrlock(&registry->lock);
    *link = slot;
    pthread_rwlock_unlock(&registry->lock);
    return slot;
}

void ulna_registry_remove(ulna_registry *registry, ulna_slot *slot)
{
    pthread_rwlock_wrlock(&registry->lock);
    *place_of(registry, slot->name) = slot->next;
    pthread_rwlock_unlock(&registry->lock);
    ulna_session_release(slot->session);
    ulna_parts_free(&slot->seen.served_parts);
    ulna_parts_free(&slot->seen.tried);
    ulna_parts_free(&slot->seen.awaited);
    ulna_slot_release(slot);
}

void ulna_registry_serve(ulna_registry *registry, ulna_slot *slot, ulna_session *session, const char *reason)
{
    ulna_session *former = slot->session;
    pthread_rwlock_wrlock(&registry->lock);
    slot->session = session;
    slot->state = session ? ULNA_MODEL_READY : *reason ? ULNA_MODEL_FAILED : ULNA_MODEL_UNLOADED;
    slot->loads += session != NULL;
    slot->failed_loads += *reason && slot->seen.refusal;
    if (session)
        slot->may_detect = session->task.gives == ULNA_DETECTIONS;
    ulna_error_set(&slot->reason, "%s", reason);
    pthread_rwlock_unlock(&registry->lock);
    ulna_session_release(former);
}

void ulna_registry_report(ulna_registry *registry, ulna_slot *slot, const char *reason)
{
    pthread_rwlock_wrlock(&registry->lock);
    slot->state = slot->session ? ULNA_MODEL_READY : ULNA_MODEL_FAILED;
    slot->failed_loads += slot->seen.refusal != ULNA_OK;
    ulna_error_set(&slot->reason, "%s", reason);
    pthread_rwlock_unlock(&registry->lock);
}

void ulna_registry_set_chain(ulna_registry *registry, ulna_slot *slot, bool is_chain)
{
    pthread_rwlock_wrlock(&registry->lock);
    slot->is_chain = is_chain;
    pthread_rwlock_unlock(&registry->lock);
}

void ulna_registry_set_started(ulna_registry *registry)
{
    pthread_rwlock_wrlock(&registry->lock);
    registry->has_started = true;
    pthread_rwlock_unlock(&registry->lock);
}
