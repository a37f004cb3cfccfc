/* The cells of a row, as spreadsheets save them. A row ends at LF, unless that is in a quoted cell. */
#ifndef ULNA_TASKS_LABELS_CELLS_H
#define ULNA_TASKS_LABELS_CELLS_H

#include <stdbool.h>

#include "engine/base/region.h"

/* The least likely to be part of a name comes first. */
#define LABELS_SEPARATORS "\t;,|"

/* How many lines may stand above a heading. */
enum { LABELS_MAX_TITLE_LINES = 5 };

/* Its text without the spaces around it, but with its quotes. */
typedef struct {
    const char *start, *end;
} labels_cell;

/* Start with `at` and `separator`. */
typedef struct {
    const char *at; /* the end of the row, once it has ended */
    char separator;
    bool has_ended, has_open_quote;
} labels_row;

/* False after the last cell, and at a quote that is not closed. */
bool labels_next_cell(labels_row *row, labels_cell *cell);

/* Whether a line has only separators. */
bool labels_is_empty_row(const char *line);

bool labels_cell_is_empty(labels_cell cell);
/* Also 3.0, as pandas writes a column with a gap in it. */
bool labels_cell_is_index(labels_cell cell, size_t *index);
/* NULL when memory runs out. */
char *labels_cell_copy(labels_cell cell, ulna_region *region);

#endif
