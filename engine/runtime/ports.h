/* Finds a model's inputs and outputs by name. */
#ifndef ULNA_RUNTIME_PORTS_H
#define ULNA_RUNTIME_PORTS_H

#include "engine/runtime/model.h"

/* Makes the lists by name, which live in `region`. */
ulna_status ulna_index_ports(ulna_model_info *info, ulna_region *region, ulna_error *err);

#endif
