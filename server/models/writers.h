/* Whether a file is still being written. Its size and contents do not tell: a download may set the size
 * first, and zeros pass for weights. One thread at a time. */
#ifndef ULNA_MODELS_WRITERS_H
#define ULNA_MODELS_WRITERS_H

#include "server/models/watch.h"

bool ulna_is_being_written(ulna_watch *watch, const char *path);

#endif
