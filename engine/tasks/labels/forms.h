/* A reader for each form of labels file, and the test that tells it. A text is UTF-8 with LF for the ends of
 * lines. It lives in the reader's scratch region, and a reader may cut it up. */
#ifndef ULNA_TASKS_LABELS_FORMS_H
#define ULNA_TASKS_LABELS_FORMS_H

#include "engine/tasks/labels/reader.h"

/* Also Python's literals. */
bool labels_are_json(const char *text);
ulna_status labels_read_json(labels_reader *reader, char *text);

bool labels_are_yaml(const char *text);
ulna_status labels_read_yaml(labels_reader *reader, const char *text);

bool labels_are_pbtxt(const char *text);
ulna_status labels_read_pbtxt(labels_reader *reader, const char *text);

/* A table has a heading. Without one, its rows are read as lines. */
bool labels_are_table(const char *text);
ulna_status labels_read_table(labels_reader *reader, const char *text);

ulna_status labels_read_lines(labels_reader *reader, char *text);

/* This takes the file as it was saved, once it is known to be UTF-8. */
ulna_status labels_read_alphabet(labels_reader *reader, ulna_bytes file);

#endif
