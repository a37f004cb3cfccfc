/* NumPy's .npy format, versions 1 to 3, for arrays of plain numbers. */
#ifndef ULNA_MEDIA_NPY_H
#define ULNA_MEDIA_NPY_H

#include "engine/media/array.h"

bool ulna_is_npy(ulna_bytes file);

/* The array has passed ulna_array_check, and its data lies in `file`. */
ulna_status ulna_npy_read(ulna_bytes file, ulna_array *array, ulna_error *err);

void ulna_npy_write(ulna_buffer *out, const ulna_tensor *tensor);

#endif
