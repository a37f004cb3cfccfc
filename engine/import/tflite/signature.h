/* A TFLite file's signatures: named entry points, each with a subgraph and names for its inputs and outputs.
 */
#ifndef ULNA_IMPORT_TFLITE_SIGNATURE_H
#define ULNA_IMPORT_TFLITE_SIGNATURE_H

#include "engine/import/tflite/model.h"

/* The signature called `wanted`. Given NULL: the only one, or else `serving_default`, or an absent table in a
 * file without any, which reads as subgraph 0. A failure lists the file's signatures. */
ulna_status tflite_choose_signature(tflite_model *model, const char *wanted, flat_table *signature);

#endif
