/* Looking up names. One thread at a time. */
#ifndef ULNA_IMPORT_NAMES_H
#define ULNA_IMPORT_NAMES_H

#include "engine/base/region.h"

/* A symbol table, which borrows its names. It is a balanced tree, so no choice of names makes it slow. A
 * zeroed struct is empty. It must stay in place until the region that holds its entries is freed. */
typedef struct {
    void *root;
} ulna_names;

/* Returns `value`, which is not NULL, or the earlier one if the name is taken. NULL when memory runs out. */
void *ulna_names_add(ulna_names *names, ulna_region *region, const char *name, void *value);
void *ulna_names_find(const ulna_names *names, const char *name);

/* True when `name` is one of `names`, which have spaces between them. NULL has none. */
bool ulna_name_is_listed(const char *names, const char *name);

#endif
