/* How much of TFLite's schema Ulna knows. A later operator version or option may change the result, so an
 * operator with one is refused. */
#ifndef ULNA_IMPORT_TFLITE_VERSIONS_H
#define ULNA_IMPORT_TFLITE_VERSIONS_H

#include <stdint.h>

/* Of the operator of this name, builtin or custom. */
int32_t tflite_newest_version(const char *name);

/* How many fields Ulna knows in options of this type, numbered as a row's `options_type`. */
int tflite_known_options(int options_type);

#endif
