/* A float tensor that is a quantized one, dequantized and then perhaps rearranged. */
#ifndef ULNA_OPTIMIZE_DEQUANTIZED_H
#define ULNA_OPTIMIZE_DEQUANTIZED_H

#include "engine/optimize/rewrite.h"

enum { ULNA_MAX_MOVES = 6 };

typedef struct {
    ulna_tensor *source; /* the quantized one */
    int move_count;
    const ulna_tensor *moved[ULNA_MAX_MOVES]; /* what each step gives, the last step first */
    int axes[ULNA_MAX_MOVES + 1]; /* where scales for each channel lie in those, then in the source */
} ulna_dequantized;

bool ulna_find_dequantized(const ulna_tensor *tensor, ulna_dequantized *found);

/* Repeats the steps on the quantized tensor, ahead of `before`, and returns the result. */
ulna_tensor *ulna_keep_quantized(ulna_optimizer *run, ulna_layer *before, const ulna_dequantized *found);

#endif
