/* Layers that map each element by itself, as one kernel call. */
#ifndef ULNA_CPU_MAP_H
#define ULNA_CPU_MAP_H

#include "backends/cpu/driver.h"

typedef struct {
    enum {
        ULNA_MAP_NONE,
        ULNA_MAP_FUNCTION,
        ULNA_MAP_TABLE,
        ULNA_MAP_FLIP,
        ULNA_MAP_QUANTIZE,
        ULNA_MAP_DEQUANTIZE
    } kind;
    const ulna_element_kernels *kernels;
    ulna_unary_kernel *kernel;
    ulna_unary_params function;
    ulna_reading reading;
    ulna_ending ending;
    uint8_t table[256];
} ulna_map;

/* False when the layer is no map, or has no kernel. An 8-bit binary layer with a constant scalar is one too.
 */
bool ulna_map_of(const ulna_cpu_kernels *kernels, const ulna_layer *layer, ulna_map *map);

/* The input that it maps. */
const ulna_tensor *ulna_map_input(const ulna_layer *layer);

/* Folds into a table the tables that follow from layer `index` on, and returns the index after them. */
size_t ulna_map_extend(const ulna_compiler *compiler, size_t index, ulna_map *map);

void ulna_map_apply(const ulna_map *map, const void *x, void *y, size_t count);

/* A binary layer over operands of equal length. */
typedef struct {
    const ulna_element_kernels *kernels;
    ulna_binary_function function;
    ulna_binary_kernel *kernel;
    bool quantized;
    ulna_reading readings[2];
    float multiplier;
    ulna_ending ending;
} ulna_combination;

/* NULL, or why there is no kernel. */
const char *ulna_combination_of(const ulna_cpu_kernels *kernels, const ulna_layer *layer,
                                ulna_combination *combination);
void ulna_combination_apply(const ulna_combination *combination, const void *a, const void *b, void *y,
                            size_t count);

#endif
