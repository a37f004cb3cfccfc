/* MobileNet's inverted residual block as one step: a depthwise convolution, fused with the convolution before
 * it (expand) and the 1 x 1 convolution after it (project). Either of those may be absent. */
#ifndef ULNA_CPU_BLOCK_H
#define ULNA_CPU_BLOCK_H

#include "backends/cpu/driver.h"

/* True when the first layer is such a depthwise convolution, or a convolution worth fusing with one. */
bool ulna_starts_block(const ulna_compiler *compiler);
ulna_status ulna_compile_block(const ulna_compiler *compiler);

#endif
