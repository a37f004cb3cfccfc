/* Plain C for every layer and type: the oracle that other backends are held against, and their fallback. */
#ifndef ULNA_REFERENCE_REFERENCE_H
#define ULNA_REFERENCE_REFERENCE_H

#include "engine/runtime/backend.h"

extern const ulna_backend ulna_reference_backend;

#endif
