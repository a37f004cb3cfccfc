/* Tells when something changes where models were looked for. It only prompts a scan, which finds out what.
 * One thread at a time. */
#ifndef ULNA_SERVICE_WATCH_H
#define ULNA_SERVICE_WATCH_H

#include <sys/stat.h>

#include "engine/base/region.h"

typedef struct {
    int fd;        /* readable when there may be a change; -1 when nothing is watched */
    int mounts;    /* has urgent data when a file system is mounted or unmounted; or -1 */
    int fault;     /* the errno of a watch that the system would not give, or 0 */
    bool is_blind; /* some place reports no changes, so it must be scanned from time to time */
    bool has_change;
    struct ulna_watched *watched, *former;
    struct ulna_written *written;
    ulna_region region, former_region;
} ulna_watch;

#define ULNA_NO_WATCH ((ulna_watch){.fd = -1, .mounts = -1})

/* What is added between these two replaces what was watched. No event is lost for a place that stays. On
 * ULNA_NO_WATCH, the other calls do nothing. */
void ulna_watch_begin(ulna_watch *watch);
void ulna_watch_end(ulna_watch *watch);
void ulna_watch_close(ulna_watch *watch); /* leaves ULNA_NO_WATCH */

/* A file, or those entries of a folder whose names start with `prefix`. Links are followed. */
void ulna_watch_add(ulna_watch *watch, const char *path, const char *prefix);

/* The same for a whole file or folder, with each folder and link on the way there. It need not exist yet. */
void ulna_watch_add_route(ulna_watch *watch, const char *path);

/* The same for a file, and for its entry in its folder, where the writer of a replacement is seen too. */
void ulna_watch_add_file(ulna_watch *watch, const char *path);

/* Takes the events that have come, and tells whether any has mattered since the last call. */
bool ulna_watch_has_change(ulna_watch *watch);

/* Whether a write to this file was seen, and no close after it. */
bool ulna_watch_saw_writer(ulna_watch *watch, const struct stat *file);

/* Whether other machines may change the files there, which this one's kernel does not notice. */
bool ulna_is_remote(const char *path);

#endif
