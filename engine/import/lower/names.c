#include "engine/import/lower/names.h"

#include <search.h>
#include <string.h>

struct ulna_names {
    ulna_reading *reading;
    void *root;
};

typedef struct {
    const char *name;
    void *thing;
} entry;

static int compare(const void *a, const void *b)
{
    return strcmp(((const entry *)a)->name, ((const entry *)b)->name);
}

static void leave_in_scratch(void *item)
{
    (void)item;
}

static void free_tree(void *names)
{
    tdestroy(((ulna_names *)names)->root, leave_in_scratch);
}

ulna_names *ulna_names_create(ulna_reading *reading)
{
    ulna_names *names = ulna_reading_new(reading, ulna_names, 1);
    if (!names)
        return NULL;
    names->reading = reading;
    if (ulna_region_defer(&reading->scratch, free_tree, names))
        return names;
    reading->status = ulna_no_memory(reading->err);
    return NULL;
}

void ulna_names_add(ulna_names *names, const char *name, void *thing)
{
    entry *added = names ? ulna_reading_new(names->reading, entry, 1) : NULL;
    if (!added)
        return;
    *added = (entry){name, thing};
    entry *const *found = tsearch(added, &names->root, compare);
    if (!found)
        names->reading->status = ulna_no_memory(names->reading->err);
    else if (*found != added)
        ulna_reading_fail(names->reading, ULNA_INVALID, "the name '%s' is defined twice", name);
}

void *ulna_names_find(const ulna_names *names, const char *name)
{
    entry *const *found = names ? tfind(&(entry){name}, &names->root, compare) : NULL;
    return found ? (*found)->thing : NULL;
}
