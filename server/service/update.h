/* Brings the registry up to date with the files. It blocks; one thread at a time. */
#ifndef ULNA_SERVICE_UPDATE_H
#define ULNA_SERVICE_UPDATE_H

#include "config/settings.h"
#include "server/service/registry.h"
#include "server/service/watch.h"

typedef struct {
    ulna_registry *registry;
    const ulna_settings *settings;
    ulna_watch watch; /* with `is_watching`, covers the places of the latest update */
    bool is_watching;
    atomic_bool is_stopping; /* any thread may set it, to end an update */
    bool is_unsettled;       /* the latest update met a file that was changing or missing: do another soon */
    uint64_t retry_ns;       /* when a load that the machine failed is to be tried again, or 0 */
} ulna_updater;

/* The first update. It fails when no model serves, unless one is waited for or the folders are empty and
 * watched; or with `is_strict` when anything at all is amiss. */
ulna_status ulna_update_first(ulna_updater *updater, bool is_strict, ulna_error *err);

/* Failures go to the log, once each. Files that were refused are tried again if they changed, if the fault
 * was the machine's, or if someone asked; then no file is waited for either. */
void ulna_update(ulna_updater *updater, bool is_explicit);

/* Loads a model anew, even one that was unloaded. */
ulna_status ulna_update_load(ulna_updater *updater, const char *name, ulna_error *err);
ulna_status ulna_update_unload(ulna_updater *updater, const char *name, ulna_error *err);

#endif
