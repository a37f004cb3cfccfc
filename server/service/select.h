/* Decides what the files that were found stand for: a model, a model's settings, a chain, or nothing. For the
 * updater alone. */
#ifndef ULNA_SERVICE_SELECT_H
#define ULNA_SERVICE_SELECT_H

#include "server/service/find.h"
#include "server/service/updater.h"

/* Drops the JSON files that are no graphs, adds the chains, and notes and watches each model's settings. A
 * name then has either one chain or only models. The log names what is passed over. */
ulna_status ulna_select_models(ulna_updater *updater, bool is_explicit, ulna_model_files *found,
                               ulna_error *err);

#endif
