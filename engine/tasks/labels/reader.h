/* The state of reading one labels file, and the list of entries that each form's reader adds to. */
#ifndef ULNA_TASKS_LABELS_READER_H
#define ULNA_TASKS_LABELS_READER_H

#include "engine/tasks/labels.h"

enum { LABELS_MAX_INDEX = 1 << 20 };
#define LABELS_NO_INDEX SIZE_MAX

typedef struct {
    ulna_label_hints hints;
    bool only_counts;  /* a later reading will know the classes, so doubt is no failure yet */
    bool has_no_lines; /* an entry's place is its position in a list, since cJSON keeps no lines */
    bool is_from_one;  /* the form itself says that index 0 is the background */
    ulna_region scratch;
    ulna_buffer entries;
    ulna_error *err;
} labels_reader;

/* `name` is NULL for a class without one, and must live as long as the scratch region. `place` counts from 1.
 * Running out of memory shows in labels_place. */
void labels_add(labels_reader *reader, const char *name, size_t index, size_t place);

/* Puts each name at its index, or in the order of the file if it has none. In the scratch region. */
ulna_status labels_place(labels_reader *reader, ulna_labels *labels);

/* Fails with "line 3 " and then the message. */
#define labels_refuse(reader, place, format, ...)                                                       \
    ulna_fail((reader)->err, ULNA_INVALID, "%s %zu " format, (reader)->has_no_lines ? "entry" : "line", \
              (size_t)(place), ##__VA_ARGS__)

#endif
