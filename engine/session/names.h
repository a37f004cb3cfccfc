/* What a model is called, by its path. */
#ifndef ULNA_SESSION_NAMES_H
#define ULNA_SESSION_NAMES_H

#include <limits.h>

#include "engine/base/region.h"

bool ulna_has_model_suffix(const char *name);

/* Whether there is a file of that stem, which is a path, and that suffix in any letter case. Sets `path`. */
bool ulna_find_file(char path[PATH_MAX], const char *stem, const char *suffix);

/* The suffixes, as they are spelled on the disk, of the models that share a stem. The preferred one is first.
 * JSON counts only when it is alone, since an export's description is often named after the model. */
typedef struct {
    size_t count;
    char suffixes[5][8];
} ulna_namesakes;

ulna_namesakes ulna_find_namesakes(const char *stem);

/* NAME.*, NAME/model.* or NAME/VERSION/model.*. The texts live in `region`. False when memory runs out. */
bool ulna_name_model(const char *path, ulna_region *region, const char **name, const char **version);

/* What follows the last slash. */
const char *ulna_file_name(const char *path);
/* What precedes it, or ".". NULL when memory runs out. */
const char *ulna_folder_of(const char *path, ulna_region *region);
bool ulna_is_version(const char *name);

/* Whether it is model.*, and so has its folder to itself. */
bool ulna_is_named_model(const char *path);

/* Of the folder that holds the path, also where the path does not spell it out. */
bool ulna_folder_is_called(const char *path, const char *name);

#endif
