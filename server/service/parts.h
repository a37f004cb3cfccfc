/* The files that a model is made of, each as it was when it was noted. One thread at a time. */
#ifndef ULNA_SERVICE_PARTS_H
#define ULNA_SERVICE_PARTS_H

#include <stdint.h>

#include "engine/base/keys.h"
#include "engine/base/region.h"

/* Digests of what the system says about a file. A missing file has one too. */
typedef struct {
    uint64_t contents; /* which file it is, its size and the time that it gives for its last write */
    uint64_t access;   /* its mode, owners and number of names */
    uint64_t all;      /* those, and the time of its last change of any kind */
} ulna_stamp;

ulna_stamp ulna_stamp_of(const char *path);

typedef struct ulna_part {
    const char *path;
    ulna_stamp stamp;
    struct ulna_part *next;
} ulna_part;

/* A zeroed struct is empty. */
typedef struct {
    ulna_part *first;
    void *by_path;
    bool lacks_memory; /* so a part is missing */
    ulna_region region;
} ulna_parts;

/* A path that is there already keeps its stamp. */
void ulna_parts_add(ulna_parts *parts, const char *path, ulna_stamp stamp);
void ulna_parts_note(ulna_parts *parts, const char *path); /* as it is now */
void ulna_parts_free(ulna_parts *parts);                   /* leaves it empty */

bool ulna_parts_have(const ulna_parts *parts, const char *path);
bool ulna_parts_are_stale(const ulna_parts *parts);

/* When of the files that both have some were written anew and others not, gives one of each and true. */
bool ulna_parts_are_mixed(const ulna_parts *former, const ulna_parts *latest, const char **written,
                          const char **unwritten);

#endif
