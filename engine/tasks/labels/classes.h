/* How a list of labels is fitted to a model's classes: a background class, indices from 1, and COCO's ids. */
#ifndef ULNA_TASKS_LABELS_CLASSES_H
#define ULNA_TASKS_LABELS_CLASSES_H

#include "engine/tasks/labels/reader.h"

/* Labels that cannot be fitted are no failure: their count then differs from the model's. */
ulna_status labels_fit(labels_reader *reader, ulna_labels *labels);

/* Whether these labels, which have no indices, are evidently all that the model has. */
bool labels_would_fit(const ulna_labels *labels, ulna_label_hints hints);

/* COCO has 80 classes, whose ids run from 1 to 90. */
enum { LABELS_COCO_CLASSES = 80, LABELS_COCO_IDS = 90 };

#endif
