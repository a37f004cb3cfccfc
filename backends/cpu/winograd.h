/* Float 3 x 3 convolutions by Winograd's method, which needs 2.25 or 4 times fewer multiplies. */
#ifndef ULNA_CPU_WINOGRAD_H
#define ULNA_CPU_WINOGRAD_H

#include "backends/cpu/driver.h"

/* The side of an output tile, 2 or 4; 0 when the method does not apply to the layer, or does not pay. */
int ulna_winograd_size(const ulna_layer *layer);
ulna_status ulna_compile_winograd(const ulna_compiler *compiler);

#endif
