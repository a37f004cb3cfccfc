/* Columns in a file without a heading, where nothing says which of them holds the names. */
#ifndef ULNA_TASKS_LABELS_HEADLESS_H
#define ULNA_TASKS_LABELS_HEADLESS_H

#include "engine/tasks/labels/reader.h"

/* Start with a zeroed struct. */
typedef struct {
    size_t names, first_line;
    size_t columns; /* 0 once two names differ in that */
} labels_column_check;

/* Whether it starts with a cell such as Open Images' /m/011k07. */
bool labels_has_machine_id(char *text);

/* The name in `text`, which it cuts up: without its quotes, or such an id before it. */
char *labels_name_in(char *text, size_t line, labels_column_check *check);

/* Fails if all those texts had the same further columns. */
ulna_status labels_refuse_columns(labels_reader *reader, const labels_column_check *check);

#endif
