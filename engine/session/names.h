/* What a model is called, by its path. */
#ifndef ULNA_SESSION_NAMES_H
#define ULNA_SESSION_NAMES_H

#include "engine/base/region.h"

/* NAME.*, NAME/model.* or NAME/VERSION/model.*. The texts live in `region`. False when memory runs out. */
bool ulna_name_model(const char *path, ulna_region *region, const char **name, const char **version);

/* What follows the last slash. */
const char *ulna_file_name(const char *path);
bool ulna_is_version(const char *name);

#endif
