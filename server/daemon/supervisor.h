/* Tells systemd how the daemon is doing. Without NOTIFY_SOCKET it tells nobody, and without WATCHDOG_USEC it
 * never wakes. The loop's thread only. */
#ifndef ULNA_DAEMON_SUPERVISOR_H
#define ULNA_DAEMON_SUPERVISOR_H

#include "server/http/router.h"

typedef struct {
    const ulna_api *api;
    uv_timer_t watchdog;
    bool is_starving; /* the watchdog, because a worker is stuck */
} ulna_supervisor;

/* `api` must outlive it, and have its loader and scheduler before the loop runs. */
void ulna_supervisor_start(ulna_supervisor *supervisor, uv_loop_t *loop, const ulna_api *api);

/* Sends the present state: loading, ready, reloading or stopping. */
void ulna_supervisor_report(const ulna_supervisor *supervisor);

/* The loop must run once more. Accepts a zeroed one. */
void ulna_supervisor_stop(ulna_supervisor *supervisor);

#endif
