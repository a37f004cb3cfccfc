/* Keeps the chains' slots in step with their settings and their members. For the updater alone. */
#ifndef ULNA_SERVICE_CHAINS_H
#define ULNA_SERVICE_CHAINS_H

#include "server/service/replace.h"

/* Call it once the models are up to date. A chain whose new settings are refused keeps its former members. */
void ulna_update_chains(ulna_updater *updater, const ulna_model_files *found, const ulna_intent *intent);

#endif
