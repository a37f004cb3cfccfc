#ifndef ULNA_SESSION_KEYS_H
#define ULNA_SESSION_KEYS_H

#include "engine/tasks/settings.h"

/* Of ulna_model_settings. Ends with a NULL name. */
extern const ulna_key ulna_model_keys[];

#endif
