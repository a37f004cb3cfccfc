/* A depthwise convolution, fused depth first with the convolution before it and the 1 x 1 convolution after
 * it. */
#ifndef ULNA_CPU_BLOCK_H
#define ULNA_CPU_BLOCK_H

#include "backends/cpu/driver.h"

/* True when the first layer is such a depthwise convolution, or a convolution worth fusing with one. */
bool ulna_starts_block(const ulna_compiler *compiler);
ulna_status ulna_compile_block(const ulna_compiler *compiler);

#endif
