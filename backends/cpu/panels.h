/* Packs filters into the panels that GEMM kernels read. */
#ifndef ULNA_CPU_PANELS_H
#define ULNA_CPU_PANELS_H

#include "backends/cpu/filter.h"

/* Each group's columns are cut into the widest panels, and one for what is left. */
typedef struct {
    size_t count, per_group, bytes;
    ulna_panel at[];
} ulna_panels;

const ulna_gemm_family *ulna_gemm_family_of(const ulna_cpu_kernels *kernels, const ulna_filter *filter);

size_t ulna_panels_per_group(const ulna_gemm_family *family, const ulna_filter_layout *layout);
size_t ulna_panel_first_column(const ulna_gemm_family *family, const ulna_filter_layout *layout,
                               size_t panel);

/* Packs one panel into aligned `memory` of ulna_panel_max_bytes, and returns the bytes that it takes. */
uint64_t ulna_panel_max_bytes(const ulna_gemm_family *family, const ulna_filter_layout *layout);
size_t ulna_panel_pack(const ulna_cpu_kernels *kernels, const ulna_filter *filter, size_t index, void *memory,
                       ulna_panel *panel);

/* All panels of a filter. NULL when memory runs out. */
ulna_panels *ulna_panels_create(const ulna_cpu_kernels *kernels, const ulna_filter *filter);
void ulna_panels_free(void *panels);

/* The same for a constant filter, shared between plans. */
ulna_status ulna_panels_of(const ulna_compiler *compiler, const ulna_filter *filter,
                           const ulna_panels **panels);

#endif
