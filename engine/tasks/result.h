/* What a model answered. A result owns all that it points to, so it outlives the run and the model. */
#ifndef ULNA_TASKS_RESULT_H
#define ULNA_TASKS_RESULT_H

#include <cjson/cJSON.h>

#include "engine/base/region.h"
#include "engine/graph/tensor.h"
#include "engine/media/placement.h"
#include "engine/tasks/labels.h"

/* By ulna_findings_kind: the key in an answer, and the task that gives them. */
typedef struct {
    const char *key, *task;
} ulna_findings_name;
extern const ulna_findings_name ulna_findings_names[];

/* Corners in whole pixels of the upright picture, by axis. */
typedef struct {
    int64_t low[2], high[2];
} ulna_box;

/* A class, a detection, or one class of a mask. */
typedef struct {
    const char *label; /* its number, for a class that has none */
    int64_t index;
    float score; /* in a mask, its share of the picture */
    ulna_box box;
} ulna_finding;

/* A grid of classes, stretched over the picture. */
typedef struct {
    const uint8_t *classes;
    size_t grid_width;
    const int32_t
        *cells[2]; /* the grid's column or row for each of the picture's; -1 where it was cropped off */
} ulna_mask;

struct ulna_result {
    const char *model, *version;
    ulna_findings_kind kind;
    ulna_finding *findings; /* best first */
    size_t finding_count;
    ulna_mask mask;
    ulna_placement placement; /* of the picture that they refer to */

    bool has_outputs;
    ulna_tensor *outputs; /* those that were asked for, with their stored values */
    size_t output_count;

    cJSON *profile; /* NULL unless it was asked for */
    uint64_t prepare_ns, run_ns, interpret_ns;
    ulna_region region;
};

/* Makes room for the most findings that will be added. */
ulna_status ulna_result_begin_findings(ulna_result *result, ulna_findings_kind kind, size_t most,
                                       ulna_error *err);
ulna_status ulna_result_add_finding(ulna_result *result, const ulna_labels *labels, ulna_finding finding,
                                    ulna_error *err);

/* Copies the tensor to the next place of `outputs`, which has room for it. */
ulna_status ulna_result_add_output(ulna_result *result, const ulna_tensor *tensor, ulna_error *err);

/* Gives a quantized output its real values, as FP32. */
ulna_status ulna_result_dequantize(ulna_result *result, ulna_tensor *output, ulna_error *err);

/* The class of each pixel in a row of the picture. Its first argument is the result. */
void ulna_result_mask_row(const void *result, size_t y, uint8_t *row);

#endif
