/* A table from names to things. It is a balanced tree, so no choice of names makes it slow. It borrows the
 * names, and lives as long as the reading's scratch memory. */
#ifndef ULNA_IMPORT_LOWER_NAMES_H
#define ULNA_IMPORT_LOWER_NAMES_H

#include "engine/import/protobuf/reading.h"

typedef struct ulna_names ulna_names;

/* NULL when the reading has failed; the functions below accept that. */
ulna_names *ulna_names_create(ulna_reading *reading);

/* A name that is taken fails the reading. */
void ulna_names_add(ulna_names *names, const char *name, void *thing);
void *ulna_names_find(const ulna_names *names, const char *name);

#endif
