/* What a convolution does to its results while they are still in registers or in cache: a residual add, then
 * an activation. Quantized values are rounded after each, as they are unfused. */
#ifndef ULNA_CPU_POST_OPS_H
#define ULNA_CPU_POST_OPS_H

#include "backends/cpu/map.h"

typedef struct {
    size_t end;                /* the index after the last layer that it takes */
    const ulna_tensor *output; /* that layer's */
    ulna_epilogue epilogue;    /* for the kernel */
    const ulna_tensor *addend; /* NULL without an add */
    bool kernel_adds;          /* else ulna_post_ops_apply does */
    ulna_cpu_binary sum;
    ulna_map activation;
} ulna_post_ops;

/* For the convolution, fully connected layer or matrix product at `index`. */
ulna_post_ops ulna_post_ops_of(const ulna_compiler *compiler, size_t index, bool may_add);

static inline bool ulna_post_ops_is_empty(const ulna_post_ops *post_ops)
{
    return (!post_ops->addend || post_ops->kernel_adds) && post_ops->activation.kind == ULNA_MAP_NONE;
}

/* In place. `addend` is the same place within the tail's addend. */
void ulna_post_ops_apply(const ulna_post_ops *post_ops, uint8_t *y, const uint8_t *addend, size_t count);

/* Where the kernel adds, the sum may take the addend's place, which halves the memory that it touches. */
void ulna_post_ops_allow_overwrite(const ulna_post_ops *post_ops, ulna_step *step);

/* Makes a quantized tail store its bytes with this flip rather than its output's own, for a fused reader. */
void ulna_post_ops_set_flip(ulna_post_ops *post_ops, uint8_t flip);

#endif
