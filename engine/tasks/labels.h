/* Labels files, in the forms of docs/labels.md. The text tells its form. Any thread. */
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
    /* With no count: if the labels are COCO's, the model gives COCO's ids, where a person is 1. */
    bool counts_coco_ids_from_one;
    /* A text recognizer's dictionary. Each entry is kept as it stands, and is never NULL. The other hints do
     * not apply. */
    bool is_alphabet;
} ulna_label_hints;

/* The labels live in `region`. Their count may differ from that of the hints, which the caller checks. */
ulna_status ulna_labels_read(ulna_bytes text, ulna_label_hints hints, ulna_region *region,
                             ulna_labels *labels, ulna_error *err);

/* How many there are, apart from a background class. It fails as ulna_labels_read does, but where only the
 * count of classes could settle a doubt, it takes the likelier reading. Not for an alphabet. */
ulna_status ulna_labels_count(ulna_bytes text, size_t *count, ulna_error *err);

/* NULL when the class has no label, or only the placeholder "???". */
const char *ulna_label(const ulna_labels *labels, int64_t index);

#endif
