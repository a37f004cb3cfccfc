/* A file of lines, which lines.c splits and hands to one of the two readers below. */
#ifndef ULNA_TASKS_LABELS_LINES_H
#define ULNA_TASKS_LABELS_LINES_H

#include "engine/tasks/labels/reader.h"

/* Bits, so that a reading of the file is the set of kinds that it takes for labels. */
typedef enum {
    LABELS_LINE_LABEL = 1,
    LABELS_LINE_BLANK = 2,
    LABELS_LINE_DOUBTFUL = 4, /* a comment or a label, such as "#1" */
    LABELS_LINE_TITLE = 8,    /* a heading or a label, such as "name" */
    LABELS_LINE_COMMENT = 16,
} labels_line_kind;

typedef struct {
    char *text; /* trimmed, and without a comment after it */
    labels_line_kind kind;
} labels_line;

/* All the lines of the file, so the first is line 1. */
typedef struct {
    labels_line *at;
    size_t count;
} labels_lines;

/* These are the readers. The first adds nothing, and clears *has_indices, when the lines have none. */
ulna_status labels_read_indexed(labels_reader *reader, labels_lines lines, bool *has_indices);
ulna_status labels_read_list(labels_reader *reader, labels_lines lines);
/* For a file of one line, with several cells. */
ulna_status labels_read_row(labels_reader *reader, char *text, char separator, size_t line);

#endif
