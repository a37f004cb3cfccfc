/* Whether a file is still being written. Its size and contents do not tell: a download may set the size
 * first, and zeros pass for weights. One thread at a time. */
#ifndef ULNA_SERVICE_WRITERS_H
#define ULNA_SERVICE_WRITERS_H

#include "server/service/watch.h"

bool ulna_is_being_written(ulna_watch *watch, const char *path);

#endif
