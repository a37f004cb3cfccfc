/* Chooses a model's task family: by its settings, or else by what it tells of itself. */
#ifndef ULNA_TASKS_TASK_H
#define ULNA_TASKS_TASK_H

#include "engine/tasks/family.h"

/* `model` must outlive the task, which lives in `region`. `labels` is a labels file's text, or empty. */
ulna_status ulna_task_create(const ulna_model_info *model, const ulna_model_settings *settings,
                             ulna_bytes labels, ulna_region *region, ulna_task *task, ulna_error *err);

/* The values of the setting `decoder`; NULL past the last. */
const char *ulna_decoder_name(size_t index);

#endif
