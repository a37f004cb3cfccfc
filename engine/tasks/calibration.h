/* The score calibration that a TFLite model's metadata may prescribe: a sigmoid for each class. */
#ifndef ULNA_TASKS_CALIBRATION_H
#define ULNA_TASKS_CALIBRATION_H

#include <stdint.h>

#include "engine/base/error.h"
#include "engine/base/region.h"
#include "engine/import/metadata.h"

/* A zeroed struct leaves scores as they are. */
typedef struct {
    struct ulna_score_curve *curves; /* by class */
    size_t count;
    ulna_score_transform transform;
    float default_score;
} ulna_calibration;

/* The result lives in `region`. */
ulna_status ulna_calibration_read(const ulna_metadata *metadata, ulna_region *region,
                                  ulna_calibration *calibration, ulna_error *err);

float ulna_calibrate(const ulna_calibration *calibration, int64_t index, float score);

#endif
