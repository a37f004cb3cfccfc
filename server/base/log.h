/* The daemon's log: one line for each event, on standard error, as text or JSON. Any thread may log.
 * Nothing waits for its reader: a line that cannot go out at once is dropped and counted. */
#ifndef ULNA_BASE_LOG_H
#define ULNA_BASE_LOG_H

#include "config/settings.h"

/* Call it before any other thread starts. */
void ulna_log_configure(ulna_log_level level, ulna_log_format format);

/* From then on, on any thread. */
void ulna_log_change(ulna_log_level level, ulna_log_format format);

/* Control characters in the message are replaced, so that users' text cannot forge a line. */
__attribute__((format(printf, 2, 3))) void ulna_log(ulna_log_level level, const char *format, ...);

uint64_t ulna_log_dropped(void);

/* Keeps a flood of one kind of event from filling the log. It starts zeroed. One thread at a time. */
typedef struct {
    uint64_t since_ns, count;
} ulna_log_throttle;

/* True for the first few events of each period, and always at the debug level. */
bool ulna_log_admits(ulna_log_throttle *throttle);

#endif
