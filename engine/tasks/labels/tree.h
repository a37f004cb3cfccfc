/* Finds the labels in a parsed JSON, Python or YAML document. */
#ifndef ULNA_TASKS_LABELS_TREE_H
#define ULNA_TASKS_LABELS_TREE_H

#include <cJSON.h>

#include "engine/tasks/labels/reader.h"

/* The keys that hold a document's labels, best first. It ends in NULL. */
extern const char *const labels_keys[];

/* `root` must live as long as the scratch region, and its strings may be trimmed. Unless the reader has no
 * lines, each node's valueint is its line. A number may have its text in valuestring. */
ulna_status labels_read_tree(labels_reader *reader, const cJSON *root);

#endif
