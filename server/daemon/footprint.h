/* Holds the whole process within max_memory. */
#ifndef ULNA_DAEMON_FOOTPRINT_H
#define ULNA_DAEMON_FOOTPRINT_H

#include "config/settings.h"

/* Sets the budget's limit, reserves what the program itself takes, and lowers the settings' other limits on
 * memory to fit. Call it once, when the backends are open and before the daemon's threads start. */
ulna_status ulna_limit_footprint(ulna_settings *settings, ulna_error *err);

#endif
