/* What a TFLite file says about its own use: signatures, metadata and packed files. */
#ifndef ULNA_IMPORT_TFLITE_METADATA_H
#define ULNA_IMPORT_TFLITE_METADATA_H

#include "engine/import/import.h"
#include "engine/import/tflite/model.h"

/* Sets the normalization and the labels, if the model has them for this subgraph. The labels belong to
 * `graph`. */
ulna_status tflite_read_metadata(tflite_model *model, size_t subgraph, ulna_graph *graph,
                                 ulna_metadata *metadata);

/* The signature called `wanted`. Given NULL: the only one, or else `serving_default`, or an absent table in a
 * file without any, which reads as subgraph 0. A failure lists the file's signatures. */
ulna_status tflite_choose_signature(tflite_model *model, const char *wanted, flat_table *signature);

/* A file of the zip archive. *text belongs to `graph`. It stays NULL when the file is not there, as after a
 * tool that rewrote the model dropped the archive. */
ulna_status tflite_read_appended_text(tflite_model *model, const char *name, ulna_graph *graph,
                                      const char **text);

/* False when it has no archive, whole or cut short. */
bool tflite_may_have_archive(const tflite_model *model);

#endif
