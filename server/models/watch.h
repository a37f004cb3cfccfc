/* Tells when something changes where models were looked for. It only prompts a scan, which finds out what.
 * One thread at a time. */
#ifndef ULNA_MODELS_WATCH_H
#define ULNA_MODELS_WATCH_H

#include "engine/graph/region.h"

typedef struct {
    int fd;    /* readable when there may be a change; -1 when nothing is watched */
    int fault; /* the errno of a watch that the system would not give, or 0 */
    struct ulna_watched *watched;
    ulna_region region;
} ulna_watch;

#define ULNA_NO_WATCH ((ulna_watch){.fd = -1})

void ulna_watch_open(ulna_watch *watch);
void ulna_watch_close(ulna_watch *watch); /* leaves ULNA_NO_WATCH, on which the other calls do nothing */

/* A file, or those entries of a folder whose names start with `prefix`. Links are followed. */
void ulna_watch_add(ulna_watch *watch, const char *path, const char *prefix);

/* Takes the events that have come, and tells whether any matters. */
bool ulna_watch_has_change(ulna_watch *watch);

#endif
