/* The passes, by the file that holds them. optimize.c has their order. */
#ifndef ULNA_OPTIMIZE_PASSES_H
#define ULNA_OPTIMIZE_PASSES_H

#include "engine/optimize/rewrite.h"

ulna_pass ulna_find_activation;                             /* activations.c */
ulna_pass ulna_fold_affine, ulna_fuse_bias;                 /* affine.c */
ulna_pass ulna_simplify_arithmetic;                         /* arithmetic.c */
ulna_pass ulna_find_attention;                              /* attention.c */
ulna_pass ulna_split_batch_norm;                            /* batch_norm.c */
ulna_pass ulna_undo_batching;                               /* batching.c */
ulna_pass ulna_resolve_branch;                              /* branches.c */
ulna_pass ulna_fuse_clamp;                                  /* clamps.c */
ulna_pass ulna_fold_constants, ulna_fold_keeping_quantized; /* constants.c */
ulna_pass ulna_keep_1d_as_image;                            /* convolution1d.c */
ulna_pass ulna_find_depthwise, ulna_repeat_channels;        /* depthwise.c */
ulna_pass ulna_merge_duplicates;                            /* duplicates.c */
ulna_pass ulna_gather_before_convolving;                    /* gathers.c */
ulna_pass ulna_find_group_norm;                             /* group_norm.c */
ulna_pass ulna_interleave_heads;                            /* heads.c */
ulna_pass ulna_remove_identity, ulna_cancel_conversions;    /* identities.c */
ulna_pass ulna_find_layer_norm;                             /* layer_norm.c */
ulna_pass ulna_sink_transpose;                              /* layout.c */
ulna_pass ulna_simplify_matmul, ulna_transpose_matmul;      /* matmul.c */
ulna_pass ulna_keep_weights_narrow, ulna_fuse_narrow_bias;  /* narrow.c */
ulna_pass ulna_move_next_to_reader;                         /* order.c */
ulna_pass ulna_fold_pad;                                    /* pads.c */
ulna_pass ulna_merge_parallel_products;                     /* parallel.c */
ulna_pass ulna_fuse_qdq;                                    /* qdq.c */
ulna_pass ulna_rejoin_split;                                /* rejoin.c */
ulna_pass ulna_hoist_scale;                                 /* scales.c */
ulna_pass ulna_find_shuffle;                                /* shuffles.c */
ulna_pass ulna_fuse_sums, ulna_fuse_dynamic_product;        /* sums.c */
ulna_pass ulna_merge_transposes, ulna_compose_transposes;   /* transposes.c */
ulna_pass ulna_convolve_before_upsampling;                  /* upsampling.c */
ulna_pass ulna_simplify_views, ulna_hoist_over_view;        /* views.c */

#endif
