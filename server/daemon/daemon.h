/* The daemon's life: start, signals, drain and stop. */
#ifndef ULNA_DAEMON_DAEMON_H
#define ULNA_DAEMON_DAEMON_H

#include "config/settings.h"
#include "server/http/transport/listener.h"

/* Sets up signals and the allocator. Call it before anything starts a thread, as opening a backend may. */
void ulna_daemon_prepare(void);

/* Serves until SIGTERM or SIGINT. The settings give `workers` and `threads`; `key` may be NULL. */
ulna_status ulna_daemon_run(const ulna_settings *settings, ulna_address *address, const char *key,
                            ulna_error *err);

#endif
