#include "engine/import/names.h"

#include <search.h>
#include <string.h>

typedef struct {
    const char *name;
    void *value;
} entry;

static int compare(const void *a, const void *b)
{
    return strcmp(((const entry *)a)->name, ((const entry *)b)->name);
}

static void leave_in_region(void *item)
{
    (void)item;
}

static void free_tree(void *table)
{
    ulna_names *names = table;
    tdestroy(names->root, leave_in_region);
    names->root = NULL;
}

void *ulna_names_add(ulna_names *names, ulna_region *region, const char *name, void *value)
{
    entry *added = ulna_region_new(region, entry, 1);
    if (!added || (!names->root && !ulna_region_defer(region, free_tree, names)))
        return NULL;
    *added = (entry){name, value};
    entry *const *found = tsearch(added, &names->root, compare);
    return found ? (*found)->value : NULL;
}

void *ulna_names_find(const ulna_names *names, const char *name)
{
    entry *const *found = tfind(&(entry){name}, &names->root, compare);
    return found ? (*found)->value : NULL;
}

bool ulna_name_is_listed(const char *names, const char *name)
{
    while (names && *names) {
        const size_t length = strcspn(names, " ");
        if (strncmp(names, name, length) == 0 && name[length] == '\0')
            return true;
        names += length + strspn(names + length, " ");
    }
    return false;
}
