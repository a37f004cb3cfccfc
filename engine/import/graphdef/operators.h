/* The operator tables, one for each family. Each ends with a row without a name. */
#ifndef ULNA_IMPORT_GRAPHDEF_OPERATORS_H
#define ULNA_IMPORT_GRAPHDEF_OPERATORS_H

#include "engine/import/graphdef/node.h"

extern const graphdef_operator graphdef_arithmetic[], graphdef_array[], graphdef_flow[], graphdef_image[],
    graphdef_reduce[];

#endif
