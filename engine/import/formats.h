/* Tells what kind of file some bytes are. */
#ifndef ULNA_IMPORT_FORMATS_H
#define ULNA_IMPORT_FORMATS_H

#include "engine/import/import.h"

/* The contents decide, and the path's ending where they leave doubt. A file that is no model of ours is
 * refused with what it seems to be and what Ulna reads. */
ulna_status ulna_format_of(const ulna_source *source, const ulna_format **format, ulna_error *err);

#endif
