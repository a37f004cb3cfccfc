/* What a graph's first and last layers show about the meaning of its inputs and outputs. */
#ifndef ULNA_RUNTIME_EVIDENCE_H
#define ULNA_RUNTIME_EVIDENCE_H

#include "engine/graph/graph.h"

typedef struct {
    bool rescales_pixels; /* it begins by subtracting or dividing by numbers that only suit 0 to 255 */
    float low, high;      /* the real range that it is quantized to, at once or as it stands; else both 0 */
} ulna_input_evidence;

/* The first four are the outputs of detection post-processing. */
typedef enum {
    ULNA_ROLE_NONE,
    ULNA_ROLE_BOXES,
    ULNA_ROLE_CLASSES,
    ULNA_ROLE_SCORES,
    ULNA_ROLE_COUNT,
    ULNA_ROLE_SOFTMAX,
    ULNA_ROLE_SIGMOID,
} ulna_role;

typedef struct {
    ulna_role role;
    size_t class_count; /* of detection post-processing, or 0 */
    /* A detector's head is usually a concatenation of boxes, scores and perhaps more. */
    bool is_concatenated, ends_in_sigmoid, has_constant_part;
} ulna_output_evidence;

/* Ask before the optimizer has folded a rescaling into the weights. */
ulna_input_evidence ulna_evidence_of_input(const ulna_tensor *input);
ulna_output_evidence ulna_evidence_of_output(const ulna_tensor *output);

#endif
