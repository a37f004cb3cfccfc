/* What a convolution does to its results while they are still in registers or in cache: a residual add, then
 * an activation. Quantized values are rounded after each, as they are unfused. */
#ifndef ULNA_CPU_TAIL_H
#define ULNA_CPU_TAIL_H

#include "backends/cpu/map.h"

typedef struct {
    size_t end;                /* the index after the last layer that it takes */
    const ulna_tensor *output; /* that layer's */
    ulna_ending ending;        /* for the kernel */
    const ulna_tensor *addend; /* NULL without an add */
    bool kernel_adds;          /* else ulna_tail_apply does */
    ulna_combination sum;
    ulna_map activation;
} ulna_tail;

/* For the convolution, fully connected layer or matrix product at `index`. */
ulna_tail ulna_tail_of(const ulna_compiler *compiler, size_t index, bool may_add);

static inline bool ulna_tail_is_empty(const ulna_tail *tail)
{
    return (!tail->addend || tail->kernel_adds) && tail->activation.kind == ULNA_MAP_NONE;
}

/* In place. `addend` is the same place within the tail's addend. */
void ulna_tail_apply(const ulna_tail *tail, uint8_t *y, const uint8_t *addend, size_t count);

/* Where the kernel adds, the sum may take the addend's place, which halves the memory that it touches. */
void ulna_tail_allow_overwrite(const ulna_tail *tail, ulna_step *step);

/* Makes a quantized tail store its bytes with this flip rather than its output's own, for a fused reader. */
void ulna_tail_set_flip(ulna_tail *tail, uint8_t flip);

#endif
