/* The zip archive at the end of a model file. */
#ifndef ULNA_IMPORT_TFLITE_ARCHIVE_H
#define ULNA_IMPORT_TFLITE_ARCHIVE_H

#include "engine/import/tflite/model.h"

/* *text belongs to `graph`. It stays NULL when the file is not there, as after a tool that rewrote the model
 * dropped the archive. */
ulna_status tflite_read_appended_text(tflite_model *model, const char *name, ulna_graph *graph,
                                      const char **text);

#endif
