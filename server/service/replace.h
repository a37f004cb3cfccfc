/* Brings one name up to date with its files. It serves its highest version that loads, and what is serving is
 * only ever replaced by a model whose files are whole and that has loaded and run. For the updater alone. */
#ifndef ULNA_SERVICE_REPLACE_H
#define ULNA_SERVICE_REPLACE_H

#include "server/service/find.h"
#include "server/service/updater.h"

/* The files of one name, from the highest version down. */
typedef struct {
    const ulna_model_file *at;
    size_t count;
} ulna_versions;

typedef struct {
    bool is_explicit;   /* someone asked: refused files are tried again, and none is waited for */
    const char *forced; /* a name to load even if nothing changed, or NULL */
    bool is_quiet;      /* the caller reports the failure */
} ulna_intent;

void ulna_update_slot(ulna_updater *updater, ulna_slot *slot, const ulna_versions *files,
                      const ulna_intent *intent);

/* The message without the folders of the model's files: clients learn a file's name, but not where it lies.
 */
ulna_error ulna_reason_for_clients(ulna_error why, const ulna_model_file *file);

/* Whether its latest load failed through the machine's fault, and not the file's. */
bool ulna_slot_was_hindered(const ulna_slot *slot);

#endif
