/* Labels files: a label on each line, or an index and then a label. */
#ifndef ULNA_TASKS_LABELS_H
#define ULNA_TASKS_LABELS_H

#include "engine/base/buffer.h"
#include "engine/base/region.h"

typedef struct {
    const char **names; /* by class; NULL where the file has none */
    size_t count;
    bool has_indices;
} ulna_labels;

/* What the model tells about its classes, which settles what the file leaves open. */
typedef struct {
    size_t count;       /* 0 when unknown */
    bool no_background; /* class 0 is a real class, as in a detector's own numbering */
} ulna_label_hints;

/* The labels live in `region`. */
ulna_status ulna_labels_read(ulna_bytes text, ulna_label_hints hints, ulna_region *region,
                             ulna_labels *labels, ulna_error *err);

/* How many there are, apart from a background class. It fails as ulna_labels_read does. */
ulna_status ulna_labels_count(ulna_bytes text, size_t *count, ulna_error *err);

/* NULL when the class has no label, or only the placeholder "???". */
const char *ulna_label(const ulna_labels *labels, int64_t index);

#endif
