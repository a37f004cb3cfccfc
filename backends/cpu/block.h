/* Up to three convolutions as one step, named as in MobileNet's inverted residual block: a middle one, fused
 * with any before it (expand) and a 1 x 1 convolution after it (project). Around a depthwise convolution
 * either may be absent. A dense one, as in YOLO's stem and bottlenecks, always has the first. */
#ifndef ULNA_CPU_BLOCK_H
#define ULNA_CPU_BLOCK_H

#include "backends/cpu/driver.h"

/* True when the first layer is such a depthwise convolution, or a convolution worth fusing with the next. */
bool ulna_starts_block(const ulna_compiler *compiler);
ulna_status ulna_compile_block(const ulna_compiler *compiler);

#endif
